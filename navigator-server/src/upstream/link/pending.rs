//! The requests in flight on one link, and which of them a server's message belongs to.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use navigator_core::flight::{JsonText, LongText, Trip};
use navigator_core::ports::{UpstreamCall, UpstreamErrorKind};
use navigator_core::{Caller, JsonObject, LogSink, ProgressSink};
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use crate::upstream::failure::Failure;
use crate::upstream::message::{Answer, Question};

const MAX_OPEN_QUESTIONS: usize = 16;
/// How long a cancelled call is taken to run on, since servers may ignore a cancellation.
const CANCELLED_CALL_RUNS_ON: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct Pending {
    requests: HashMap<u64, Request>,
    /// When a call was last cancelled, and by whom. Nobody is named when several callers cancelled lately.
    cancelled: Option<(Instant, Option<Caller>)>,
    callers: Callers,
    /// Why and since when no answer can arrive any more.
    ended: Option<(Failure, Instant)>,
}

/// Who has made calls on the link so far.
#[derive(Default)]
enum Callers {
    #[default]
    Nobody,
    One(Caller),
    Several,
}

struct Request {
    answer: Option<oneshot::Sender<Answer>>,
    call: Option<Call>,
}

/// What a tool call needs besides its answer.
pub(crate) struct Call {
    caller: Caller,
    pub(crate) progress: Option<ProgressSink>,
    pub(crate) log: Option<LogSink>,
    capabilities: JsonObject,
    questions: Option<mpsc::Sender<Question>>,
    /// Why a request that the server made during the call was refused.
    pub(crate) refusal: Option<String>,
    /// Whether it waits for its client's answer.
    pub(crate) parked: bool,
    /// Its share of the memory budget, unless it is parked.
    pub(crate) trip: Option<Arc<Trip>>,
    /// Its result's structured content, if that was too dense to be parsed with the rest.
    pub(crate) dense_data: Option<JsonText>,
    /// Likewise the tail of its text.
    pub(crate) long_text: Option<Box<LongText>>,
}

impl Call {
    /// Also returns where the server's requests arrive, if the client can answer any.
    pub(crate) fn new(call: &UpstreamCall, legacy: bool) -> (Self, Option<mpsc::Receiver<Question>>) {
        let capabilities = if legacy { call.context.capabilities.clone() } else { JsonObject::new() };
        let (questions, inbox) = (!capabilities.is_empty()).then(|| mpsc::channel(MAX_OPEN_QUESTIONS)).unzip();
        let (progress, log) = (call.context.progress.clone(), call.context.log.clone());
        (
            Self {
                caller: call.caller.clone(),
                progress,
                log,
                capabilities,
                questions,
                refusal: None,
                parked: false,
                trip: call.trip.clone(),
                dense_data: None,
                long_text: None,
            },
            inbox,
        )
    }

    fn ask(&self, question: Question, capability: &str) -> Result<(), &'static str> {
        let able = self.capabilities.get(capability).is_some_and(|declared| match question.params["mode"].as_str() {
            _ if capability != "elicitation" => true,
            Some("url") => declared.get("url").is_some(),
            // A client that names no mode has forms.
            _ => declared.get("form").is_some() || declared.get("url").is_none(),
        });
        let questions = self.questions.as_ref().filter(|_| able).ok_or("this client can't answer such a request")?;
        questions.try_send(question).map_err(|_| "too many of its requests are unanswered")
    }
}

impl Pending {
    pub(crate) fn add(&mut self, id: u64, call: Option<Call>) -> Result<oneshot::Receiver<Answer>, Failure> {
        if let Some((failure, _)) = &self.ended {
            return Err(failure.clone().with_kind(UpstreamErrorKind::Unreachable));
        }
        match (&self.callers, &call) {
            (Callers::Nobody, Some(call)) => self.callers = Callers::One(call.caller.clone()),
            (Callers::One(first), Some(call)) if *first != call.caller => self.callers = Callers::Several,
            _ => {}
        }
        let (answer, receiver) = oneshot::channel();
        self.requests.insert(id, Request { answer: Some(answer), call });
        Ok(receiver)
    }

    pub(crate) fn remove(&mut self, id: u64, cancelled: bool) {
        let call = self.requests.remove(&id).and_then(|request| request.call);
        if let Some(call) = call.filter(|_| cancelled) {
            let alone = !self.may_still_run_for_others(&call.caller);
            self.cancelled = Some((Instant::now(), alone.then_some(call.caller)));
        }
    }

