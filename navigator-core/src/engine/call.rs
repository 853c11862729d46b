//! The one path of an upstream call, whether it came in a batch, by its direct name or from exploration:
//!
//! ```text
//! policy -> credential -> catalog -> check parameters -> layers -> connector -> result
//!                    on failure: recovery;  always: event;  on success: learn
//! ```

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;
use tower::ServiceExt;

use super::access::Access;
use super::server_state::ServerState;
use super::view::View;
use super::{Engine, OpenEvent, Patience, guard};
use crate::mask::{self, Sample};
use crate::parameters::nests_deeper;
use crate::ports::{Example, ExampleQuery, Lesson, UpstreamCall, UpstreamError, UpstreamErrorKind};
use crate::redact::Redactor;
use crate::text::shorten;
use crate::{
    BoxError, CallContext, CallOutcome, EventId, EventKind, InputAnswers, InputRequired, JsonObject, LogSink, Outcome,
    Owner, ProgressSink, ServerName, Tool, ToolError, ToolErrorKind, ToolResult,
};

const PARAMETER_BYTES: usize = 2000;
const RESULT_BYTES: usize = 500;
/// How often a server may answer "ask me again" without a question.
const MAX_EMPTY_ROUNDS: u32 = 10;

pub(crate) enum Origin {
    /// Part of this `invoke_tools` call.
    Batch(EventId),
    Direct,
    /// Part of this exploration run. It teaches nothing, and has no rate limit.
    Exploration {
        session: String,
    },
}

pub(crate) struct Call {
    pub(crate) server: String,
    pub(crate) tool: String,
    /// An object, a string that holds one, or null.
    pub(crate) parameters: Value,
    pub(crate) intent: Option<String>,
    pub(crate) context: CallContext,
    pub(crate) origin: Origin,
}

pub(crate) struct Failure {
    pub(crate) error: ToolError,
    /// The server's own result, when the tool itself reported the failure.
    pub(crate) result: Option<ToolResult>,
    /// The server's own JSON-RPC error, when it rejected the call.
    pub(crate) rejection: Option<Box<Value>>,
}

impl From<ToolError> for Box<Failure> {
    fn from(error: ToolError) -> Self {
        Box::new(Failure { error, result: None, rejection: None })
    }
}

/// One call on its way.
struct Run<'a> {
    engine: &'a Arc<Engine>,
    view: &'a View,
    event: OpenEvent<'a>,
    /// The secrets to keep out of what is recorded, as far as they are known yet.
    redactor: Arc<Redactor>,
    rejection: Option<Box<Value>>,
}

impl Engine {
    /// Makes one round of one call. A completed result is never an error: that comes back as a [`Failure`].
    pub(crate) async fn call(self: &Arc<Self>, view: &View, call: Call) -> Result<CallOutcome, Box<Failure>> {
        let _in_flight = self.calls.token();
        let mut event = self.open_event(EventKind::ToolCall, &view.caller, &call.context);
        match &call.origin {
            Origin::Batch(batch) => event.batch = Some(*batch),
            Origin::Direct => {}
            Origin::Exploration { session } => (event.kind, event.session) = (EventKind::Exploration, session.clone()),
        }
        let server = view.server(&call.server);
        event.server = Some(
            server
                .as_ref()
                .map_or_else(|_| ServerName::new(mask::excerpt(&call.server, 200)), |server| server.name().clone()),
        );
        event.tool = Some(mask::excerpt(&call.tool, 512));
        let redactor = server.as_ref().map(|server| server.redactor.clone()).unwrap_or_default();
        let mut run = Run { engine: self, view, event, redactor, rejection: None };
        let result = run.go(server, call).await;
        match &result {
            Ok(CallOutcome::Complete(_)) => run.event.outcome = Outcome::Ok,
            Ok(CallOutcome::InputRequired(_)) => run.event.outcome = Outcome::InputRequired,
            Err(failure) => run.event.fail(failure.error.kind, &run.redactor.text(&failure.error.message)),
        }
        result
    }
}

