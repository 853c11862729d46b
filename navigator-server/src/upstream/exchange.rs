//! One request in flight. Dropping it cancels the request.

use std::future::pending;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use navigator_core::flight::{JsonText, LongText};
use navigator_core::ports::UpstreamCall;
use rmcp::model::{CancelledNotificationMethod, ConstString, DiscoverRequestMethod, InitializeResultMethod};
use serde::Serialize;
use serde_json::json;
use tokio::sync::{mpsc, oneshot};

use super::failure::Failure;
use super::link::{Call, Link, Wire};
use super::message::{self, Answer, Question, Request};
use super::transport::{sse, streamable};

/// What happened next.
pub(crate) enum Step {
    Answer(Answer),
    Question(Question),
}

pub(crate) struct Exchange {
    link: Arc<Link>,
    id: u64,
    /// Sends the request. It yields the answer too, where that comes as the HTTP response.
    transfer: BoxFuture<'static, Answer>,
    answer: oneshot::Receiver<Answer>,
    questions: Option<mpsc::Receiver<Question>>,
    running: bool,
    announces_cancellation: bool,
}

impl Exchange {
    /// Prepares a request. The first [`step`](Self::step) sends it.
    pub(crate) fn start(link: &Arc<Link>, request: &Request<'_>, params: &impl Serialize) -> Result<Self, Failure> {
        let Request { id, method, .. } = *request;
        let body = message::encode(Some(id), method, params);
        let transfer = match &link.wire {
            Wire::Streamable(endpoint) => {
                streamable::round_trip(link.clone(), id, endpoint.post(body, Some(request))).boxed()
            }
            Wire::Sse(endpoint) => sse::submit(link.clone(), endpoint.post(body, Some(request))).boxed(),
            Wire::Child(_) => {
                let link = link.clone();
                async move { link.send(body).await.map(|()| pending())?.await }.boxed()
            }
        };
        let (call, questions) = request.call.map(|call| Call::new(call, !link.is_modern())).unzip();
        let answer = link.pending.lock().add(id, call)?;
        let handshake = matches!(method, InitializeResultMethod::VALUE | DiscoverRequestMethod::VALUE);
        // In the modern era, closing the response is the cancellation.
        let closes = link.is_modern() && matches!(link.wire, Wire::Streamable(_));
        let (questions, announces_cancellation) = (questions.flatten(), !handshake && !closes);
        Ok(Self { link: link.clone(), id, transfer, answer, questions, running: true, announces_cancellation })
    }

    /// Waits for the answer, or for a request that the server makes first. Nothing follows the answer.
    pub(crate) async fn step(&mut self) -> Step {
        let answer = tokio::select! {
            biased;
            answer = &mut self.answer => answer.unwrap_or_else(|_| Err(Failure::closed())),
            answer = &mut self.transfer => answer,
            Some(question) = async { self.questions.as_mut()?.recv().await } => return Step::Question(question),
        };
        if matches!(self.link.wire, Wire::Sse(_)) && answer.is_ok() {
            // The answer can overtake the response to its POST, whose socket is kept only if that is read.
            (&mut self.transfer).now_or_never();
        }
        self.running = false;
        Step::Answer(answer)
    }

    /// Sends a request that is not a tool call, and waits for its answer.
    pub(crate) async fn ask(link: &Arc<Link>, request: Request<'_>, params: &impl Serialize) -> Answer {
        let mut exchange = Self::start(link, &request, params)?;
        loop {
            if let Step::Answer(answer) = exchange.step().await {
                return answer;
            }
        }
    }

    /// Sends further progress and log messages to another client request. There is none while the call is parked.
    pub(crate) fn report_to(&self, round: Option<&UpstreamCall>) {
        let context = round.map(|round| &round.context);
        if let Some(call) = self.link.pending.lock().call(self.id) {
            (call.progress, call.log) = context.map(|it| (it.progress.clone(), it.log.clone())).unwrap_or_default();
            (call.parked, call.trip) = (round.is_none(), round.and_then(|round| round.trip.clone()));
        }
    }

    /// The structured content and the text that were kept out of the answer.
    pub(crate) fn unparsed(&self) -> (Option<JsonText>, Option<Box<LongText>>) {
        let mut pending = self.link.pending.lock();
        pending.call(self.id).map(|call| (call.dense_data.take(), call.long_text.take())).unwrap_or_default()
    }

    /// Why a request that the server made during this call was refused.
    pub(crate) fn refusal(&self) -> Option<String> {
        self.link.pending.lock().call(self.id)?.refusal.take()
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        self.link.pending.lock().remove(self.id, self.running);
        if self.running && self.announces_cancellation {
            let params = json!({"requestId": self.id, "reason": "The caller stopped waiting"});
            self.link.send_in_background(message::encode(None, CancelledNotificationMethod::VALUE, &params));
        }
    }
}