    fn may_still_run_for_others(&self, caller: &Caller) -> bool {
        self.cancelled
            .as_ref()
            .is_some_and(|(at, by)| at.elapsed() < CANCELLED_CALL_RUNS_ON && by.as_ref() != Some(caller))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.requests.is_empty()
    }

    pub(crate) fn call(&mut self, id: u64) -> Option<&mut Call> {
        self.requests.get_mut(&id)?.call.as_mut()
    }

    /// A second answer to one request is ignored, and must leave no part of itself with the first.
    pub(crate) fn unanswered_call(&mut self, id: u64) -> Option<&mut Call> {
        self.requests.get_mut(&id).filter(|request| request.answer.is_some())?.call.as_mut()
    }

    /// The share of the memory budget of the call that a stream belongs to, or of any call for a stream that all share.
    pub(crate) fn trip(&self, stream: Option<u64>) -> Option<Arc<Trip>> {
        let trip = |request: &Request| request.call.as_ref()?.trip.clone();
        stream.map_or_else(|| self.requests.values().find_map(trip), |id| trip(self.requests.get(&id)?))
    }

    /// Where a log message goes. One that did not come on a call's own stream may be about anyone's earlier call, so
    /// it is passed on only while the link has had a single caller.
    pub(crate) fn log_sink(&self, stream: Option<u64>) -> Option<LogSink> {
        let sink = |request: &Request| request.call.as_ref()?.log.clone();
        match (stream, &self.callers) {
            (Some(id), _) => sink(self.requests.get(&id)?),
            (None, Callers::One(_)) => self.requests.values().find_map(sink),
            (None, _) => None,
        }
    }

    pub(crate) fn answer(&mut self, id: u64, answer: Answer) {
        if let Some(waiting) = self.requests.get_mut(&id).and_then(|request| request.answer.take()) {
            let _ = waiting.send(answer);
        }
    }

    /// Delivers an error without an id, such as a parse error, when only one request can be meant.
    pub(crate) fn fail_only_request(&mut self, failure: Failure) {
        if let (1, Some((&id, only))) = (self.requests.len(), self.requests.iter().next())
            && !only.call.as_ref().is_some_and(|call| self.may_still_run_for_others(&call.caller))
        {
            self.answer(id, Err(failure));
        }
    }

    /// Fails every request, now and to come.
    pub(crate) fn end(&mut self, failure: Failure) {
        let (failure, _) = self.ended.get_or_insert((failure, Instant::now()));
        for waiting in self.requests.values_mut().filter_map(|request| request.answer.take()) {
            let _ = waiting.send(Err(failure.clone()));
        }
    }

    pub(crate) fn ending(&self) -> Option<&(Failure, Instant)> {
        self.ended.as_ref()
    }

    /// Hands a server's request to the one call that it can belong to, or says why not. `stream` is the request on
    /// whose response it arrived.
    pub(crate) fn relay(&mut self, question: Question, capability: &str, stream: Option<u64>) -> Result<(), String> {
        let running = self.requests.iter().filter(|(_, request)| request.call.is_some() && request.answer.is_some());
        let candidates: Vec<u64> = running.map(|(&id, _)| id).filter(|&id| stream.is_none_or(|it| it == id)).collect();
        let calls = || candidates.iter().filter_map(|id| self.requests[id].call.as_ref());
        // A question that a caller has left unanswered must not block that same caller's next call.
        let only = calls().find(|call| !call.parked).or(calls().next()).filter(|&only| {
            calls()
                .all(|other| std::ptr::eq(other, only) || (other.parked && !only.parked && other.caller == only.caller))
        });
        let method = question.method.clone();
        let outcome = match only {
            Some(call) if stream.is_some() || !self.may_still_run_for_others(&call.caller) => {
                call.ask(question, capability)
            }
            _ if candidates.is_empty() => Err("no tool call is waiting for it"),
            _ => Err("several calls share the connection, so the request can't be tied to one client"),
        };
        outcome.map_err(|reason| {
            let refusal = format!("The server's `{method}` request was not passed on: {reason}.");
            for id in candidates {
                self.call(id).into_iter().for_each(|call| call.refusal = Some(refusal.clone()));
            }
            refusal
        })
    }
}
