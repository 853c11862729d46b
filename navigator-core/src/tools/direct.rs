//! Upstream tools under their directly listed names. Their results pass through unchanged.

use std::sync::Arc;

use futures::future::join_all;
use serde_json::{Value, json};

use super::ToolParts;
use super::paused::{PausedRequests, Ticket};
use crate::call::{Call, Calls, Cause, Failure, Target};
use crate::catalog::{Catalog, DirectTarget, Patience};
use crate::ports::CallOrigin;
use crate::registry::View;
use crate::relay::Relay;
use crate::{CallContext, CallOutcome, Error, Result, Tool, ToolResult};

pub(super) struct DirectTools {
    catalog: Arc<Catalog>,
    calls: Arc<Calls>,
    relay: Arc<Relay>,
    paused: PausedRequests,
}

impl DirectTools {
    pub(super) fn new(parts: &ToolParts<'_>) -> Self {
        Self {
            catalog: parts.catalog.clone(),
            calls: parts.calls.clone(),
            relay: parts.relay.clone(),
            paused: parts.paused(),
        }
    }

    /// In the project's order. Two may have one name, and then the first is the one that is called.
    pub(super) async fn list(&self, view: &View) -> Vec<Arc<Tool>> {
        let servers = view.servers().filter(|server| view.instance.policy.lists_server(server.name()));
        let reached = join_all(servers.map(|server| self.catalog.reach(view, server, Patience::Brief))).await;
        let sets = reached.iter().flatten().map(|reached| &reached.visible.direct);
        let mut listed: Vec<_> =
            sets.flat_map(|set| set.tools().iter().map(|tool| (set.server(), tool.clone()))).collect();
        Box::pin(self.relay.name_views(view, &mut listed)).await;
        listed.into_iter().map(|(_, tool)| tool).collect()
    }

    pub(super) async fn definition(&self, view: &View, name: &str) -> Option<Arc<Tool>> {
        match self.catalog.find_direct(view, name, Patience::Brief).await {
            DirectTarget::Found(found) => found.reached.visible.direct.get(name).cloned(),
            _ => None,
        }
    }

    pub(super) async fn call(
        &self,
        view: &View,
        name: String,
        target: fn(String) -> Target,
        parameters: Value,
        mut context: CallContext,
    ) -> Result<CallOutcome> {
        let ticket = Ticket::new(view, &name, &parameters, &context);
        let mut resumed = false;
        if let Some(answers) = &mut context.answers
            && let Some(token) = &answers.state
        {
            (answers.state, resumed) = (self.paused.resume(&ticket, token).await?, true);
        }
        let held = context.flight.hold.clone().map(|hold| (hold.reply(), hold));
        if let Some((reply, _)) = &held {
            (context.flight.result, context.flight.text_above) = (Some(reply.clone()), Some(0));
            context.flight.long_text_bytes = usize::MAX;
        }
        let call = Call { resumed, ..Call::new(target(name.clone()), parameters, context, CallOrigin::Direct) };
        let outcome = self.calls.call(view, call).await;
        held.into_iter().for_each(|(reply, hold)| hold.keep(reply));
        let Failure { error, cause } = match outcome {
            Ok(CallOutcome::InputRequired(mut input)) => {
                input.state = Some(self.paused.pause(view, &ticket, &input.state).await?);
                return Ok(CallOutcome::InputRequired(input));
            }
            Ok(CallOutcome::Complete(result)) if !Relay::has_links(view, &result.content) => {
                return Ok(CallOutcome::Complete(result));
            }
            Ok(outcome) => return Box::pin(self.tie_to_server(view, &name, outcome)).await,
            Err(failure) => *failure,
        };
        // As text only, since a client checks structured content against the tool's output schema.
        let own = || ToolResult::error(json!({"error": error}).to_string());
        Ok(CallOutcome::Complete(match cause {
            Cause::Unlisted => return Err(Error::not_found(error.message)),
            Cause::Result(result) => result,
            Cause::Rejection(rejection) => ToolResult { rejection: Some(rejection), ..own() },
            Cause::Other => own(),
        }))
    }

    /// Makes a task, or the links in a result, lead back to the tool's server.
    async fn tie_to_server(&self, view: &View, name: &str, outcome: CallOutcome) -> Result<CallOutcome> {
        match (self.catalog.find_direct(view, name, Patience::Brief).await, outcome) {
            (DirectTarget::Found(found), CallOutcome::Task(task)) => {
                self.relay.adopt(view, found.server, found.tool.name(), task).await.map(CallOutcome::Task)
            }
            (_, CallOutcome::Task(_)) => {
                Err(Error::unavailable("the call is running as a task, but its tool has gone"))
            }
            (DirectTarget::Found(found), CallOutcome::Complete(mut result)) => {
                self.relay.name_links(view, found.server.name(), result.content.iter_mut().collect()).await;
                Ok(CallOutcome::Complete(result))
            }
            (_, outcome) => Ok(outcome),
        }
    }
}
