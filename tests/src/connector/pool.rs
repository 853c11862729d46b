//! How connections are shared, bounded, replaced and closed.

use std::future::{pending, ready};
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use navigator_core::Server;
use navigator_core::ports::{UpstreamConnector, UpstreamErrorKind};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::{Client, assert_mentions};
use crate::support::peer::{Peer, until};

/// Holds the requests of one method until the token is cancelled.
fn hold(peer: &Peer, method: &str) -> CancellationToken {
    let release = CancellationToken::new();
    let gate = release.clone();
    peer.on(method, move |request| {
        let gate = gate.clone();
        async move {
            gate.cancelled().await;
            request.result(json!({"protocolVersion": "2025-11-25", "content": []}))
        }
    });
    release
}

#[tokio::test]
async fn one_handshake_serves_all_callers_even_when_the_first_gives_up() {
    let peer = Peer::legacy();
    let (client, release) = (Client::of(&peer), hold(&peer, "initialize"));
    let first = client.spawn_echo();
    peer.received("initialize", 1).await;
    first.abort();
    assert!(first.await.unwrap_err().is_cancelled());
    let others: Vec<_> = (0..20).map(|_| client.spawn_echo()).collect();
    tokio::task::yield_now().await;
    release.cancel();
    assert!(join_all(others).await.into_iter().all(|outcome| outcome.unwrap().is_ok()));
    assert_eq!(peer.requests("initialize").len(), 1);
}

#[tokio::test]
async fn the_least_recently_used_idle_connection_makes_room() {
    let peer = Peer::legacy();
    let client = Client::limited(Server::http("peer", peer.url()), |limits| limits.max_connections = 2);
    for user in ["ann", "bob", "ann", "cy", "ann"] {
        client.user(user).echo().await.unwrap();
    }
    assert_eq!(peer.requests("initialize").len(), 3);
    let ended = peer.received("DELETE", 1).await;
    assert_eq!(ended[0].header("mcp-session-id"), peer.requests("tools/call")[1].header("mcp-session-id"));
}

#[tokio::test]
async fn with_every_connection_busy_the_refusal_names_the_limit() {
    let peer = Peer::modern();
    let client = Client::limited(Server::http("peer", peer.url()), |limits| limits.max_connections = 1);
    let release = hold(&peer, "tools/call");
    let busy = client.user("ann").spawn_echo();
    peer.received("tools/call", 1).await;
    let error = client.user("bob").echo().await.unwrap_err();
    assert_eq!(error.kind, UpstreamErrorKind::RateLimited);
    assert_mentions(&error.message, "`max_connections`");
    release.cancel();
    busy.await.unwrap().unwrap();
    client.user("bob").echo().await.unwrap();
}

#[tokio::test]
async fn an_idle_connection_is_closed_and_a_busy_one_is_not() {
    let peer = Peer::legacy();
    let client = Client::limited(Server::http("peer", peer.url()), |it| it.idle_timeout = Duration::from_millis(50));
    let release = hold(&peer, "tools/call");
    let busy = client.user("ann").spawn_echo();
    peer.received("tools/call", 1).await;
    client.user("bob").list().await.unwrap();
    let ended = peer.received("DELETE", 1).await;
    assert_eq!(ended[0].header("mcp-session-id"), peer.requests("tools/list")[0].header("mcp-session-id"));
    release.cancel();
    busy.await.unwrap().unwrap();
    peer.received("DELETE", 2).await;
    until("the streams are closed", || peer.listeners().is_empty()).await;
}

#[tokio::test]
async fn a_replaced_or_disconnected_connection_lets_its_calls_finish() {
    let (old, new) = (Peer::legacy(), Peer::legacy());
    let (client, release) = (Client::of(&old), hold(&old, "tools/call"));
    let running = [client.spawn_echo(), client.user("ann").spawn_echo()];
    old.received("tools/call", 2).await;
    let mut moved = client.clone();
    moved.upstream.server = Arc::new(Server::http("peer", new.url()));
    moved.echo().await.unwrap();
    client.connector.disconnect(&"project".into(), &"PEER".into(), None).await;
    new.received("DELETE", 1).await;
    assert!(old.requests("DELETE").is_empty());
    release.cancel();
    assert!(join_all(running).await.into_iter().all(|outcome| outcome.unwrap().is_ok()));
    old.received("DELETE", 2).await;
}

#[tokio::test]
async fn users_past_the_bound_on_streams_hold_one_only_while_a_call_runs() {
    let peer = Peer::legacy();
    let client = Client::of(&peer);
    for user in 0..270 {
        client.user(&user.to_string()).list().await.unwrap();
    }
    // The project's own connection always gets one.
    client.list().await.unwrap();
    assert_eq!(peer.received("GET", 257).await.len(), 257);

    let release = hold(&peer, "tools/call");
    let running = client.user("269").spawn_echo();
    let (streams, calls) = (peer.received("GET", 258).await, peer.received("tools/call", 1).await);
    assert_eq!(streams[257].header("mcp-session-id"), calls[0].header("mcp-session-id"));
    peer.listeners()[257].send(json!({"jsonrpc": "2.0", "id": "heard", "method": "ping"})).await;
    assert_eq!(peer.received("reply", 1).await[0].body["result"], json!({}));
    release.cancel();
    running.await.unwrap().unwrap();
    until("its stream is closed", || peer.listeners().len() == 257).await;
}

#[tokio::test]
async fn shutdown_answers_calls_in_flight_and_refuses_later_ones() {
    let peer = Peer::legacy();
    peer.on("tools/call", |_| pending::<()>()).on("DELETE", |_| ready(()));
    let client = Client::of(&peer);
    let running = client.spawn_echo();
    peer.received("tools/call", 1).await;
    client.connector.shutdown().await;
    assert_eq!(running.await.unwrap().unwrap_err().kind, UpstreamErrorKind::Interrupted);
    assert_mentions(&client.echo().await.unwrap_err().message, "shutting down");
    peer.received("DELETE", 1).await;
}
