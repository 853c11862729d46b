//! Starting, reloading, stopping and crashing.

use std::sync::Arc;

use nix::sys::signal::{SIGHUP, SIGKILL, SIGTERM};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::{ADA, PERSONAL, set_token};
use crate::support::gateway::{ADMIN_TOKEN, Gateway, NO_MODEL, eventually, navigator, server};
use crate::support::peer::{Peer, until};
use crate::support::programs::repository;

/// A server whose calls each wait for a permit.
fn held() -> (Peer, Arc<Semaphore>) {
    let (peer, gate) = (Peer::legacy(), Arc::new(Semaphore::new(0)));
    let waiting = gate.clone();
    peer.on("tools/call", move |request| {
        let gate = waiting.clone();
        async move {
            gate.acquire().await.unwrap().forget();
            request.result(request.echo())
        }
    });
    (peer, gate)
}

/// The key in the snippet that the last start printed.
fn pasted_key(gateway: &Gateway) -> String {
    let log = gateway.log();
    let snippet = &log[log.rfind("{\n  \"mcpServers\"").unwrap()..];
    let snippet: Value = serde_json::Deserializer::from_str(snippet).into_iter().next().unwrap().unwrap();
    assert_eq!(snippet["mcpServers"]["navigator"]["url"], format!("{}/mcp", gateway.url));
    snippet["mcpServers"]["navigator"]["headers"]["x-api-key"].as_str().unwrap().to_owned()
}

#[tokio::test]
async fn the_first_start_shows_its_secrets_and_no_later_one_does() {
    let mut gateway = Gateway::prepare("");
    let config = format!("listen = \"127.0.0.1:0\"\ndata_dir = \"data\"\n{NO_MODEL}[projects.p.navigators.main]");
    std::fs::write(gateway.path("navigator.toml"), config).unwrap();
    gateway.launch().await;
    let (key, token) = (pasted_key(&gateway), std::fs::read_to_string(gateway.path("data/admin-token")).unwrap());
    let first_log = gateway.log();
    assert!(first_log.contains(token.trim()));

    gateway.restart().await;
    let later = gateway.log().split_off(first_log.len());
    assert!(
        !later.contains(&key) && !later.contains(token.trim()) && later.contains("navigator keys create"),
        "{later}"
    );
    assert_eq!(gateway.agent(ADA).header("x-api-key", &key).tool_names().await.len(), 3);
    for file in std::fs::read_dir(gateway.path("data")).unwrap().flatten() {
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&file.metadata().unwrap()) & 0o077, 0, "{file:?}");
        assert!(!String::from_utf8_lossy(&std::fs::read(file.path()).unwrap()).contains(&key));
    }
}

#[tokio::test]
#[ignore = "needs tests/run"]
async fn the_readmes_sample_serves_two_real_servers() {
    let sample = repository("navigator-examples/configs/quickstart.toml");
    let mut gateway = Gateway::prepare("")
        .env("NAVIGATOR_CONFIG", sample.to_str().unwrap())
        .env("NAVIGATOR_DATA_DIR", "data")
        .env("NAVIGATOR_LISTEN", "127.0.0.1:0");
    gateway.launch().await;
    let agent = gateway.agent(ADA).header("x-api-key", &pasted_key(&gateway));
    let read = agent.invoke("files/read_text_file", json!({"path": "tools.md"})).await;
    assert!(read.to_string().contains("suggest_tools"), "{read}");
    assert_eq!(agent.invoke("memory/read_graph", json!({})).await["ok"], true);
}

#[tokio::test]
async fn without_its_model_it_serves_by_words_and_says_so() {
    let peer = Peer::modern();
    let gateway =
        Gateway::start(&format!("embedding.folder = \"absent\"\n{}{}", server("s", &peer, ""), navigator(""))).await;
    let ready: Value = gateway.request(Method::GET, "/readyz").send().await.unwrap().json().await.unwrap();
    assert_eq!(ready["degraded"], true);
    let found =
        gateway.agent(ADA).call("suggest_tools", json!({"tool_intents": [{"intent": "echo my arguments"}]})).await;
    let found = &found["structuredContent"]["results"][0];
    assert!(
        found["tools"][0]["tool_name"] == "echo" && found["note"].as_str().unwrap().contains("words alone"),
        "{found}"
    );
    assert!(gateway.log().contains("absent"));
}

