//! HTTP servers that restart, refuse, break off or flood.

use std::future::{pending, ready};
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use futures::future::join_all;
use http::StatusCode;
use navigator_core::ports::UpstreamErrorKind::{self, Interrupted, TooLarge, Unreachable};
use navigator_core::{ProgressSink, Server};
use serde_json::json;

use super::{Client, assert_mentions};
use crate::support::peer::{Events, Peer, until};

#[tokio::test]
async fn a_lost_session_is_replaced_once_for_all_callers_and_their_calls_are_resent() {
    let peer = Peer::legacy();
    let client = Client::of(&peer);
    client.echo().await.unwrap();
    peer.forget_sessions();
    for outcome in join_all((0..30).map(|_| client.echo())).await {
        outcome.unwrap();
    }
    assert_eq!(peer.requests("initialize").len(), 2);
}

#[tokio::test]
async fn a_400_about_the_session_counts_as_a_lost_session() {
    let peer = Peer::legacy();
    let healing = peer.clone();
    peer.on("tools/call", move |_| {
        healing.heal("tools/call");
        let error = json!({"code": -32000, "message": "Bad Request: No valid session ID provided"});
        ready((StatusCode::BAD_REQUEST, Json(json!({"jsonrpc": "2.0", "error": error}))))
    });
    Client::of(&peer).echo().await.unwrap();
    assert_eq!(peer.requests("initialize").len(), 2);
}

#[tokio::test]
async fn a_call_cut_off_by_a_crash_is_resent_only_if_its_tool_is_repeatable() {
    for (peer, repeatable) in [(Peer::legacy(), false), (Peer::modern(), false), (Peer::modern(), true)] {
        peer.on("tools/call", |_| pending::<()>());
        let client = Client::of(&peer);
        let mut call = client.prepare("echo", json!({}));
        call.tool = Arc::new((*call.tool).clone().with("annotations", json!({"idempotentHint": repeatable})));
        let crash = async {
            peer.received("tools/call", 1).await;
            peer.heal("tools/call");
            peer.restart();
        };
        let (outcome, ()) = tokio::join!(client.send(call), crash);
        assert_eq!(outcome.err().map(|error| error.kind), (!repeatable).then_some(Interrupted));
        assert_eq!(peer.requests("tools/call").len(), 1 + usize::from(repeatable));
        assert_eq!(client.names().await, ["echo"]);
    }
}

#[tokio::test]
async fn errors_from_a_healthy_server_keep_its_session() {
    let peer = Peer::legacy();
    peer.on("tools/call", |call| ready(call.error(-32000, "Your session with the bank has expired")));
    let client = Client::of(&peer);
    for _ in 0..3 {
        assert_eq!(client.echo().await.unwrap_err().kind, UpstreamErrorKind::Rejected(-32000));
    }
    assert_eq!((peer.requests("initialize").len(), peer.requests("tools/call").len()), (1, 3));
}

#[tokio::test]
async fn refusals_keep_their_kind_challenge_and_wait_at_the_handshake_and_in_calls() {
    const CHALLENGE: &str = r#"Bearer error="insufficient_scope", scope="write""#;
    let kinds = [UpstreamErrorKind::Unauthorized, UpstreamErrorKind::Forbidden, UpstreamErrorKind::RateLimited];
    for (status, kind) in [401, 403, 429].into_iter().zip(kinds) {
        for methods in [&["server/discover", "initialize"][..], &["tools/call"]] {
            let peer = Peer::legacy();
            for method in methods {
                let headers = [("www-authenticate", CHALLENGE), ("retry-after", "7")];
                peer.on(method, move |_| ready((StatusCode::from_u16(status).unwrap(), headers, "Not today")));
            }
            let error = Client::of(&peer).echo().await.unwrap_err();
            assert_eq!((error.kind, error.challenge.as_deref()), (kind, Some(CHALLENGE)));
            assert_eq!(error.retry_after, Some(Duration::from_secs(7)));
            assert_mentions(&error.message, "Not today");
        }
    }
}

#[tokio::test]
async fn a_wait_may_be_a_date() {
    let peer = Peer::modern();
    let date = jiff::Timestamp::now() + Duration::from_secs(3600);
    let date = date.strftime("%a, %d %b %Y %H:%M:%S GMT").to_string();
    peer.on("tools/call", move |_| ready((StatusCode::TOO_MANY_REQUESTS, [("retry-after", date.clone())])));
    let wait = Client::of(&peer).echo().await.unwrap_err().retry_after.unwrap();
    assert!((3000..=3600).contains(&wait.as_secs()), "{wait:?}");
}

#[tokio::test]
async fn a_proxys_502_leaves_the_outcome_unknown() {
    let peer = Peer::modern();
    peer.on("tools/call", |_| ready(StatusCode::BAD_GATEWAY));
    assert_eq!(Client::of(&peer).echo().await.unwrap_err().kind, Interrupted);
    assert_eq!(peer.requests("tools/call").len(), 1);
}

