//! A server on rmcp's own task manager, with the tools that the conformance suite's tasks scenarios call by name.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, CancelTaskParams, ClientCapabilities, ContentBlock,
    CreateTaskResult, GetTaskParams, GetTaskResult, InputRequest, InputRequiredResult, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool, UpdateTaskParams,
};
use rmcp::service::RequestContext;
use rmcp::task_manager::{TaskContext, TaskExit, TaskManager, TaskOptions};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

const TOOLS: [&str; 8] = [
    "greet",
    "slow_compute",
    "failing_job",
    "protocol_error_job",
    "confirm_delete",
    "multi_input",
    "test_tool_with_task",
    "slow_job",
];

pub(in crate::protocol) struct TaskServer {
    pub(super) url: String,
    pub(super) tasks: TaskManager,
    _serving: AbortOnDropHandle<std::io::Result<()>>,
}

impl TaskServer {
    pub(in crate::protocol) async fn start() -> Self {
        let (tasks, listener) = (TaskManager::new(), tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap());
        let (handler, url) = (Jobs(tasks.clone()), format!("http://{}/mcp", listener.local_addr().unwrap()));
        let config = StreamableHttpServerConfig::default().with_legacy_session_mode(false);
        let service =
            StreamableHttpService::new(move || Ok(handler.clone()), Arc::<NeverSessionManager>::default(), config);
        let serving = tokio::spawn(axum::serve(listener, axum::Router::new().fallback_service(service)).into_future());
        Self { url, tasks, _serving: AbortOnDropHandle::new(serving) }
    }

    /// Its table, as server `jobs` whose tools keep their names.
    pub(in crate::protocol) fn table(&self) -> String {
        format!("[projects.p.servers.jobs]\nurl = '{}'\nprefix = ''\n", self.url)
    }
}

#[derive(Clone)]
struct Jobs(TaskManager);

fn say(text: impl Into<String>) -> CallToolResult {
    CallToolResult::success(vec![ContentBlock::text(text)])
}

fn question() -> InputRequest {
    let schema = json!({"type": "object", "properties": {"name": {"type": "string"}}});
    serde_json::from_value(
        json!({"method": "elicitation/create", "params": {"message": "Who?", "requestedSchema": schema}}),
    )
    .unwrap()
}

async fn work(task: TaskContext, tool: String, given: Value) -> Result<CallToolResult, TaskExit> {
    match tool.as_str() {
        "failing_job" => Ok(CallToolResult::error(vec![ContentBlock::text("The job failed")])),
        "protocol_error_job" => Err(TaskExit::Error(ErrorData::internal_error("The job crashed", None))),
        "confirm_delete" => Ok(say(task.request_input("confirm", question()).await?.to_string())),
        "multi_input" => {
            let answers =
                tokio::try_join!(task.request_input("one", question()), task.request_input("two", question()))?;
            Ok(say(json!(answers).to_string()))
        }
        _ => tokio::select! {
            () = task.cancelled() => Err(TaskExit::Cancelled),
            () = tokio::time::sleep(Duration::from_secs(given["seconds"].as_u64().unwrap_or(0))) => Ok(say(given.to_string())),
        },
    }
}

impl ServerHandler for Jobs {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().enable_tasks().build())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let schema = json!({"type": "object"}).as_object().unwrap().clone();
        Ok(ListToolsResult::with_all_items(TOOLS.map(|name| Tool::new(name, name, schema.clone())).into()))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let takes_tasks = context.client_capabilities().is_some_and(|it| it.supports_tasks());
        let (tool, mut given) = (call.name.into_owned(), json!(call.arguments));
        match (tool.as_str(), call.input_responses) {
            ("greet", _) => return Ok(say(format!("Hello, {}!", given["name"].as_str().unwrap_or_default())).into()),
            ("slow_compute", _) if !takes_tasks => return Ok(say("Computed").into()),
            _ if !takes_tasks => {
                return Err(ErrorData::missing_required_client_capability(
                    ClientCapabilities::builder().enable_tasks().build(),
                ));
            }
            ("test_tool_with_task", None) => {
                return Ok(
                    InputRequiredResult::from_input_requests([("user_name".to_owned(), question())].into()).into()
                );
            }
            (_, Some(answers)) => given = json!(answers),
            _ => {}
        }
        let delay = Duration::from_secs(given["answer_after"].as_u64().unwrap_or(0));
        let task = self.0.spawn(TaskOptions::new().with_poll_interval_ms(100), |task| work(task, tool, given).boxed());
        tokio::time::sleep(delay).await;
        Ok(CreateTaskResult::new(task).into())
    }

    async fn get_task(
        &self,
        request: GetTaskParams,
        _: RequestContext<RoleServer>,
    ) -> Result<GetTaskResult, ErrorData> {
        self.0.get_task(&request.task_id).map(GetTaskResult::new)
    }

    async fn update_task(&self, request: UpdateTaskParams, _: RequestContext<RoleServer>) -> Result<(), ErrorData> {
        self.0.update_task(&request.task_id, request.input_responses)
    }

    async fn cancel_task(&self, request: CancelTaskParams, _: RequestContext<RoleServer>) -> Result<(), ErrorData> {
        self.0.cancel_task(&request.task_id)
    }
}
