//! Waits for a task in place of a client that can't, where a server runs a tool only as one.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use navigator_core::ports::{UpstreamCall, UpstreamErrorKind};
use navigator_core::{CallOutcome, InputRequired, JsonObject, Progress, RelayMethod};
use rmcp::model::{ErrorCode, TASKS_EXTENSION_ID};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::call::read_outcome;
use crate::upstream::connection::Connection;
use crate::upstream::exchange::Exchange;
use crate::upstream::failure::Failure;
use crate::upstream::message::{Answer, ClientMeta, Request};

/// Starts the state of a question that a task asks. The engine keeps it, so no client can name a task with one.
const STATE_PREFIX: &str = "navigator-task:";
const POLL_INTERVALS: (Duration, Duration) = (Duration::from_millis(100), Duration::from_secs(5));
const CANCEL_TIMEOUT: Duration = Duration::from_secs(5);

/// Whether the server refused a call, without running it, because the client takes no tasks.
pub(super) fn is_demanded(failure: &Failure) -> bool {
    failure.has_code(ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY)
        && failure
            .data()
            .is_some_and(|data| data["requiredCapabilities"]["extensions"].get(TASKS_EXTENSION_ID).is_some())
}

/// The task whose questions this call answers.
pub(super) fn resumed_by(call: &UpstreamCall) -> Option<&str> {
    call.context.answers.as_ref()?.state.as_deref()?.strip_prefix(STATE_PREFIX)
}

/// A task that is cancelled if its call is.
struct Awaited {
    connection: Arc<Connection>,
    id: String,
    is_running: bool,
}

impl Awaited {
    async fn ask(&self, method: RelayMethod, mut params: Value, call: Option<&UpstreamCall>) -> Answer {
        let mut capabilities = call.map(|call| call.context.capabilities.clone()).unwrap_or_default();
        capabilities.insert("extensions".to_owned(), json!({TASKS_EXTENSION_ID: {}}));
        (params["taskId"], params["_meta"]) = (json!(self.id), json!(ClientMeta::new(&capabilities)));
        call.and_then(|call| call.trip.as_ref()).inspect(|trip| trip.reply.shrink_to(0));
        let link = &self.connection.link;
        Exchange::ask(link, Request { call, name: Some(&self.id), ..link.request(method.as_str()) }, &params).await
    }

    async fn outcome(&mut self, call: &UpstreamCall, mut answers: Option<&JsonObject>) -> Result<CallOutcome, Failure> {
        // A server may go on showing a question for a moment after its answer.
        let answered: HashSet<_> = answers.into_iter().flat_map(JsonObject::keys).collect();
        if let Some(responses) = answers.take() {
            self.ask(RelayMethod::UpdateTask, json!({"inputResponses": responses}), Some(call)).await?;
        }
        let mut polls = 0.0;
        loop {
            let mut task = self.ask(RelayMethod::GetTask, json!({}), Some(call)).await?;
            let mut take = |field| task.get_mut(field).map(Value::take).unwrap_or_default();
            let (status, mut requests) =
                (take("status"), serde_json::from_value::<JsonObject>(take("inputRequests")).unwrap_or_default());
            requests.retain(|name, _| !answered.contains(name));
            let end = match status.as_str() {
                Some("completed") => read_outcome(take("result")),
                Some("failed") => Err(Failure::from_rpc(take("error"))),
                Some("cancelled") => {
                    Err(Failure::rejected(ErrorCode::INTERNAL_ERROR, "the server cancelled the call's task"))
                }
                Some("input_required") if !requests.is_empty() => {
                    // Nobody will answer for a client that can't.
                    self.is_running = call.context.capabilities.is_empty();
                    return Ok(CallOutcome::InputRequired(InputRequired::new(
                        requests,
                        Some(format!("{STATE_PREFIX}{}", self.id)),
                    )));
                }
                _ => {
                    polls += 1.0;
                    let message = task["statusMessage"].as_str().map(str::to_owned);
                    call.context
                        .progress
                        .iter()
                        .for_each(|sink| sink.report(Progress::new(polls, None, message.clone())));
                    let asked = Duration::from_millis(task["pollIntervalMs"].as_u64().unwrap_or(1000));
                    sleep(asked.clamp(POLL_INTERVALS.0, POLL_INTERVALS.1)).await;
                    continue;
                }
            };
            self.is_running = false;
            return end;
        }
    }
}

impl Drop for Awaited {
    fn drop(&mut self) {
        if self.is_running {
            let task =
                Self { connection: self.connection.clone(), id: std::mem::take(&mut self.id), is_running: false };
            self.connection.link.in_background(CANCEL_TIMEOUT, async move {
                drop(task.ask(RelayMethod::CancelTask, json!({}), None).await)
            });
        }
    }
}

type Creating = BoxFuture<'static, Result<CallOutcome, Failure>>;

/// The request that makes a task. Only its answer names the task, so a call that is cancelled before then still reads it.
struct Unnamed {
    connection: Arc<Connection>,
    creating: Option<Creating>,
}

impl Drop for Unnamed {
    fn drop(&mut self) {
        let Some((creating, connection)) = self.creating.take().map(|it| (it, self.connection.clone())) else { return };
        self.connection.link.in_background(CANCEL_TIMEOUT, async move {
            if let Ok(CallOutcome::Task(created)) = creating.await
                && let Some(id) = id_of(&created)
            {
                drop(Awaited { connection, id: id.to_owned(), is_running: true });
            }
        });
    }
}

fn id_of(created: &JsonObject) -> Option<&str> {
    created.get("taskId")?.as_str()
}

/// Sends a call that may become a task, and waits for that.
pub(super) async fn create_and_wait(
    connection: Arc<Connection>,
    creating: Creating,
    call: &UpstreamCall,
) -> Result<CallOutcome, Failure> {
    let mut unnamed = Unnamed { connection: connection.clone(), creating: None };
    let outcome = unnamed.creating.insert(creating).await;
    unnamed.creating = None;
    let Ok(CallOutcome::Task(created)) = &outcome else { return outcome };
    wait(connection, id_of(created).ok_or_else(|| Failure::interrupted("the server's task has no id"))?, call, None)
        .await
}

/// Polls a task until it has a result or a question. `answers` are for its last questions.
pub(super) async fn wait(
    connection: Arc<Connection>,
    id: &str,
    call: &UpstreamCall,
    answers: Option<&JsonObject>,
) -> Result<CallOutcome, Failure> {
    let mut task = Awaited { connection, id: id.to_owned(), is_running: true };
    if let Some(why) = call.context.answers.as_ref().and_then(|answers| answers.failure.as_ref()) {
        return Err(Failure::rejected(ErrorCode::INTERNAL_ERROR, why));
    }
    task.outcome(call, answers).await.map_err(|failure| match failure.kind() {
        UpstreamErrorKind::Rejected(_) | UpstreamErrorKind::TooLarge => failure,
        // The call has begun, so nothing may suggest that it did not run.
        _ => failure.with_kind(UpstreamErrorKind::Interrupted),
    })
}
