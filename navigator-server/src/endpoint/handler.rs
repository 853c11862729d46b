//! The engine as an rmcp handler.
//!
//! In a session and over stdio, `tools/call` and `tools/list` are [rerouted](super::rerouting) and answered
//! here. Outside a session rmcp just vets them, and `stateless` answers.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use http::request::Parts;
use navigator_core::{
    CallOutcome, Caller, InputAnswers, InputRequired, JsonObject, LogLevel, Navigator, Tool, ToolRequest, ToolResult,
};
use parking_lot::Mutex;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, CustomRequest, CustomResult, ErrorCode, Implementation,
    InitializeRequestParams, InitializeResult, ListToolsResult, PaginatedRequestParams, ServerCapabilities,
    ServerConfig, ServerRequest, SubscriptionFilter,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, Peer, RoleServer, ServerHandler};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::call::{self, MODERN};
use super::notices::{self, LOG_LEVEL, Step, Wanted};
use super::rerouting::Rerouted;
use super::sessions::RequestStream;

const INSTRUCTIONS: &str = "This gateway reaches the tools of several servers. Find tools with suggest_tools where it is \
    listed, read their schemas with get_tool_schemas, and run them with invoke_tools, several at once where you can.";
/// How long a legacy client has to answer a server's questions. It is less than a paused request lasts.
const ANSWER_TIME: Duration = Duration::from_secs(540);
const MAX_ROUNDS: usize = 32;

/// What passes between an HTTP request and its handler, whose factory rmcp gives no request.
pub(super) struct Visit {
    pub(super) caller: Caller,
    /// The directly listed tool that the request calls.
    pub(super) tool: Option<Arc<Tool>>,
    /// Set when rmcp has found a stateless call or listing valid.
    pub(super) vetted: AtomicBool,
}

tokio::task_local! {
    pub(super) static VISIT: Arc<Visit>;
}

pub(super) struct Handler {
    navigator: Navigator,
    visit: Arc<Visit>,
    /// Whether a legacy client can be sent requests and notices, as in a session or over stdio.
    lasting: bool,
    /// What a legacy client has set. Until then it gets no log messages.
    log_level: Mutex<Option<LogLevel>>,
    ended: CancellationToken,
    _end_on_drop: DropGuard,
}

impl Handler {
    pub(super) fn new(navigator: Navigator, visit: Arc<Visit>, lasting: bool, closing: &CancellationToken) -> Self {
        let ended = closing.child_token();
        Self { navigator, visit, lasting, log_level: Mutex::default(), _end_on_drop: ended.clone().drop_guard(), ended }
    }

    async fn call(
        &self,
        params: CallToolRequestParams,
        context: &RequestContext<RoleServer>,
        modern: bool,
    ) -> Result<Value, ErrorData> {
        let http = context.extensions.get::<Parts>();
        // In a session, each request may name another conversation.
        let caller = http.and_then(|http| http.extensions.get()).unwrap_or(&self.visit.caller);
        let capabilities = context.client_capabilities().map(|known| json!(known));
        let mut request = ToolRequest::new(caller, params.name, params.arguments.unwrap_or_default());
        request.context = call::context(&context.meta, http.map(|http| &http.headers), capabilities.as_ref());
        request.context.answers =
            call::answers(params.input_responses.map(JsonObject::from_iter), params.request_state);
        let (navigator, client) = (self.navigator.clone(), context.peer.clone());
        let run = async move |request| call::result(rounds(&navigator, request, &client, modern).await?, modern);
        let asked = context.meta.get(LOG_LEVEL).and_then(|level| LogLevel::deserialize(level).ok());
        let wanted = Wanted { progress: context.meta.get_progress_token(), log: asked.or(*self.log_level.lock()) };
        if wanted.is_nothing() {
            return run(request).await;
        }
        let mut steps = wanted.follow(request, run).boxed();
        loop {
            match steps.next().await {
                // A client that has gone cancels the call by itself.
                Some(Step::Progress(report)) => drop(context.peer.notify_progress(report).await),
                Some(Step::Log(message)) => match context.extensions.get::<RequestStream>() {
                    Some(stream) => stream.send(notices::log(&message)),
                    None => drop(context.peer.send_notification(notices::log(&message)).await),
                },
                Some(Step::Done(answer)) => return answer,
                None => return Err(ErrorData::internal_error("the call ended without an answer", None)),
            }
        }
    }

    /// The changes of the caller's list, until the connection or the endpoint ends.
    async fn changes(&self) -> BoxStream<'static, ()> {
        self.navigator
            .tool_list_changes(&self.visit.caller)
            .await
            .take_until(self.ended.clone().cancelled_owned())
            .boxed()
    }
}