#[tokio::test]
async fn a_reload_drops_no_call_and_a_bad_file_changes_nothing() {
    let ((old, gate), new) = (held(), Peer::legacy());
    let config =
        |name, peer| format!("{NO_MODEL}{}{}{}", server(name, peer, ""), server("kept", &new, ""), navigator(""));
    let gateway = Gateway::start(&config("old", &old)).await;
    let agent = gateway.agent(ADA);
    let reload = async {
        old.received("tools/call", 1).await;
        gateway.configure(&config("new", &new));
        gateway.signal(SIGHUP);
        eventually("the new server is served", async || {
            (agent.invoke("new/echo", json!({})).await["ok"] == true).then_some(())
        })
        .await;
        gate.add_permits(1);
    };
    assert_eq!(tokio::join!(agent.invoke("old/echo", json!({})), reload).0["ok"], true);
    assert_eq!(agent.invoke("old/echo", json!({})).await["error"]["kind"], "not_found");
    assert_eq!(new.requests("initialize").len(), 2, "an unchanged server keeps its session");

    gateway.configure(&(config("new", &new) + "[projects.p.navigators.added]"));
    gateway.signal(SIGHUP);
    until("the new navigator's key is shown", || gateway.log().contains("for p/added; shown only this once")).await;

    gateway.configure("broken = [");
    gateway.signal(SIGHUP);
    until("the error is logged", || gateway.log().contains("stays as it was: navigator.toml:4")).await;
    assert_eq!(agent.invoke("new/echo", json!({})).await["ok"], true);
}

#[tokio::test]
async fn sigterm_lets_a_call_finish_and_takes_no_new_one() {
    let (peer, gate) = held();
    let mut gateway =
        Gateway::start(&format!("shutdown_grace = \"60s\"\n{NO_MODEL}{}{}", server("s", &peer, ""), navigator("")))
            .await;
    let agent = gateway.agent(ADA);
    let stop = async {
        peer.received("tools/call", 1).await;
        gateway.signal(SIGTERM);
        until("the port is closed", || std::net::TcpStream::connect(&gateway.url["http://".len()..]).is_err()).await;
        gate.add_permits(1);
    };
    assert_eq!(tokio::join!(agent.invoke("s/echo", json!({})), stop).0["ok"], true);
    assert!(gateway.stop(SIGTERM).await.success());
    assert_eq!(peer.requests("DELETE").len(), 1);
}

#[tokio::test]
async fn all_that_was_acknowledged_survives_kill_9() {
    let peer = Peer::modern();
    let mut gateway = Gateway::start(&format!("{NO_MODEL}{}{}", server("s", &peer, PERSONAL), navigator(""))).await;
    let acknowledged = parking_lot::Mutex::new(Vec::new());
    let write = async |writer: usize| {
        for number in 0.. {
            let user = format!("user-{writer}-{number}");
            let made = gateway
                .request(Method::POST, "/api/projects/p/keys")
                .bearer_auth(ADMIN_TOKEN)
                .json(&json!({"navigator": "main"}));
            let made = async { made.send().await?.error_for_status()?.json::<Value>().await };
            match (made.await, set_token(&gateway, &user, Some(&user)).await) {
                (Ok(made), true) => acknowledged.lock().push((user, made["key"].as_str().unwrap().to_owned())),
                _ => break,
            }
        }
    };
    let kill = async {
        until("writes are under way", || acknowledged.lock().len() >= 40).await;
        gateway.signal(SIGKILL);
    };
    tokio::join!(futures::future::join_all((0..4).map(write)), kill);
    gateway.stop(SIGKILL).await;

    gateway.launch().await;
    for (user, key) in acknowledged.into_inner() {
        assert_eq!(gateway.agent(&user).header("x-api-key", &key).invoke("s/echo", json!({})).await["ok"], true);
        assert_eq!(
            peer.requests("tools/call").pop().unwrap().header("authorization").unwrap(),
            format!("Bearer {user}")
        );
    }
}
