//! The trips to the server that one call takes: one as a rule, and more after a 401 or an empty request for input.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use tower::ServiceExt;

use super::Run;
use crate::engine::access::Access;
use crate::engine::server_state::ServerState;
use crate::engine::{Patience, guard};
use crate::ports::{UpstreamCall, UpstreamError, UpstreamErrorKind};
use crate::text::shorten;
use crate::{
    BoxError, CallContext, CallOutcome, InputAnswers, InputRequired, JsonObject, LogSink, ProgressSink, Tool,
    ToolError, ToolErrorKind,
};

/// How often a server may answer "ask me again" without a question.
const MAX_EMPTY_ROUNDS: u32 = 10;

impl Run<'_> {
    /// Calls the server until it has a result, or a question that the client can answer.
    pub(super) async fn converse(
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
