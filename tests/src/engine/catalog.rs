//! Tool lists and health while upstreams change, fail and come back.

use std::future::{pending, ready};
use std::time::Duration;

use futures::future::join_all;
use http::StatusCode;
use navigator_core::{Navigator, Server, ServerHealth, ToolErrorKind};
use serde_json::json;

use super::{builder, engine, failure, invoke, project, suggested, tracker, user};
use crate::support::gateway::eventually;
use crate::support::peer::{Peer, until};

fn health(navigator: &Navigator) -> ServerHealth {
    navigator.servers(&"p".into()).unwrap()[0].health
}

#[tokio::test]
async fn calls_of_an_unknown_tool_share_a_new_listing() {
    let peer = Peer::legacy();
    let navigator = engine([Server::http("s", peer.url())]).await;
    navigator.ready().await;
    peer.lists(json!([{"name": "brand_new"}]));
    let ada = user("ada");
    let reports = join_all((0..50).map(|_| invoke(&navigator, &ada, "s/brand_new", json!({})))).await;
    assert!(reports.iter().all(|report| report.ok));
    assert!(peer.requests("tools/list").len() <= 3);
    assert_eq!(suggested(&navigator, &ada, "brand new").await, ["s/brand_new"]);
    assert!(suggested(&navigator, &ada, "echo").await.is_empty());
}

#[tokio::test]
async fn a_list_is_fetched_again_on_a_timer() {
    let peer = Peer::modern();
    let navigator = engine([Server::http("s", peer.url())]).await;
    navigator.ready().await;
    peer.lists(json!([{"name": "unannounced"}]));
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(301)).await;
    tokio::time::resume();
    until("the new tool is known", || {
        navigator.servers(&"p".into()).unwrap()[0].tools.iter().any(|tool| tool.name() == "unannounced")
    })
    .await;
}

#[tokio::test]
async fn a_server_that_is_down_at_the_start_comes_back_by_itself() {
    let peer = Peer::modern();
    peer.on("tools/list", |_| ready(StatusCode::BAD_GATEWAY));
    let navigator = engine([Server::http("s", peer.url()), tracker()]).await;
    navigator.ready().await;
    let error = failure(&navigator, &user("ada"), "s/anything", json!({})).await;
    assert_eq!(
        (error.kind, error.retryable, health(&navigator)),
        (ToolErrorKind::Unavailable, true, ServerHealth::Unavailable)
    );
    let answer = navigator.suggest_tools(&user("ada"), ["list issues"], 1).await.unwrap().results.remove(0);
    assert!(answer.tools.len() == 1 && answer.note.unwrap().contains("unavailable: s"));

    peer.heal("tools/list");
    until("it is back", || health(&navigator) == ServerHealth::Ready).await;
    assert!(navigator.servers(&"p".into()).unwrap()[0].last_error.as_ref().unwrap().cause.contains("502"));
}

#[tokio::test(start_paused = true)]
async fn a_silent_server_holds_up_readiness_and_search_only_briefly() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let navigator =
        engine([Server::http("s", format!("http://{}/mcp", silent.local_addr().unwrap())), tracker()]).await;
    let began = tokio::time::Instant::now();
    navigator.ready().await;
    assert_eq!(suggested(&navigator, &user("ada"), "list open issues").await[0], "Tracker/list_issues");
    assert!(began.elapsed() <= Duration::from_secs(15));
}

#[tokio::test]
async fn only_transport_failures_count_against_a_server() {
    let peer = Peer::legacy();
    let navigator = engine([Server::http("s", peer.url())]).await;
    let fails = async || failure(&navigator, &user("ada"), "s/echo", json!({})).await;
    peer.on("tools/call", |request| ready(request.error(-32603, "Disk full")));
    assert_eq!((fails().await.message, health(&navigator)), ("Disk full".into(), ServerHealth::Ready));
    peer.on("tools/call", |request| ready(request.error(-32602, "Bad id")));
    assert_eq!(fails().await.kind, ToolErrorKind::InvalidParameters);
    peer.on("tools/call", |_| ready((StatusCode::TOO_MANY_REQUESTS, [("retry-after", "7")])));
    let limited = fails().await;
    assert_eq!(
        (limited.kind, limited.retry_after_seconds, health(&navigator)),
        (ToolErrorKind::RateLimit, Some(7.0), ServerHealth::Ready)
    );
    peer.on("tools/call", |_| ready("<html>not MCP</html>"));
    assert_eq!((fails().await.kind, health(&navigator)), (ToolErrorKind::Unavailable, ServerHealth::Unavailable));
}

#[tokio::test]
async fn a_call_that_may_have_run_is_not_sent_again() {
    let peer = Peer::legacy();
    peer.on("tools/call", |_| pending::<()>());
    let navigator = engine([Server::http("s", peer.url())]).await;
    let crash = async {
        peer.received("tools/call", 1).await;
        peer.heal("tools/call");
        peer.restart();
    };
    let ada = user("ada");
    let (error, ()) = tokio::join!(failure(&navigator, &ada, "s/echo", json!({})), crash);
    assert!(!error.retryable && error.message.contains("outcome is unknown"), "{error}");
    assert_eq!(peer.requests("tools/call").len(), 1);
    assert!(invoke(&navigator, &ada, "s/echo", json!({})).await.ok);
}

#[tokio::test]
async fn a_stateful_server_can_have_a_session_for_each_user() {
    let peer = Peer::legacy();
    let mut server = Server::http("s", peer.url());
    server.user_header = Some("x-acting-for".into());
    let navigator = builder().project(project([server])).build().await.unwrap();
    for name in ["ada", "bob", "ada"] {
        assert!(invoke(&navigator, &user(name), "s/echo", json!({})).await.ok);
    }
    let calls = peer.requests("tools/call");
    let sessions: Vec<_> = calls.iter().map(|call| call.header("mcp-session-id").unwrap()).collect();
    assert!(sessions[0] == sessions[2] && sessions[0] != sessions[1]);
    assert!(calls.iter().map(|call| call.header("x-acting-for").unwrap()).eq(["ada", "bob", "ada"]));

    navigator.update_project(&"p".into(), |project| project.servers.clear()).unwrap();
    eventually("its sessions are closed", async || (peer.requests("DELETE").len() >= 2).then_some(())).await;
}
