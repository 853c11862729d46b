//! `invoke_tools`: a batch of calls, run in parallel. Each takes the path in `engine/call`.

use std::sync::{Arc, LazyLock};

use futures::future::join_all;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::input::{Item, check_size, definition, invalid, items};
use super::paused::Ticket;
use super::progress::BatchProgress;
use super::render;
use super::report::{CallReport, CallReports};
use crate::engine::call::{Call, Origin};
use crate::engine::view::View;
use crate::engine::{Engine, OpenEvent};
use crate::{
    CallContext, CallOutcome, Caller, Error, EventId, EventKind, InputAnswers, InputRequired, JsonObject, Navigator,
    Outcome, Result, Tool, ToolError,
};

const DESCRIPTION: &str = "Run one or more tools of the connected servers. The calls run in parallel, so put independent \
    calls in one batch, and a call that needs another's result in a later one. Each call has its own result or error, \
    and an error says how to correct the call.";

static DEFINITION: LazyLock<Tool> = LazyLock::new(|| definition::<Input>("invoke_tools", "Run tools", DESCRIPTION));

/// The annotations say what the caller's tools could do.
pub(super) fn definition_for(view: &View) -> Tool {
    let read_only = view.instance.definition.read_only;
    let annotations = json!({
        "title": "Run tools", "readOnlyHint": read_only, "destructiveHint": !read_only, "idempotentHint": read_only, "openWorldHint": true,
    });
    DEFINITION.clone().with("annotations", annotations)
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used, since the items are read one by one")]
struct Input {
    /// The calls to make.
    tool_calls: Vec<ToolCall>,
}

/// One call in a batch.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ToolCall {
    /// The server's name.
    pub server_name: String,
    /// The tool's name on that server.
    pub tool_name: String,
    /// The tool's parameters, as its input_schema describes them. A string that holds the JSON object also works.
    #[serde(default, alias = "arguments")]
    #[schemars(extend("type" = "object", "additionalProperties" = true))]
    pub parameters: Value,
    /// What you want to do, as you worded it for suggest_tools. It improves later suggestions.
    pub intent: Option<String>,
    #[serde(flatten)]
    #[schemars(skip)]
    unknown: JsonObject,
}

impl ToolCall {
    /// A call without an intent.
    pub fn new(server: impl Into<String>, tool: impl Into<String>, parameters: Value) -> Self {
        Self {
            server_name: server.into(),
            tool_name: tool.into(),
            parameters,
            intent: None,
            unknown: JsonObject::new(),
        }
    }

    /// Sets the intent that ranking learns from if the call succeeds.
    pub fn intent(mut self, intent: impl Into<String>) -> Self {
        self.intent = Some(intent.into());
        self
    }
}

/// Where one call of a batch stands. It is stored while the batch waits for input.
#[derive(Serialize, Deserialize)]
enum Step {
    Done(Box<CallReport>),
    Waiting(InputRequired),
}

impl Navigator {
    /// Runs calls in parallel. Each has its own result or error, in the order given.
    pub async fn invoke_tools(
        &self,
        caller: &Caller,
        calls: impl IntoIterator<Item = ToolCall>,
    ) -> Result<CallReports, ToolError> {
        let (engine, context) = (&self.engine, CallContext::default());
        let calls: Vec<_> = calls.into_iter().map(Ok).collect();
        let view = engine.view(caller)?;
        let mut event = engine.open_event(EventKind::InvokeTools, caller, &context);
        check_size(calls.len(), "tool_calls", &engine.limits)
            .inspect_err(|error| event.fail(error.kind, &error.message))?;
        // A context without capabilities is never asked for input, so every step is done.
        Ok(finish(engine.run_batch(&view, calls, Vec::new(), &context, &mut event).await, &mut event))
    }
}

impl Engine {
    pub(super) async fn invoke_tools_json(
        self: &Arc<Self>,
        view: &View,
        mut arguments: JsonObject,
        context: CallContext,
    ) -> Result<CallOutcome> {
        let mut event = self.open_event(EventKind::InvokeTools, &view.caller, &context);
        let ticket = Ticket::new(view, "invoke_tools", &arguments, &context);
        let calls = match items(&DEFINITION, &mut arguments, "tool_calls", &self.limits) {
            Ok(calls) => calls,
            Err(error) => {
                event.fail(error.kind, &error.message);
                return Ok(CallOutcome::Complete(render(Err::<(), _>(error))));
            }
        };
        let earlier = match context.answers.as_ref().map(|answers| &answers.state) {
            None => Ok(Vec::new()),
            Some(None) => Err(Error::invalid("answers need the `requestState` that came with the questions")),
            Some(Some(state)) => Box::pin(self.resume(&ticket, state)).await,
        };
        let earlier =
            earlier.inspect_err(|error| event.fail(crate::ToolErrorKind::InvalidParameters, &error.to_string()))?;
        let steps = self.run_batch(view, calls, earlier, &context, &mut event).await;

        let mut requests = JsonObject::new();
        for (position, step) in steps.iter().enumerate() {
            if let Step::Waiting(input) = step {
                requests.extend(
                    input.requests.iter().map(|(name, request)| (format!("{position}:{name}"), request.clone())),
                );
            }
        }
        if requests.is_empty() {
            return Ok(CallOutcome::Complete(finish(steps, &mut event).into_result()));
        }
        event.outcome = Outcome::InputRequired;
        let state = Box::pin(self.pause(view, &ticket, &steps)).await?;
        Ok(CallOutcome::InputRequired(InputRequired::new(requests, Some(state))))
    }