/// A modern client repeats a call with its answers. For a legacy one, this asks the questions and repeats it.
async fn rounds(
    navigator: &Navigator,
    mut request: ToolRequest,
    client: &Peer<RoleServer>,
    modern: bool,
) -> Result<CallOutcome, ErrorData> {
    for _ in 0..MAX_ROUNDS {
        match navigator.call_tool(request.clone()).await.map_err(call::error)? {
            CallOutcome::InputRequired(input) if !modern => {
                let mut waiting = Waiting { navigator, request: &request, state: input.state.clone() };
                let answers = ask(client, input).await;
                waiting.state = None;
                drop(waiting);
                request.context.answers = Some(answers);
            }
            outcome => return Ok(outcome),
        }
    }
    Ok(CallOutcome::Complete(ToolResult::error(
        "A tool never stopped asking for input. Other calls in a batch may have run.",
    )))
}

/// A request that waits for the client's answers. If it is cancelled meanwhile, this ends its calls on the servers.
struct Waiting<'a> {
    navigator: &'a Navigator,
    request: &'a ToolRequest,
    state: Option<String>,
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        let (Some(state), Ok(runtime)) = (self.state.take(), tokio::runtime::Handle::try_current()) else { return };
        let (navigator, mut request) = (self.navigator.clone(), self.request.clone());
        let answers = request.context.answers.insert(InputAnswers::new(JsonObject::new(), Some(state)));
        answers.failure = Some("The tool asked for input, and the client cancelled the call.".into());
        runtime.spawn(async move { drop(navigator.call_tool(request).await) });
    }
}

async fn ask(client: &Peer<RoleServer>, input: InputRequired) -> InputAnswers {
    let deadline = Instant::now() + ANSWER_TIME;
    let mut answers = InputAnswers::new(JsonObject::new(), input.state);
    let failure = |why: &str| Some(format!("The tool asked for input, and the client gave none: {why}"));
    for (name, question) in input.requests {
        let request =
            CustomRequest::new(question["method"].as_str().unwrap_or_default(), question.get("params").cloned());
        match timeout_at(deadline, client.send_request(ServerRequest::CustomRequest(request))).await {
            Ok(Ok(response)) => drop(answers.responses.insert(name, json!(response))),
            Ok(Err(error)) => answers.failure = failure(&error.to_string()),
            Err(_) => {
                answers.failure = failure("it took too long");
                break;
            }
        }
    }
    answers
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let mut capabilities = ServerCapabilities::builder().enable_tools().enable_tool_list_changed().build();
        capabilities.logging = Some(JsonObject::new());
        ServerConfig::new(capabilities)
            .with_server_info(Implementation::new("navigator", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn initialize(
        &self,
        request: InitializeRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<InitializeResult, ErrorData> {
        let mut hello = self.negotiate_initialize(&request)?;
        context.peer.set_peer_info(request);
        hello.capabilities.tools.get_or_insert_default().list_changed = Some(self.lasting);
        hello.capabilities.logging.take_if(|_| !self.lasting);
        Ok(hello)
    }

    #[expect(deprecated, reason = "legacy clients still set a level")]
    async fn set_level(
        &self,
        request: rmcp::model::SetLevelRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        *self.log_level.lock() = serde_json::from_value(json!(request.level)).ok();
        Ok(())
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let mut changes = self.changes().await;
        tokio::spawn(async move {
            while changes.next().await.is_some() && context.peer.notify_tool_list_changed().await.is_ok() {}
        });
    }

    async fn on_custom_request(
        &self,
        request: CustomRequest,
        mut context: RequestContext<RoleServer>,
    ) -> Result<CustomResult, ErrorData> {
        let modern = context.protocol_version().is_some_and(|version| version.as_str() >= MODERN);
        let rerouted = context.extensions.remove::<Rerouted>();
        let answer = async {
            match rerouted {
                Some(Rerouted::Call(params)) => self.call(*params, &context, modern).await,
                Some(Rerouted::List) => call::list(&self.navigator, &self.visit.caller, modern).await,
                None => Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, request.method, None)),
            }
        };
        let answer = context.ct.run_until_cancelled(answer).await;
        answer.ok_or_else(|| ErrorData::internal_error("the request was cancelled", None))?.map(CustomResult)
    }

    async fn call_tool(
        &self,
        _: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        self.visit.vetted.store(true, Ordering::Release);
        Ok(CallToolResult::success(Vec::new()).into())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        self.visit.vetted.store(true, Ordering::Release);
        Ok(ListToolsResult::default())
    }

    /// rmcp checks `Mcp-Param-*` headers against this tool's schema.
    fn get_tool(&self, name: &str) -> Option<rmcp::model::Tool> {
        let schema = self.visit.tool.as_ref()?.input_schema().as_object()?;
        Some(rmcp::model::Tool::new(name.to_owned(), "", schema.clone()))
    }

    fn accepted_subscription_filter(&self, _: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        Some(SubscriptionFilter::builder().tools_list_changed().build())
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let mut changes = std::pin::pin!(self.changes().await.take_until(context.cancelled()));
        while changes.next().await.is_some() {
            // A client that did not ask for these notices is not sent them.
            let _ = context.sink().notify_tool_list_changed().await;
        }
        Ok(())
    }
}
