//! The one path of an upstream call, whether it came in a batch, by its direct name or from exploration:
//!
//! ```text
//! policy -> credential -> catalog -> check parameters -> layers -> connector -> result
//!                    on failure: recovery;  always: event;  on success: learn
//! ```

mod exchange;
mod record;

use std::sync::Arc;

use serde_json::Value;

use super::server_state::ServerState;
use super::view::View;
use super::{Engine, OpenEvent, Patience};
use crate::parameters::as_object;
use crate::redact::Redactor;
use crate::text::shorten;
use crate::{
    CallContext, CallOutcome, EventId, EventKind, Outcome, Owner, ServerName, ToolError, ToolErrorKind, ToolResult,
    mask,
};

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
            Err(failure) => run.event.fail(failure.error.kind, &run.redactor.start(&failure.error.message, 0)),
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
}

fn failure_text(result: &ToolResult, bytes: usize) -> String {
    let text = result.texts().collect::<Vec<_>>().join("\n");
    match &result.structured_content {
        _ if !text.is_empty() => shorten(&text, bytes),
        Some(data) => shorten(&data.to_string(), bytes),
        None => "The tool reported a failure, without a message.".to_owned(),
    }
}
