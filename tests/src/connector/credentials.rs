//! Where credentials go, and where they never do.

use std::future::ready;
use std::sync::Arc;

use futures::future::join_all;
use http::StatusCode;
use navigator_core::ports::{UpstreamConnector, UpstreamErrorKind};
use navigator_core::{Auth, AuthField, Credential, OAuthGrant, Placement, Server, Transport};
use serde_json::json;

use super::{Client, assert_mentions, own_process};
use crate::support::peer::Peer;

fn with_fields(peer: &Peer, value: &str) -> Client {
    let fields = [(Placement::Header, "x-key"), (Placement::Query, "key"), (Placement::Path, "space")];
    let auth = fields.into_iter().fold(Auth::user(), |auth, (place, name)| auth.field(AuthField::new(place, name)));
    let server = Server::http("peer", format!("http://{}/v1/{{space}}/mcp?key=old&a=b%20c", peer.address())).auth(auth);
    let credential = Credential::new(server.audience());
    let credential = fields.into_iter().fold(credential, |credential, (_, name)| credential.with_field(name, value));
    holding(&Client::new(server).user("ann"), credential)
}

fn holding(client: &Client, credential: Credential) -> Client {
    let mut client = client.clone();
    client.upstream.credential = Some(Arc::new(credential));
    client
}

fn token(token: &str) -> Credential {
    Credential::new("").with_oauth(OAuthGrant::new(token))
}

#[tokio::test]
async fn a_value_stays_a_value_in_a_header_the_query_and_the_path() {
    let peer = Peer::legacy();
    with_fields(&peer, "a/b?c=d&e#f {space}%2e").echo().await.unwrap();
    let call = &peer.requests("tools/call")[0];
    let encoded = "a%2Fb%3Fc%3Dd%26e%23f%20%7Bspace%7D%252e";
    assert_eq!(call.target, format!("/v1/{encoded}/mcp?a=b%20c&key={encoded}"));
    assert_eq!(call.header("x-key"), Some("a/b?c=d&e#f {space}%2e"));
}

#[tokio::test]
async fn a_value_that_cannot_stay_one_is_never_sent() {
    let peer = Peer::legacy();
    for value in ["a\r\nx-admin: 1", "..", "../admin"] {
        assert_eq!(with_fields(&peer, value).echo().await.unwrap_err().kind, UpstreamErrorKind::Unauthorized);
    }
    assert_eq!(peer.sockets(), 0);
}

#[tokio::test]
async fn headers_are_only_the_protocols_the_configured_ones_and_the_user() {
    let peer = Peer::legacy();
    let mut server = Server::http("peer", peer.url()).auth(Auth::project().field(AuthField::bearer().value("t")));
    server.user_header = Some("X-User".into());
    if let Transport::Http(http) = &mut server.transport {
        http.headers.insert("X-Team".into(), "blue".into());
    }
    let client = Client::new(server);
    client.user("zoë@example.com").echo().await.unwrap();
    let call = &peer.requests("tools/call")[0];
    let mut names: Vec<_> = call.headers.keys().map(http::HeaderName::as_str).collect();
    names.sort_unstable();
    assert_eq!(
        names.join(" "),
        "accept authorization content-length content-type host mcp-protocol-version mcp-session-id user-agent x-team x-user"
    );
    assert_eq!((call.header("authorization"), call.header("x-user")), (Some("Bearer t"), Some("zoë@example.com")));
    for user in ["ann ", "ann\r\nx: y"] {
        assert_mentions(&client.user(user).echo().await.unwrap_err().message, "X-User");
    }
}

#[tokio::test]
async fn a_hundred_users_at_once_each_have_their_own_token_and_session() {
    let peer = Peer::legacy();
    peer.on("GET", |_| ready(StatusCode::METHOD_NOT_ALLOWED));
    let client = Client::of(&peer);
    let calls = (0..100).map(|n| {
        let user = holding(&client.user(&n.to_string()), token(&n.to_string()));
        async move { user.call("echo", json!({"n": n})).await.unwrap() }
    });
    join_all(calls).await;
    let mut sessions = std::collections::HashSet::new();
    for call in peer.requests("tools/call") {
        assert_eq!(call.header("authorization").unwrap(), format!("Bearer {}", call.params()["arguments"]["n"]));
        sessions.insert(call.header("mcp-session-id").unwrap().to_owned());
    }
    assert_eq!(sessions.len(), 100);
}

