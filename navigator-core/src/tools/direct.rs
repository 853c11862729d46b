//! Calls of upstream tools by their directly listed names. Their results pass through unchanged.

use std::sync::Arc;

use serde_json::json;

use super::direct_name::stem;
use super::is_meta_tool;
use super::paused::Ticket;
use crate::engine::call::{Call, Failure, Origin};
use crate::engine::server_state::ServerState;
use crate::engine::view::{Miss, View};
use crate::engine::{Engine, Patience};
use crate::text::{nearest, shorten};
use crate::{
    CallContext, CallOutcome, Error, EventId, EventKind, JsonObject, Result, ServerName, ToolError, ToolErrorKind,
    ToolResult, mask,
};

enum Target<'a> {
    Tool(&'a ServerState, String),
    /// The name could belong to this server, whose tools can't be had.
    Blocked(&'a ServerState, Miss),
    Unknown {
        nearest: Vec<String>,
    },
}

impl crate::Navigator {
    /// The upstream tool that is listed for this caller under a direct name, without building the whole list.
    pub async fn direct_tool(&self, caller: &crate::Caller, name: &str) -> Option<Arc<crate::Tool>> {
        let view = self.engine.view(caller).ok()?;
        for server in candidates(&view, name) {
            let reached = self.engine.reach(&view, server, Patience::Brief).await;
            if let Some(tool) = reached.ok().and_then(|reached| reached.visible.direct.get(name).cloned()) {
                return Some(tool);
            }
        }
        None
    }
}

/// The servers that could list this name, in the project's order.
fn candidates<'a>(view: &'a View, name: &str) -> Vec<&'a Arc<ServerState>> {
    if is_meta_tool(name) {
        return Vec::new();
    }
    let listing = view.servers().filter(|server| view.instance.policy.lists_server(server.name()));
    listing.filter(|server| name.starts_with(&stem(&server.definition))).collect()
}

impl Engine {
    pub(super) async fn call_direct(
        self: &Arc<Self>,
        view: &View,
        name: &str,
        arguments: JsonObject,
        mut context: CallContext,
    ) -> Result<CallOutcome> {
        let (server, tool) = match self.resolve(view, name).await {
            Target::Tool(server, tool) => (server, tool),
            Target::Blocked(server, miss) => {
                let error = self.explain_miss(view, server, miss).await;
                self.record_refusal(view, None, Some(server.name().as_str()), name, &error, &context);
                return Ok(CallOutcome::Complete(as_result(&error)));
            }
            Target::Unknown { nearest } => {
                let hint = if nearest.is_empty() {
                    String::new()
                } else {
                    format!("; did you mean `{}`?", nearest.join("`, `"))
                };
                let message = format!("there is no tool named `{}`{hint}", shorten(name, 200));
                self.record_refusal(
                    view,
                    None,
                    None,
                    name,
                    &ToolError::new(ToolErrorKind::NotFound, &message),
                    &context,
                );
                return Err(Error::not_found(message));
            }
        };
        let ticket = Ticket::new(view, name, &arguments, &context);
        if let Some(answers) = &mut context.answers
            && let Some(token) = &answers.state
        {
            answers.state = self.resume(&ticket, token).await?;
        }
        let call = Call {
            server: server.name().to_string(),
            tool,
            parameters: arguments.into(),
            intent: None,
            context,
            origin: Origin::Direct,
        };
        match self.call(view, call).await.map_err(|failure| *failure) {
            Ok(CallOutcome::InputRequired(mut input)) => {
                input.state = Some(self.pause(view, &ticket, &input.state).await?);
                Ok(CallOutcome::InputRequired(input))
            }
            Ok(complete) => Ok(complete),
            Err(Failure { error, result, rejection }) => {
                Ok(CallOutcome::Complete(result.unwrap_or_else(|| ToolResult { rejection, ..as_result(&error) })))
            }
        }
    }

    /// The first server, in the project's order, that lists this name for the caller.
    async fn resolve<'a>(self: &Arc<Self>, view: &'a View, name: &str) -> Target<'a> {
        let candidates = candidates(view, name);
        let (mut blocked, mut known) = (None, Vec::new());
        for patience in [Patience::Brief, Patience::Refetch] {
            known.clear();
            for &server in &candidates {
                match self.reach(view, server, patience).await {
                    Ok(reached) => match reached.visible.originals.get(name) {
                        Some(tool) => return Target::Tool(server, tool.name().to_owned()),
                        None => known.push(reached.visible),
                    },
                    Err(miss) if patience == Patience::Refetch => {
                        blocked = blocked.or(Some(Target::Blocked(server, miss)))
                    }
                    Err(_) => {}
                }
            }
        }
        let listed = known.iter().flat_map(|visible| visible.direct.tools());
        blocked.unwrap_or_else(|| Target::Unknown {
            nearest: nearest(name, listed.map(|tool| (tool.name(), tool.name().to_owned()))),
        })
    }

    /// Records a call that was refused before it could be told which tool it is for.
    pub(super) fn record_refusal(
        &self,
        view: &View,
        batch: Option<EventId>,
        server: Option<&str>,
        tool: &str,
        error: &ToolError,
        context: &CallContext,
    ) {
        let mut event = self.open_event(EventKind::ToolCall, &view.caller, context);
        event.batch = batch;
        event.server = server.filter(|name| !name.is_empty()).map(|name| ServerName::new(mask::excerpt(name, 200)));
        event.tool = Some(mask::excerpt(tool, 512));
        event.fail(error.kind, &error.message);
    }
}

/// Navigator's own error as text only, since a client checks structured content against the tool's output schema.
fn as_result(error: &ToolError) -> ToolResult {
    ToolResult::error(json!({"error": error}).to_string())
}
