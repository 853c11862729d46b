//! `McpConnector` through its port, against real servers and scripted faults.

mod contract;
mod cookies;
mod credentials;
mod eras;
mod faults;
mod framing;
#[cfg(unix)]
mod gateway;
mod input;
mod listing;
mod pool;
#[cfg(unix)]
mod processes;
#[cfg(target_os = "linux")]
mod proxies;
pub(crate) mod real_servers;
mod results;
mod sockets;
mod sse;
mod tls;

use std::sync::Arc;

use navigator_core::ports::{ListRequest, ToolList, Upstream, UpstreamCall, UpstreamConnector, UpstreamError};
use navigator_core::{CallOutcome, Caller, InputAnswers, InputRequired, Owner, Server, Tool, ToolResult};
use navigator_server::upstream::{ConnectorLimits, McpConnector};
use serde_json::{Value, json};

use crate::support::peer::Peer;

/// A connector and one account to use it with.
#[derive(Clone)]
struct Client {
    connector: Arc<McpConnector>,
    upstream: Upstream,
}

impl Client {
    fn new(server: Server) -> Self {
        Self::limited(server, |_| {})
    }

    fn of(peer: &Peer) -> Self {
        Self::new(Server::http("peer", peer.url()))
    }

    fn limited(server: Server, change: impl FnOnce(&mut ConnectorLimits)) -> Self {
        let mut limits = ConnectorLimits::default();
        change(&mut limits);
        let upstream = Upstream::new("project", Arc::new(server), Owner::Project);
        Self { connector: Arc::new(McpConnector::with_limits(limits)), upstream }
    }

    /// The same connector, with this user's own account.
    fn user(&self, user: &str) -> Self {
        let upstream = Upstream::new("project", self.upstream.server.clone(), Owner::User(user.into()));
        Self { upstream, ..self.clone() }
    }

    async fn list(&self) -> Result<ToolList, UpstreamError> {
        self.connector.list_tools(ListRequest::new(self.upstream.clone(), 1000)).await
    }

    async fn names(&self) -> Vec<String> {
        self.list().await.unwrap().tools.iter().map(|tool| tool.name().to_owned()).collect()
    }

    fn prepare(&self, tool: &str, arguments: Value) -> UpstreamCall {
        let tool = Arc::new(Tool::new(tool, "", json!({"type": "object"})));
        let arguments = arguments.as_object().unwrap().clone();
        UpstreamCall::new(Caller::new("project", "main"), self.upstream.clone(), tool, arguments)
    }

    async fn send(&self, call: UpstreamCall) -> Result<ToolResult, UpstreamError> {
        match self.connector.call_tool(call).await? {
            CallOutcome::Complete(result) => Ok(result),
            other => panic!("the call is not complete: {other:?}"),
        }
    }

    async fn call(&self, tool: &str, arguments: Value) -> Result<ToolResult, UpstreamError> {
        self.send(self.prepare(tool, arguments)).await
    }

    async fn echo(&self) -> Result<ToolResult, UpstreamError> {
        self.call("echo", json!({})).await
    }

    fn spawn_echo(&self) -> tokio::task::JoinHandle<Result<ToolResult, UpstreamError>> {
        let client = self.clone();
        tokio::spawn(async move { client.echo().await })
    }

    async fn questions(&self, call: UpstreamCall) -> InputRequired {
        match self.connector.call_tool(call).await {
            Ok(CallOutcome::InputRequired(questions)) => questions,
            other => panic!("the call did not ask for input: {other:?}"),
        }
    }
}

fn able_to(mut call: UpstreamCall, capability: &str) -> UpstreamCall {
    call.context.capabilities.insert(capability.into(), json!({}));
    call
}

/// The call again, with one response to each of its questions.
fn answering(mut call: UpstreamCall, questions: &InputRequired, response: Value) -> UpstreamCall {
    let responses = questions.requests.keys().map(|name| (name.clone(), response.clone())).collect();
    call.context.answers = Some(InputAnswers::new(responses, questions.state.clone()));
    call
}

fn text(result: &ToolResult) -> String {
    result.texts().collect::<Vec<_>>().join("\n")
}

#[track_caller]
fn assert_mentions(text: &str, words: &str) {
    assert!(text.contains(words), "`{words}` is not in: {text}");
}

/// The program and arguments that run one test of this binary alone, for a test that needs a process of its own.
fn own_process(test: &str) -> (String, [&str; 3]) {
    (std::env::current_exe().unwrap().to_str().unwrap().to_owned(), ["--exact", test, "--nocapture"])
}