#[tokio::test]
async fn a_refreshed_token_keeps_the_session_and_a_new_credential_ends_it() {
    let (peer, first) = (Peer::legacy(), token("one"));
    let client = Client::of(&peer).user("ann");
    for credential in [first.clone(), first.with_oauth(OAuthGrant::new("two")), token("three")] {
        holding(&client, credential).echo().await.unwrap();
    }
    let calls = peer.requests("tools/call");
    let tokens: Vec<_> = calls.iter().filter_map(|call| call.header("authorization")).collect();
    assert_eq!(tokens, ["Bearer one", "Bearer two", "Bearer three"]);
    let sessions: Vec<_> = calls.iter().map(|call| call.header("mcp-session-id")).collect();
    assert!(sessions[0] == sessions[1] && sessions[1] != sessions[2]);
    let ended = &peer.received("DELETE", 1).await[0];
    assert_eq!((ended.header("mcp-session-id"), ended.header("authorization")), (sessions[0], Some("Bearer two")));
}

#[tokio::test]
async fn a_redirect_is_followed_only_within_the_origin() {
    let (peer, elsewhere) = (Peer::modern(), Peer::modern());
    let client = holding(&Client::of(&peer), token("secret"));
    peer.on("tools/call", |call| match call.target.as_str() {
        "/mcp/" => ready(Ok(call.result(call.echo()))),
        _ => ready(Err((StatusCode::TEMPORARY_REDIRECT, [("location", "/mcp/")]))),
    });
    client.echo().await.unwrap();
    assert_eq!(peer.requests("tools/call")[1].header("authorization"), Some("Bearer secret"));
    for location in [elsewhere.url(), peer.url()] {
        peer.on("tools/call", move |_| ready((StatusCode::TEMPORARY_REDIRECT, [("location", location.clone())])));
        assert_mentions(&client.echo().await.unwrap_err().message, "same origin");
    }
    assert_eq!(elsewhere.sockets(), 0);
}

/// It runs in a process of its own, which prints its errors and every thread's logs at every level.
#[tokio::test]
async fn no_secret_reaches_a_log_or_an_error() {
    const SECRET: &str = "hunter2-5f1c0b7e";
    const AS_CHILD: &str = "NAVIGATOR_TEST_LOG_EVERYTHING";
    if std::env::var_os(AS_CHILD).is_none() {
        let (program, arguments) = own_process("connector::credentials::no_secret_reaches_a_log_or_an_error");
        let output = tokio::process::Command::new(program).args(arguments).env(AS_CHILD, "1").output().await.unwrap();
        let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(output.status.success() && printed.contains("TRACE") && printed.contains("[redacted]"), "{printed}");
        assert!(!printed.contains(SECRET) && !printed.contains("/v1/"), "{printed}");
        return;
    }
    tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE).init();
    let peer = Peer::legacy();
    peer.on("initialize", |request| {
        ready(request.result(json!({"protocolVersion": "2025-11-25", "instructions": request.target})))
    });
    let in_url = Client::new(Server::http("peer", format!("http://{}/{SECRET}/mcp?key={SECRET}", peer.address())));
    for client in [with_fields(&peer, SECRET), in_url] {
        client.echo().await.unwrap();
        peer.on("tools/call", |call| ready((StatusCode::GONE, call.target.replace("/v1/", "Cannot POST "))));
        println!("{:?} {:?}", client.echo().await.unwrap_err(), client.connector);
        peer.on("tools/call", |_| std::future::pending::<()>());
        let sent = peer.requests("tools/call").len();
        let call = client.spawn_echo();
        peer.received("tools/call", sent + 1).await;
        peer.heal("tools/call");
        peer.restart();
        println!("{:?}", call.await.unwrap().unwrap_err());
        client.connector.shutdown().await;
    }
}