impl Run<'_> {
    async fn go(
        &mut self,
        server: Result<&Arc<ServerState>, ToolError>,
        call: Call,
    ) -> Result<CallOutcome, Box<Failure>> {
        let (engine, view) = (self.engine, self.view);
        let by_agent = !matches!(call.origin, Origin::Exploration { .. });
        let examples_epoch = engine.examples.epoch();
        let found = async {
            engine.admit(by_agent.then_some(&view.caller))?;
            let server = server?;
            engine.find(view, server, &call.tool, Patience::Any).await.map(|found| (server, found))
        };
        let found = found.await;
        if let Ok((_, (reached, _))) = &found {
            self.redactor = reached.access.redactor.clone();
        }
        let mut parameters = call.parameters;
        let mut checked = as_object(&mut parameters, engine.limits.max_nesting);
        if let (Ok(()), Ok((_, (reached, tool)))) = (&checked, &found) {
            checked = reached.visible.checker(tool).check(tool.input_schema(), &mut parameters);
        }
        let sample = self.describe(&parameters, call.intent.as_deref());
        let (server, (reached, tool)) = found?;

        let result = match (checked, parameters) {
            (Ok(()), Value::Object(arguments)) => {
                self.converse(server, reached.access.clone(), &tool, arguments, call.context).await
            }
            (problem, _) => Err(ToolError::new(ToolErrorKind::InvalidParameters, problem.err().unwrap_or_default())),
        };
        let mut failure: Box<Failure> = match result {
            Ok(CallOutcome::Complete(result)) if result.is_error => {
                let error =
                    ToolError::new(ToolErrorKind::Execution, failure_text(&result, engine.limits.max_result_bytes));
                Box::new(Failure { error, result: Some(result), rejection: None })
            }
            Ok(CallOutcome::Complete(result)) => {
                let excerpt = self.excerpt(&result);
                self.event.result = engine.recording.payloads.then(|| excerpt.clone());
                if by_agent {
                    let private = reached.access.upstream.account.owner != Owner::Project;
                    self.learn(server.name(), &tool, sample, excerpt, private, examples_epoch);
                }
                return Ok(CallOutcome::Complete(result));
            }
            Ok(waiting) => return Ok(waiting),
            Err(error) => Box::new(Failure { error, result: None, rejection: self.rejection.take() }),
        };
        let error = &mut failure.error;
        if by_agent && matches!(error.kind, ToolErrorKind::InvalidParameters | ToolErrorKind::Execution) {
            error.examples =
                Box::pin(engine.examples_for(view, server.name(), &tool, reached.visible.checker(&tool))).await;
            error.input_schema = Some(tool.input_schema().clone().into());
        }
        Err(failure)
    }

    /// Puts the masked parameters and intent in the event, and returns the former.
    fn describe(&mut self, parameters: &Value, intent: Option<&str>) -> Value {
        let mut secrets = Vec::new();
        mask::find_secrets(parameters, false, &mut secrets);
        secrets.into_iter().for_each(|secret| Arc::make_mut(&mut self.redactor).add(secret));
        let sample = Sample::of(parameters, PARAMETER_BYTES, &|text| self.redactor.text(text));
        let intent = intent.map(str::trim).filter(|intent| !intent.is_empty());
        self.event.intent =
            intent.map(|intent| mask::excerpt(&self.redactor.text(intent), self.engine.limits.max_intent_length));
        if self.engine.recording.payloads {
            self.event.parameters = serde_json::to_string(&sample.value).ok();
        }
        sample.value
    }

    /// Calls the server until it has a result, or a question that the client can answer.
    async fn converse(
        &mut self,
        server: &Arc<ServerState>,
        mut access: Access,
        tool: &Arc<Tool>,
        arguments: JsonObject,
        mut context: CallContext,
    ) -> Result<CallOutcome, ToolError> {
        let (engine, view) = (self.engine, self.view);
        context.traceparent = self.event.traceparent_for_upstream();
        let (mut renewed, mut empty_rounds) = (false, 0);
        loop {
            if let Err(miss) = engine.confirm(server, &access).await {
                return Err(Box::pin(engine.explain_miss(view, server, miss)).await);
            }
            let error = match self.send(server, &access, tool, &arguments, &context).await {
                Ok(CallOutcome::InputRequired(input))
                    if input.requests.is_empty() && empty_rounds < MAX_EMPTY_ROUNDS =>
                {
                    empty_rounds += 1;
                    tokio::time::sleep(Duration::from_millis(50) * empty_rounds).await;
                    context.answers = Some(InputAnswers::new(JsonObject::new(), input.state));
                    continue;
                }
                Ok(CallOutcome::InputRequired(input)) => return answerable(input, &context),
                Ok(complete) => return Ok(complete),
                Err(error) => error,
            };
            let mut error = match error.downcast::<UpstreamError>() {
                Ok(error) => access.redactor.error(*error),
                Err(other) => {
                    let other = other.downcast::<ToolError>();
                    let mut error = other.map_or_else(
                        |other| ToolError::new(ToolErrorKind::Execution, other.to_string()),
                        |error| *error,
                    );
                    access.redactor.string(&mut error.message);
                    return Err(error);
                }
            };
            server.observe(Some(&error));
            if error.kind == UpstreamErrorKind::Unauthorized {
                if !std::mem::replace(&mut renewed, true) {
                    match Box::pin(self.second_chance(server, &access, &error)).await? {
                        Some(next) => access = next,
                        None => return Err(self.refused(server, &access, error, tool).await),
                    }
                    continue;
                }
                return Err(self.refused(server, &access, error, tool).await);
            }
            self.rejection = error.rejection.take().filter(|_| matches!(error.kind, UpstreamErrorKind::Rejected(_)));
            return Err(Box::pin(engine.explain_upstream(view, server, error, Some(tool))).await);
        }
    }

    /// After a 401: a refreshed token, or the user's own credential if the server has only now asked for one.
    async fn second_chance(
        &mut self,
        server: &Arc<ServerState>,
        refused: &Access,
        error: &UpstreamError,
    ) -> Result<Option<Access>, ToolError> {
        let (engine, view) = (self.engine, self.view);
        let next = match engine.renew(server, refused, error).await {
            Ok(None) if refused.upstream.credential.is_none() && server.is_user_level() => {
                let reached = engine.reach(view, server, Patience::Any).await;
                reached.map(|reached| Some(reached.access))
            }
            renewed => renewed,
        };
        match next {
            Ok(next) => Ok(next),
            Err(miss) => Err(engine.explain_miss(view, server, miss).await),
        }
    }

    async fn refused(&self, server: &ServerState, access: &Access, error: UpstreamError, tool: &Tool) -> ToolError {
        server.listing(access).state.lock().refused = true;
        Box::pin(self.engine.explain_upstream(self.view, server, error, Some(tool))).await
    }

    /// One trip through the layers, with known secrets removed from all that comes back.
    async fn send(
        &mut self,
        server: &ServerState,
        access: &Access,
        tool: &Arc<Tool>,
        arguments: &JsonObject,
        context: &CallContext,
    ) -> Result<CallOutcome, BoxError> {
        let mut call =
            UpstreamCall::new(self.view.caller.clone(), access.upstream.clone(), tool.clone(), arguments.clone());
        call.slots = Some(server.slots.clone());
        call.context = context.clone();
        if let Some(sink) = context.progress.clone() {
            let redactor = access.redactor.clone();
            call.context.progress = Some(ProgressSink::new(move |mut progress| {
                progress.message.iter_mut().for_each(|message| redactor.string(message));
                sink.report(progress);
            }));
        }
        if let Some(sink) = context.log.clone() {
            let redactor = access.redactor.clone();
            call.context.log = Some(LogSink::new(sink.level(), move |mut message| {
                message.logger.iter_mut().for_each(|logger| redactor.string(logger));
                redactor.value(&mut message.data);
                sink.report(message);
            }));
        }
        self.event.waiting_since = Some(Instant::now());
        let answer = guard::contained(self.engine.upstream_service.clone().oneshot(call)).await;
        self.event.stop_waiting();
        let panicked = |_| "Navigator failed during the call. The outcome is unknown: check before you repeat it.";
        let mut outcome = answer.map_err(panicked)??;
        access.redactor.outcome(&mut outcome);
        server.observe(None);
        if access.upstream.credential.is_some() {
            server.listing(access).state.lock().refused = false;
        }
        Ok(outcome)
    }

    /// The start of a result, masked, for the event and the example.
    fn excerpt(&self, result: &ToolResult) -> String {
        let text =
            |text: &str| mask::excerpt(&self.redactor.text(crate::text::head(text, RESULT_BYTES * 4)), RESULT_BYTES);
        match (result.texts().next(), &result.structured_content) {
            (Some(first), _) => text(first),
            (None, Some(data)) => shorten(
                &Sample::of(data, RESULT_BYTES, &|text| self.redactor.text(text)).value.to_string(),
                RESULT_BYTES,
            ),
            (None, None) => result
                .content
                .iter()
                .take(10)
                .filter_map(|block| block["type"].as_str())
                .map(|kind| format!("[{}]", shorten(kind, 20)))
                .collect(),
        }
    }

    fn learn(&self, server: &ServerName, tool: &Tool, parameters: Value, result: String, private: bool, epoch: u64) {
        let (project, user) = (self.view.caller.project(), self.view.caller.user());
        if let Some(intent) = &self.event.intent {
            let lesson = Lesson::new(project, server, tool.name(), user.cloned(), intent);
            // The call has run, so a broken index must not turn it into a failure.
            let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| self.engine.ports.index.learn(lesson)));
        }
        let call = ExampleQuery::new(project, server, tool.name(), user.cloned());
        self.engine.examples.add(Example { call, parameters, result, private, at: self.event.at }, epoch);
    }
}

