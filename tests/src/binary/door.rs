//! What the endpoint checks before it reads a request as MCP.

use serde_json::json;

use super::ADA;
use crate::support::agent::Agent;
use crate::support::gateway::{ADMIN_TOKEN, Gateway, KEY, NO_MODEL, eventually, navigator, server};
use crate::support::peer::Peer;

async fn status(agent: &Agent) -> u16 {
    agent.prepare("tools/list", json!({})).send().await.unwrap().status().as_u16()
}

#[tokio::test]
async fn a_request_needs_a_key_and_names_one_user() {
    let peer = Peer::modern();
    let gateway =
        Gateway::start(&format!("{NO_MODEL}{}{}", server("s", &peer, "user_header = \"x-user\""), navigator(""))).await;
    let bare = Agent::new(gateway.http.clone(), format!("{}/mcp", gateway.url));
    assert_eq!((status(&bare).await, status(&bare.clone().header("x-api-key", ADMIN_TOKEN)).await), (401, 401));

    let agent = bare
        .header("authorization", &format!("bearer {KEY}"))
        .header("x-user-email", "  Ada@Example.COM")
        .header("cookie", "a=b");
    assert_eq!(agent.invoke("s/echo", json!({})).await["ok"], true);
    let sent = peer.requests("tools/call").remove(0);
    assert_eq!(sent.header("x-user"), Some(ADA));
    assert!(["authorization", "x-api-key", "x-user-email", "cookie"].iter().all(|name| sent.header(name).is_none()));
    let twice = agent.prepare("tools/list", json!({})).header("x-user-email", "eve@example.com");
    assert_eq!(twice.send().await.unwrap().status(), 400);
}

#[tokio::test]
async fn wrong_keys_are_throttled_without_locking_out_the_right_one() {
    let gateway = Gateway::start(&format!("{NO_MODEL}{}", navigator(""))).await;
    let guesser = gateway.agent(ADA).header("x-api-key", "a-guess");
    for _ in 0..10 {
        assert_eq!(status(&guesser).await, 401);
    }
    assert_eq!((status(&guesser).await, status(&gateway.agent(ADA)).await), (429, 200));
}

#[tokio::test]
async fn only_known_hosts_and_origins_are_served() {
    let gateway =
        Gateway::start(&format!("allowed_hosts = [\"tools.example.com\"]\n{NO_MODEL}{}", navigator(""))).await;
    for (header, value, expected) in [
        ("host", "Tools.example.com:8443", 200),
        ("host", "localhost", 200),
        ("host", "rebound.example.com", 403),
        ("host", "127.0.0.1.example.com", 403),
        ("origin", "https://tools.example.com", 200),
        ("origin", "https://other.example.com", 403),
        ("origin", "null", 403),
    ] {
        assert_eq!(status(&gateway.agent(ADA).header(header, value)).await, expected, "{header}: {value}");
    }
    for (path, expected) in [("/connect/anything", 403), ("/healthz", 200)] {
        let response = gateway.request(reqwest::Method::GET, path).header("host", "rebound.example.com").send().await;
        assert_eq!(response.unwrap().status(), expected);
    }
}

#[tokio::test]
async fn oversized_and_malformed_bodies_are_refused_and_it_keeps_serving() {
    let gateway = Gateway::start(&format!("limits.max_request_bytes = 20000\n{NO_MODEL}{}", navigator(""))).await;
    let agent = gateway.agent(ADA);
    let large = agent.post().body(vec![b' '; 20_001]).send().await.unwrap();
    assert!(large.status() == 413 && large.text().await.unwrap().contains("max_request_bytes"));
    let deep = format!(
        r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{{"name":"x","arguments":{{"a":{}{}}}}}}}"#,
        "[".repeat(5000),
        "]".repeat(5000)
    );
    for body in [deep.into_bytes(), b"{".to_vec(), vec![0xff, 0xfe], b"null".to_vec(), Vec::new()] {
        assert!(agent.post().body(body).send().await.unwrap().status().is_client_error());
    }
    assert_eq!(status(&agent).await, 200);
}

#[tokio::test]
async fn connections_past_the_limit_are_told_so() {
    let gateway = Gateway::start(&format!("limits.max_client_connections = 3\n{NO_MODEL}{}", navigator(""))).await;
    let idle: Vec<_> = (0..3).map(|_| std::net::TcpStream::connect(&gateway.url["http://".len()..]).unwrap()).collect();
    let probe = async || reqwest::get(format!("{}/healthz", gateway.url)).await.ok()?.text().await.ok();
    eventually("it is refused", async || probe().await.filter(|body| body.contains("max_client_connections"))).await;
    drop(idle);
    eventually("there is room again", async || probe().await.filter(|body| body == "ok\n")).await;
}