    /// Runs each call that `earlier` does not show as done.
    async fn run_batch(
        self: &Arc<Self>,
        view: &View,
        calls: Vec<Item<ToolCall>>,
        earlier: Vec<Step>,
        context: &CallContext,
        event: &mut OpenEvent<'_>,
    ) -> Vec<Step> {
        let progress = context.progress.clone().map(|sink| BatchProgress::new(sink, calls.len()));
        for (position, _) in earlier.iter().enumerate().filter(|(_, step)| matches!(step, Step::Done(_))) {
            progress.iter().for_each(|progress| progress.finish(position));
        }
        let (batch, mut earlier) = (event.id, earlier.into_iter());
        let steps = calls.into_iter().enumerate().map(|(position, item)| {
            let (step, progress) = (earlier.next(), progress.as_ref());
            async move {
                let answers = match step {
                    Some(Step::Waiting(input)) => Some(answers_for(position, input, context)),
                    Some(done) => return done,
                    None => None,
                };
                let sink =
                    progress.zip(item.as_ref().ok()).map(|(progress, call)| progress.sink(position, &call.tool_name));
                let step =
                    self.run_item(view, item, batch, CallContext { answers, progress: sink, ..context.clone() }).await;
                progress.filter(|_| matches!(step, Step::Done(_))).inspect(|progress| progress.finish(position));
                step
            }
        });
        event.waiting_since = Some(Instant::now());
        let steps = join_all(steps).await;
        event.stop_waiting();
        steps
    }

    async fn run_item(
        self: &Arc<Self>,
        view: &View,
        item: Item<ToolCall>,
        batch: EventId,
        context: CallContext,
    ) -> Step {
        let (server, tool, error) = match item {
            // Running it without them would silently drop what was meant as parameters.
            Ok(call) if call.parameters.is_null() && !call.unknown.is_empty() => {
                let names: Vec<_> = call.unknown.keys().take(10).map(|name| crate::text::shorten(name, 50)).collect();
                let message = format!(
                    "The call has no `parameters`, but has `{}`. Put the tool's parameters in `parameters`.",
                    names.join("`, `")
                );
                (call.server_name, call.tool_name, invalid(message))
            }
            Ok(ToolCall { server_name, tool_name, parameters, intent, .. }) => {
                let name =
                    view.server(&server_name).map_or_else(|_| server_name.clone(), |server| server.name().to_string());
                let call = Call {
                    server: server_name,
                    tool: tool_name.clone(),
                    parameters,
                    intent,
                    context,
                    origin: Origin::Batch(batch),
                };
                let bytes = self.limits.max_result_bytes;
                return match self.call(view, call).await {
                    Ok(CallOutcome::InputRequired(input)) => Step::Waiting(input),
                    Ok(CallOutcome::Complete(result)) => {
                        Step::Done(CallReport::success(name, tool_name, result, bytes).into())
                    }
                    Err(failure) => {
                        Step::Done(CallReport::failure(name, tool_name, failure.error, failure.result, bytes).into())
                    }
                };
            }
            Err(bad) => (bad.server_name, bad.tool_name, bad.error),
        };
        self.record_refusal(view, Some(batch), Some(&server), &tool, &error, &context);
        Step::Done(CallReport::failure(server, tool, error, None, 0).into())
    }
}

fn answers_for(position: usize, asked: InputRequired, context: &CallContext) -> InputAnswers {
    let prefix = format!("{position}:");
    let all = context.answers.iter().flat_map(|answers| &answers.responses);
    let own = all.filter_map(|(name, response)| Some((name.strip_prefix(&prefix)?.to_owned(), response.clone())));
    let mut answers = InputAnswers::new(own.collect(), asked.state);
    if !asked.requests.keys().all(|name| answers.responses.contains_key(name)) {
        answers.failure = context.answers.as_ref().and_then(|all| all.failure.clone());
    }
    answers
}

/// Gathers the reports. The batch counts as failed only when every call failed.
fn finish(steps: Vec<Step>, event: &mut OpenEvent<'_>) -> CallReports {
    let done = steps.into_iter().filter_map(|step| if let Step::Done(report) = step { Some(*report) } else { None });
    let reports = CallReports { results: done.collect() };
    let first_error = reports.results.first().and_then(|report| report.error.as_ref()).filter(|_| reports.all_failed());
    event.outcome = first_error.map_or(Outcome::Ok, |error| Outcome::Error(error.kind));
    reports
}
