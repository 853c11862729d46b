//! The tools that an agent sees, each in a file of its name, and the JSON entry points that serve them.

mod direct;
mod direct_name;
mod get_authentication_link;
mod get_context_map;
mod get_tool_schemas;
pub(crate) mod input;
mod invoke_tools;
mod list;
mod paused;
mod progress;
mod report;
mod service;
mod suggest_tools;

use serde::Serialize;
use serde_json::json;

pub(crate) use direct_name::direct_name;
pub use get_authentication_link::{AuthenticationLink, AuthenticationStatus};
pub use get_tool_schemas::{ToolName, ToolSchema, ToolSchemas};
pub use invoke_tools::ToolCall;
pub use report::{CallReport, CallReports};
pub use suggest_tools::{IntentSuggestions, Suggestion, Suggestions, ToolIntent};

use crate::engine::view::View;
use crate::engine::{Engine, guard};
use crate::{
    CallContext, CallOutcome, Caller, EventKind, JsonObject, Navigator, Outcome, Result, ToolError, ToolResult,
};

const META_TOOLS: [&str; 5] =
    ["suggest_tools", "get_tool_schemas", "invoke_tools", "get_context_map", "get_authentication_link"];

pub(crate) fn is_meta_tool(name: &str) -> bool {
    META_TOOLS.contains(&name)
}

/// A model's call of one of the tools from [`Navigator::list_tools`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ToolRequest {
    /// Who is calling.
    pub caller: Caller,
    /// The tool's listed name.
    pub name: String,
    /// Its arguments.
    pub arguments: JsonObject,
    /// Progress, answers to input requests, and trace context.
    pub context: CallContext,
}

impl ToolRequest {
    /// A request with an empty context. It always ends in [`CallOutcome::Complete`].
    pub fn new(caller: &Caller, name: impl Into<String>, arguments: JsonObject) -> Self {
        Self { caller: caller.clone(), name: name.into(), arguments, context: CallContext::default() }
    }
}

impl Navigator {
    /// Runs one of the listed tools over JSON, for handing the tools to any LLM SDK.
    ///
    /// Whatever the model can act on comes back as a result, with `is_error` set. An `Err` means that the caller or
    /// the tool's name is unknown, or that the request resumes a call that is not waiting.
    pub async fn call_tool(&self, request: ToolRequest) -> Result<CallOutcome> {
        let engine = &self.engine;
        let view = engine.view(&request.caller)?;
        let ToolRequest { name, arguments, context, .. } = request;
        let run = async {
            // The client's list may be from before a restart, or from a replica that has seen a server's challenge.
            if name == "get_authentication_link" && !engine.offers_authentication(&view) {
                guard::logged("reading credentials", Box::pin(engine.connections(&view)).await);
            }
            let result = match name.as_str() {
                "invoke_tools" => return engine.invoke_tools_json(&view, arguments, context).await,
                "suggest_tools" if view.instance.definition.suggestions => {
                    render(Box::pin(engine.suggest_tools_json(&view, arguments, &context)).await)
                }
                "get_tool_schemas" => render(Box::pin(engine.get_tool_schemas_json(&view, arguments, &context)).await),
                "get_context_map" if Box::pin(engine.offers_context_map(&view)).await => {
                    render(Box::pin(engine.get_context_map(&view, &context)).await)
                }
                "get_authentication_link" if engine.offers_authentication(&view) => {
                    render(Box::pin(engine.get_authentication_link(&view, &context)).await)
                }
                _ => return Box::pin(engine.call_direct(&view, &name, arguments, context)).await,
            };
            Ok(CallOutcome::Complete(result))
        };
        guard::contained(run).await?
    }
}

/// A meta-tool's output or its refusal, as structured content and again as text.
pub(crate) fn render(output: Result<impl Serialize, ToolError>) -> ToolResult {
    match output {
        Ok(output) => ToolResult::structured(json!(output)),
        Err(error) => ToolResult { is_error: true, ..ToolResult::structured(json!({"error": error})) },
    }
}

impl Engine {
    /// Runs a meta-tool that calls no upstream tool, under the caller's rate limit, and records it. `describe` adds
    /// what is particular to the tool to its event.
    pub(crate) async fn recorded<T>(
        &self,
        kind: EventKind,
        view: &View,
        context: &CallContext,
        work: impl Future<Output = Result<T, ToolError>>,
        describe: impl FnOnce(&T, &mut crate::Event),
    ) -> Result<T, ToolError> {
        let mut event = self.open_event(kind, &view.caller, context);
        let output = match self.admit(Some(&view.caller)) {
            Ok(()) => work.await,
            Err(refusal) => Err(refusal),
        };
        match &output {
            Ok(output) => {
                event.outcome = Outcome::Ok;
                describe(output, &mut event);
            }
            Err(error) => event.fail(error.kind, &error.message),
        }
        output
    }
}