/// Accepts the forms in which models send an object.
fn as_object(parameters: &mut Value, max_nesting: usize) -> Result<(), String> {
    if let Value::String(text) = parameters {
        let text = if text.trim().is_empty() { "null" } else { text };
        *parameters = serde_json::from_str(text)
            .map_err(|error| format!("`parameters` is a string that is not JSON: {error}"))?;
    }
    match parameters {
        Value::Null => *parameters = JsonObject::new().into(),
        Value::Object(_) => {}
        _ => return Err("`parameters` must be a JSON object".into()),
    }
    if nests_deeper(parameters, max_nesting) {
        *parameters = Value::Null;
        return Err(format!("`parameters` nests more than {max_nesting} levels deep (limit `max_nesting`)"));
    }
    Ok(())
}

/// Passes on a server's questions if the client has said that it can answer them all.
fn answerable(input: InputRequired, context: &CallContext) -> Result<CallOutcome, ToolError> {
    let failure = |message: String| Err(ToolError::new(ToolErrorKind::Execution, message));
    if let Some(why) = context.answers.as_ref().and_then(|answers| answers.failure.clone()) {
        return failure(why);
    }
    for method in input.requests.values().map(|request| request["method"].as_str().unwrap_or_default()) {
        let capability = method.split('/').next().unwrap_or_default();
        if !context.capabilities.contains_key(capability) {
            return failure(format!(
                "The tool asks for input (`{}`), which this client can't give.",
                shorten(method, 100)
            ));
        }
    }
    if input.requests.is_empty() {
        return failure("The tool keeps asking to be called again, and never finishes.".into());
    }
    Ok(CallOutcome::InputRequired(input))
}

fn failure_text(result: &ToolResult, bytes: usize) -> String {
    let text = result.texts().collect::<Vec<_>>().join("\n");
    match &result.structured_content {
        _ if !text.is_empty() => shorten(&text, bytes),
        Some(data) => shorten(&data.to_string(), bytes),
        None => "The tool reported a failure, without a message.".to_owned(),
    }
}