#[tokio::test]
async fn a_closed_port_is_unreachable_and_its_url_is_not_named() {
    // Bound, so that nothing else takes the port, but not listening.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}/mcp", socket.local_addr().unwrap());
    let error = Client::new(Server::http("closed", url)).echo().await.unwrap_err();
    assert_eq!(error.kind, Unreachable);
    assert_mentions(&error.message, "refused");
    assert!(!format!("{error:?}").contains("127.0.0.1"));
}

#[tokio::test]
async fn a_silent_server_runs_into_the_named_limit_and_works_once_it_answers() {
    let peer = Peer::legacy();
    peer.on("initialize", |_| pending::<()>());
    let limit = Duration::from_secs(50);
    let client = Client::limited(Server::http("peer", peer.url()), |limits| limits.connect_timeout = limit);
    let call = client.spawn_echo();
    peer.received("initialize", 1).await;
    tokio::time::pause();
    let error = call.await.unwrap().unwrap_err();
    tokio::time::resume();
    assert_eq!(error.kind, Unreachable);
    assert_mentions(&error.message, "`connect_timeout`");
    peer.heal("initialize");
    client.echo().await.unwrap();
}

#[tokio::test]
async fn an_oversized_or_endless_answer_is_refused_by_name_and_the_next_call_works() {
    let peer = Peer::legacy();
    let client = Client::limited(Server::http("peer", peer.url()), |limits| limits.max_response_bytes = 50_000);
    let error = client.call("echo", json!({"text": "x".repeat(30_000)})).await.unwrap_err();
    assert_eq!(error.kind, TooLarge);
    assert_mentions(&error.message, "`max_response_bytes`");
    for start in ["data: ", "{\"result\":\""] {
        peer.on("tools/call", move |_| {
            ready(Events::script(move |events| async move {
                events.write(start).await;
                while events.write("x".repeat(4096)).await {}
            }))
        });
        assert_eq!(client.echo().await.unwrap_err().kind, TooLarge);
    }
    peer.heal("tools/call");
    client.call("echo", json!({"text": "x".repeat(20_000)})).await.unwrap();
}

#[tokio::test]
async fn a_flood_of_progress_holds_up_no_other_call_and_ends_with_its_call() {
    let (peer, reports) = (Peer::modern(), Arc::new(()));
    let flooding = Arc::downgrade(&reports);
    let writer = parking_lot::Mutex::new(Some(reports));
    peer.on("tools/call", move |call| {
        let Some(alive) = writer.lock().take() else { return ready(call.result(call.echo())) };
        let params = json!({"progressToken": call.params()["_meta"]["progressToken"], "progress": 1});
        ready(Events::script(|events| async move {
            while events.send(json!({"jsonrpc": "2.0", "method": "notifications/progress", "params": params})).await {}
            drop(alive);
        }))
    });
    let client = Client::limited(Server::http("peer", peer.url()), |limits| limits.max_response_bytes = 10_000);
    let (seen, mut count) = tokio::sync::watch::channel(0);
    let mut call = client.prepare("echo", json!({}));
    call.context.progress = Some(ProgressSink::new(move |_| seen.send_modify(|count| *count += 1)));
    let meanwhile = async {
        count.wait_for(|count| *count > 2000).await.unwrap();
        client.echo().await.unwrap();
    };
    tokio::select! {
        outcome = client.send(call) => panic!("the flood ended with {outcome:?}"),
        () = meanwhile => {}
    }
    until("the flood's stream is closed", || flooding.strong_count() == 0).await;
}

#[tokio::test]
async fn a_legacy_stream_that_ends_early_is_resumed_from_its_last_event() {
    let peer = Peer::legacy();
    let client = Client::of(&peer);
    client.list().await.unwrap();
    peer.received("GET", 1).await;
    peer.on("tools/call", |_| ready("id: e1\nretry: 10\ndata: \n\n"));
    let record = peer.clone();
    peer.on("GET", move |resumption| {
        let call = record.requests("tools/call").remove(0);
        let event = match resumption.header("last-event-id") {
            Some("e1") => "id: e2\ndata: \n\n".to_owned(),
            _ => format!("id: e3\ndata: {}\n\n", call.answer(call.echo())),
        };
        ready(([("content-type", "text/event-stream")], event))
    });
    client.echo().await.unwrap();
    assert_eq!(peer.requests("GET")[2].header("last-event-id"), Some("e2"));
    assert_eq!(peer.requests("tools/call").len(), 1);

    // A 401 here would make the engine send the call again.
    peer.on("GET", |_| ready(StatusCode::UNAUTHORIZED));
    assert_eq!(client.echo().await.unwrap_err().kind, Interrupted);
}
