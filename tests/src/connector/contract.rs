//! The port's contract, against rmcp's server on each transport and in each era.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use navigator_core::{Protocol, Server, Transport, contract};
use parking_lot::Mutex;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ErrorData, ListToolsResult, PaginatedRequestParams,
    ProgressNotificationParam, ServerCapabilities, ServerConfig, SubscriptionFilter, Tool,
};
use rmcp::service::{RequestContext, SubscriptionContext, SubscriptionSink};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{RoleServer, ServerHandler, ServiceExt};
use serde_json::json;

use super::{Client, own_process};
use crate::support::peer::until;

#[derive(Default)]
struct Fixture {
    started: AtomicUsize,
    cancelled: AtomicUsize,
    grown: AtomicBool,
    subscriber: Mutex<Option<SubscriptionSink>>,
}

impl ServerHandler for Fixture {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().enable_tool_list_changed().build())
    }

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        Some(requested.clone())
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        *self.subscriber.lock() = Some(context.sink().clone());
        context.cancelled().await;
        Ok(())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let names = ["echo", "fail", "reject", "wait", "waits", "grow"];
        let names = names.into_iter().chain(self.grown.load(SeqCst).then_some("grown"));
        let schema = Arc::new(json!({"type": "object"}).as_object().unwrap().clone());
        Ok(ListToolsResult::with_all_items(names.map(|name| Tool::new(name, name, schema.clone())).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let data = match &*request.name {
            "echo" => json!(request.arguments),
            "fail" => {
                let failure = json!({"content": [{"type": "text", "text": "it failed"}], "isError": true});
                return Ok(serde_json::from_value::<CallToolResult>(failure).unwrap().into());
            }
            "wait" => {
                self.started.fetch_add(1, SeqCst);
                let progress = ProgressNotificationParam::new(context.meta.get_progress_token().unwrap(), 1.0);
                // This fails when the cancellation overtakes its confirmation.
                let _ = context.peer.notify_progress(progress.with_total(2.0)).await;
                context.ct.cancelled().await;
                json!({"cancelled": self.cancelled.fetch_add(1, SeqCst)})
            }
            "waits" => json!({"started": self.started.load(SeqCst), "cancelled": self.cancelled.load(SeqCst)}),
            "grow" => {
                self.grown.store(true, SeqCst);
                if context.meta.protocol_version().is_some() {
                    until("the client subscribes", || self.subscriber.lock().is_some()).await;
                    let subscriber = self.subscriber.lock().clone().unwrap();
                    subscriber.notify_tool_list_changed().await.unwrap();
                } else {
                    context.peer.notify_tool_list_changed().await.unwrap();
                }
                json!({})
            }
            _ => return Err(ErrorData::invalid_params("it was rejected", None)),
        };
        Ok(CallToolResult::structured(data).into())
    }
}

async fn holds(mut server: Server, protocol: Protocol) {
    server.protocol = protocol;
    let client = Client::new(server);
    contract::upstream_connector(&*client.connector, client.upstream).await;
}

async fn holds_over_http(protocol: Protocol, json_response: bool) {
    let fixture = Arc::new(Fixture::default());
    let config = StreamableHttpServerConfig::default().with_legacy_session_mode(true).with_json_response(json_response);
    let sessions = Arc::new(LocalSessionManager::default());
    let service = StreamableHttpService::new(move || Ok(fixture.clone()), sessions, config);
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback_service(service)).into_future());
    holds(Server::http("fixture", url), protocol).await;
}

#[tokio::test]
async fn holds_over_http_in_the_modern_era() {
    holds_over_http(Protocol::Modern, false).await;
    holds_over_http(Protocol::Auto, true).await;
}

#[tokio::test]
async fn holds_over_http_in_the_legacy_era() {
    holds_over_http(Protocol::Legacy, false).await;
}

/// The server is this same test in a child process, so the harness's own lines are on its standard output too.
#[tokio::test]
async fn holds_over_stdio_in_both_eras() {
    const AS_SERVER: &str = "NAVIGATOR_TEST_SERVE_FIXTURE";
    if std::env::var_os(AS_SERVER).is_some() {
        Fixture::default().serve(rmcp::transport::stdio()).await.unwrap().waiting().await.unwrap();
        return;
    }
    let (program, arguments) = own_process("connector::contract::holds_over_stdio_in_both_eras");
    let mut server = Server::command("fixture", program, arguments);
    if let Transport::Command(command) = &mut server.transport {
        command.env.insert(AS_SERVER.into(), "1".into());
    }
    holds(server.clone(), Protocol::Modern).await;
    holds(server, Protocol::Legacy).await;
}
