//! The tools that an agent sees, each in a file of its name. [`Tools::table`] both lists and dispatches them.

mod batch;
mod budget;
mod dense_arguments;
mod direct;
mod draft;
mod get_authentication_link;
mod get_context_map;
mod get_tool_schemas;
mod held_results;
mod input;
mod invoke_tools;
mod list;
mod meta_tool;
mod progress;
mod read_resource;
mod reply;
mod report;
mod run_script;
mod suggest_tools;
mod text_form;
mod tool_call;

use std::sync::Arc;

use direct::DirectTools;
use get_authentication_link::GetAuthenticationLink;
pub use get_authentication_link::{AuthenticationDetail, AuthenticationLink, AuthenticationStatus};
use get_context_map::GetContextMap;
use get_tool_schemas::GetToolSchemas;
pub use get_tool_schemas::{ToolName, ToolSchema, ToolSchemas};
use invoke_tools::InvokeTools;
use meta_tool::{MetaTool, Meter};
use paused::PausedRequests;
use read_resource::ReadResource;
pub use report::{CallReport, CallReports};
use run_script::RunScript;
use suggest_tools::SuggestTools;
pub use tool_call::ToolCall;

use crate::call::{Admission, Calls, Target, paused};
use crate::catalog::Catalog;
use crate::context::ContextMaps;
use crate::credentials::Credentials;
use crate::flight::JsonText;
use crate::ports::{ScriptRunner, StateStore};
use crate::recording::{Recorder, TurnedAway};
use crate::registry::Registry;
use crate::relay::Relay;
use crate::results::KeptResults;
use crate::search::Searches;
use crate::{CallContext, CallOutcome, Caller, Instance, JsonObject, Limits, Result};

/// A model's call of one of the tools from [`Navigator::list_tools`](crate::Navigator::list_tools).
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
    /// Dense arguments, in place of `arguments`. They come with a hold in the context.
    #[doc(hidden)]
    pub arguments_text: Option<JsonText>,
}

impl ToolRequest {
    /// A request with an empty context. It always ends in [`CallOutcome::Complete`].
    pub fn new(caller: &Caller, name: impl Into<String>, arguments: JsonObject) -> Self {
        Self {
            caller: caller.clone(),
            name: name.into(),
            arguments,
            context: CallContext::default(),
            arguments_text: None,
        }
    }
}

/// The parts that the tools are made from. Each takes only those that it needs.
pub(crate) struct ToolParts<'a> {
    pub(crate) registry: &'a Arc<Registry>,
    pub(crate) recorder: &'a Arc<Recorder>,
    pub(crate) turned_away: &'a Arc<TurnedAway>,
    pub(crate) credentials: &'a Arc<Credentials>,
    pub(crate) catalog: &'a Arc<Catalog>,
    pub(crate) searches: &'a Arc<Searches>,
    pub(crate) admission: &'a Arc<Admission>,
    pub(crate) calls: &'a Arc<Calls>,
    pub(crate) relay: &'a Arc<Relay>,
    pub(crate) kept_results: &'a Arc<KeptResults>,
    pub(crate) context_maps: &'a Arc<ContextMaps>,
    pub(crate) script_runner: Option<&'a Arc<dyn ScriptRunner>>,
    pub(crate) state: &'a Arc<dyn StateStore>,
    pub(crate) limits: &'a Limits,
}

impl ToolParts<'_> {
    fn meter(&self) -> Meter {
        Meter { admission: self.admission.clone(), recorder: self.recorder.clone() }
    }

    fn paused(&self) -> PausedRequests {
        PausedRequests::new(self.state.clone())
    }
}

pub(crate) struct Tools {
    pub(crate) suggest_tools: SuggestTools,
    pub(crate) get_tool_schemas: GetToolSchemas,
    pub(crate) invoke_tools: InvokeTools,
    invoke_read_tools: InvokeTools,
    pub(crate) get_context_map: GetContextMap,
    pub(crate) get_authentication_link: GetAuthenticationLink,
    run_script: RunScript,
    read_resource: ReadResource,
    direct: DirectTools,
    registry: Arc<Registry>,
    turned_away: Arc<TurnedAway>,
}

impl Tools {
    pub(crate) fn new(parts: &ToolParts<'_>) -> Self {
        Self {
            suggest_tools: SuggestTools::new(parts),
            get_tool_schemas: GetToolSchemas::new(parts),
            invoke_tools: InvokeTools::new(parts),
            invoke_read_tools: InvokeTools::for_reading(parts),
            get_context_map: GetContextMap::new(parts),
            get_authentication_link: GetAuthenticationLink::new(parts),
            run_script: RunScript::new(parts),
            read_resource: ReadResource::new(parts),
            direct: DirectTools::new(parts),
            registry: parts.registry.clone(),
            turned_away: parts.turned_away.clone(),
        }
    }

    /// Every meta-tool, in the order in which they are listed.
    fn table(&self) -> [&dyn MetaTool; 8] {
        [
            &self.suggest_tools,
            &self.get_tool_schemas,
            &self.invoke_tools,
            &self.invoke_read_tools,
            &self.run_script,
            &self.read_resource,
            &self.get_context_map,
            &self.get_authentication_link,
        ]
    }

    fn meta_tool(&self, instance: &Instance, name: &str) -> Option<&dyn MetaTool> {
        self.table().into_iter().find(|tool| tool.name() == name && tool.reserves_name(instance))
    }

    /// Whether a navigator keeps this name for a meta-tool.
    pub(crate) fn is_reserved(&self, instance: &Instance, name: &str) -> bool {
        self.meta_tool(instance, name).is_some()
    }

    pub(crate) async fn call(&self, request: ToolRequest) -> Result<CallOutcome> {
        let ToolRequest { caller, name, mut arguments, context, arguments_text } = request;
        let view = self.turned_away.view(&caller)?;
        let target = match self.meta_tool(&view.instance.definition, &name) {
            Some(tool) if tool.is_callable(&view).await => {
                if let Some((text, hold)) = arguments_text.zip(context.flight.hold.as_ref()) {
                    match Box::pin(dense_arguments::read(text, hold)).await {
                        Ok(read) => arguments = read,
                        Err(refusal) => {
                            self.turned_away.unread(&caller, &context, &name, &refusal);
                            return Ok(meta_tool::render(Err::<(), _>(refusal)));
                        }
                    }
                }
                let (client, is_for_endpoint) = (context.client, context.flight.hold.is_some());
                let mut outcome = tool.run(&view, arguments, context).await?;
                if let CallOutcome::Complete(reply) = &mut outcome {
                    text_form::adapt(reply, view.instance.definition.reply_form, client);
                    reply.first_text_is_structured = reply.structured_content.take_if(|_| is_for_endpoint).is_some();
                }
                return Ok(outcome);
            }
            Some(_) => Target::Reserved,
            None => Target::Direct,
        };
        let parameters = arguments_text.map_or_else(|| arguments.into(), |text| text.into_string().into());
        Box::pin(self.direct.call(&view, name, target, parameters, context)).await
    }
}
