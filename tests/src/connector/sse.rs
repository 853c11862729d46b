//! Faults of the deprecated HTTP+SSE transport.

use std::future::ready;
use std::sync::Arc;

use http::StatusCode;
use navigator_core::ports::UpstreamErrorKind;
use navigator_core::{Auth, AuthField, Placement, Server};
use parking_lot::Mutex;
use serde_json::json;

use super::{Client, assert_mentions};
use crate::support::peer::{Events, Peer};

/// A peer that takes messages only at `endpoint`. It never answers the tool `hang`.
fn sse_peer(endpoint: String) -> Peer {
    let (peer, stream) = (Peer::legacy(), Arc::new(Mutex::new(None)));
    let opened = stream.clone();
    peer.on("GET", move |_| {
        let (events, response) = Events::open();
        *opened.lock() = Some(events.clone());
        let event = format!("event: endpoint\ndata: {endpoint}\n\n");
        async move { events.write(event).await.then_some(response).unwrap() }
    });
    for method in ["server/discover", "initialize", "tools/call"] {
        let stream = stream.clone();
        peer.on(method, move |request| {
            let events = stream.lock().clone().filter(|_| request.target.starts_with("/messages"));
            async move {
                let Some(events) = events else { return StatusCode::METHOD_NOT_ALLOWED };
                if request.params()["name"] != "hang" {
                    events.send(request.answer(json!({"protocolVersion": "2024-11-05"}))).await;
                }
                StatusCode::ACCEPTED
            }
        });
    }
    peer
}

#[tokio::test]
async fn a_query_credential_goes_to_the_named_endpoint_too() {
    let peer = sse_peer("/messages?session=1".into());
    let auth = Auth::project().field(AuthField::new(Placement::Query, "key").value("k"));
    Client::new(Server::http("peer", peer.url()).auth(auth)).echo().await.unwrap();
    assert_eq!(peer.requests("tools/call")[0].target, "/messages?session=1&key=k");
}

#[tokio::test]
async fn an_endpoint_on_another_origin_is_refused() {
    let elsewhere = Peer::legacy();
    let peer = sse_peer(elsewhere.url());
    assert_mentions(&Client::of(&peer).echo().await.unwrap_err().message, "another origin");
    assert_eq!(elsewhere.sockets(), 0);
}

#[tokio::test]
async fn a_broken_stream_fails_its_calls_and_the_next_call_opens_another() {
    let peer = sse_peer("messages".into());
    let client = Client::of(&peer);
    let crash = async {
        peer.received("tools/call", 1).await;
        peer.restart();
    };
    let (outcome, ()) = tokio::join!(client.call("hang", json!({})), crash);
    assert_eq!(outcome.unwrap_err().kind, UpstreamErrorKind::Interrupted);
    client.echo().await.unwrap();
    assert_eq!(peer.requests("GET").len(), 2);
}

#[tokio::test]
async fn a_url_that_speaks_neither_transport_reports_the_first_refusal() {
    let peer = Peer::legacy();
    peer.on("initialize", |_| ready(StatusCode::NOT_FOUND)).on("GET", |_| ready("<html>Welcome</html>"));
    assert_eq!(Client::of(&peer).list().await.unwrap_err().message, "the server answered HTTP 404 Not Found");
}
