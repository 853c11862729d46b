//! Calls on legacy servers that are running, but wait for the client's answer to a question.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use navigator_core::ports::{UpstreamCall, UpstreamError};
use navigator_core::{Account, CallOutcome, InputRequired, InstanceId, JsonObject, Secret, UserId};
use parking_lot::Mutex;
use rmcp::model::{ErrorCode, ErrorData};
use serde_json::json;
use tokio_util::sync::DropGuard;

use crate::upstream::connection::Connection;
use crate::upstream::exchange::Exchange;
use crate::upstream::failure::Failure;
use crate::upstream::message::{self, Question};

/// The name of the one request in each round.
pub(super) const QUESTION_KEY: &str = "input";
/// Tells our states from those of modern servers.
const STATE_PREFIX: &str = "navigator-parked:";
const MAX_PARKED: usize = 4096;
const MAX_PARKED_PER_CALLER: usize = 128;
const MAX_WAIT: Duration = Duration::from_secs(10 * 60);

pub(crate) struct ParkedCall {
    pub(super) exchange: Exchange,
    pub(super) question: Question,
    pub(super) connection: Arc<Connection>,
}

impl ParkedCall {
    /// Tells the server that no answer will come, and cancels the call.
    pub(super) fn give_up(self, reason: &'static str) {
        let error = ErrorData::new(ErrorCode::INTERNAL_ERROR, reason, None);
        self.connection.link.send_in_background(message::encode_reply(&self.question.id, Err(error)));
    }
}

/// Who may resume a call, and as what.
#[derive(PartialEq)]
struct Claimant {
    caller: (InstanceId, Option<UserId>),
    account: Account,
    credential: Option<String>,
    tool: String,
}

impl Claimant {
    fn of(call: &UpstreamCall) -> Self {
        Self {
            caller: (call.caller.instance().clone(), call.caller.user().cloned()),
            account: call.upstream.account.clone(),
            credential: call.upstream.credential.as_ref().map(|credential| credential.id.clone()),
            tool: call.tool.name().to_owned(),
        }
    }
}

struct Entry {
    call: ParkedCall,
    claimant: Claimant,
    _timer: DropGuard,
}

#[derive(Clone, Default)]
pub(crate) struct ParkedCalls(Arc<Mutex<HashMap<String, Entry>>>);

impl ParkedCalls {
    /// Keeps the call, and returns its question with the state that resumes it.
    pub(super) fn park(&self, parked: ParkedCall, call: &UpstreamCall) -> Result<CallOutcome, Failure> {
        let claimant = Claimant::of(call);
        let mut entries = self.0.lock();
        let is_own =
            |other: &Claimant| other.caller == claimant.caller && other.account.project == claimant.account.project;
        let own = entries.values().filter(|entry| is_own(&entry.claimant)).count();
        if entries.len() >= MAX_PARKED || own >= MAX_PARKED_PER_CALLER {
            parked.give_up("Too many calls are waiting for input");
            let message = format!(
                "the tool asked for input and was cancelled: at most {MAX_PARKED_PER_CALLER} calls per caller, and \
                 {MAX_PARKED} in all, may wait for input"
            );
            return Err(Failure::rejected(ErrorCode::INTERNAL_ERROR, message));
        }
        let mut request = json!({"method": parked.question.method});
        if !parked.question.params.is_null() {
            request["params"] = parked.question.params.clone();
        }
        let state = format!("{STATE_PREFIX}{}", Secret::generate().expose());
        let resources = &parked.connection.link.resources;
        let (timer, all, key) = (resources.stop.child_token(), Arc::downgrade(&self.0), state.clone());
        resources.tasks.spawn(timer.clone().run_until_cancelled_owned(async move {
            tokio::time::sleep(MAX_WAIT).await;
            if let Some(entry) = all.upgrade().and_then(|all| all.lock().remove(&key)) {
                entry.call.give_up("The client did not answer in time");
            }
        }));
        parked.exchange.report_to(None);
        entries.insert(state.clone(), Entry { call: parked, claimant, _timer: timer.drop_guard() });
        let requests = JsonObject::from_iter([(QUESTION_KEY.to_owned(), request)]);
        Ok(CallOutcome::InputRequired(InputRequired::new(requests, Some(state))))
    }

    /// Takes the parked call that this one resumes, if it carries one of our states. A state works once.
    pub(crate) fn claim(&self, call: &UpstreamCall) -> Result<Option<ParkedCall>, UpstreamError> {
        let state = call.context.answers.as_ref().and_then(|answers| answers.state.as_deref());
        let Some(state) = state.filter(|state| state.starts_with(STATE_PREFIX)) else { return Ok(None) };
        let mut entries = self.0.lock();
        if entries.get(state).is_none_or(|entry| entry.claimant != Claimant::of(call)) {
            return Err(not_waiting().error);
        }
        Ok(entries.remove(state).map(|entry| entry.call))
    }

    pub(crate) fn remove(&self, matches: impl Fn(&Account) -> bool) {
        for (_, entry) in self.0.lock().extract_if(|_, entry| matches(&entry.claimant.account)) {
            entry.call.give_up("The gateway is closing the connection");
        }
    }
}

pub(super) fn not_waiting() -> Failure {
    let message = "no call is waiting for these answers: it has expired, was resumed already, or is another caller's";
    Failure::rejected(ErrorCode::INVALID_PARAMS, message)
}
