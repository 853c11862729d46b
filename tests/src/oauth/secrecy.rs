//! No code, token, client secret or link reaches a log or a file in the clear.

use std::fs::File;
use std::path::Path;
use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tracing::{Dispatch, Level};

use super::deployment::{ALICE, Deployment, browser};
use super::provider::Provider;
use crate::support::agent::tool_call;
use crate::support::gateway::{Gateway, KEY, NO_MODEL, eventually, navigator};

/// Checks every file in a folder, for all that the provider issued and for these links.
fn assert_keeps_secrets(folder: &Path, provider: &Provider, links: &[&str]) {
    let script = provider.script();
    let verifiers = script.token_requests.iter().filter_map(|request| request.get("code_verifier"));
    let states = script.authorizations.iter().map(|request| &request["state"]);
    let mut secrets: Vec<_> = script.secrets.iter().chain(verifiers).chain(states).map(String::as_str).collect();
    secrets.extend(links.iter().filter_map(|link| link.rsplit('/').next()).chain([KEY]));
    for file in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_file()) {
        let content = String::from_utf8_lossy(&std::fs::read(&file).unwrap()).into_owned();
        for line in content.lines() {
            assert!(!secrets.iter().any(|secret| line.contains(secret)), "{} holds a secret: {line}", file.display());
        }
    }
}

/// An app's own logger may let every library speak. The runtime has one thread, so this logger hears every task.
#[tokio::test]
async fn the_library_logs_no_secret_at_trace_level() {
    let folder = tempfile::tempdir().unwrap();
    let log = File::create(folder.path().join("log")).unwrap();
    // With only one subscriber alive, tracing would let other tests' threads decide which events are wanted.
    let _second = Dispatch::new(tracing_subscriber::registry());
    let logger = tracing_subscriber::fmt().with_max_level(Level::TRACE).with_writer(log).finish();
    let _logging = tracing::subscriber::set_default(logger);
    let provider = Provider::start().await;
    let deployment = Deployment::start(provider.server(|_| {})).await;

    let link = deployment.refusal_link(ALICE).await;
    browser(ALICE).connect(&link, "notes").await;
    provider.script().access_tokens.clear();
    deployment.whoami(ALICE).await.unwrap();
    provider.script().access_tokens.clear();
    provider.script().refresh_tokens.clear();
    let second_link = deployment.refusal_link(ALICE).await;

    assert!(std::fs::read_to_string(folder.path().join("log")).unwrap().contains("invalid_grant"));
    assert_keeps_secrets(folder.path(), &provider, &[&link, &second_link]);
}

#[tokio::test]
async fn serve_and_stdio_share_a_grant_and_write_no_secret_at_trace_level() {
    let provider = Provider::start().await;
    let sign_in = r#"sign_in = { method = "header", header = "x-forwarded-email" }"#;
    let config = format!("{NO_MODEL}{sign_in}\n[projects.p.servers.notes]\nurl = '{}/mcp'\n", provider.url);
    let mut gateway = Gateway::prepare(&(config + &navigator(""))).env("RUST_LOG", "trace");
    gateway.spawn().await;
    let agent = gateway.agent(ALICE);
    let over_http = async || agent.invoke("notes/whoami", json!({})).await;

    let offer = agent.call("get_authentication_link", json!({})).await;
    let link = offer["structuredContent"]["authentication_link"].as_str().unwrap();
    browser(ALICE).connect(link, "notes").await;
    assert_eq!(over_http().await["content"][0]["text"], ALICE);

    let mut stdio = gateway.command(&["stdio", "--user", ALICE]);
    stdio.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(File::create(gateway.path("stdio-log")).unwrap());
    let mut stdio = stdio.kill_on_drop(true).spawn().unwrap();
    let (mut input, mut answers) = (stdio.stdin.take().unwrap(), BufReader::new(stdio.stdout.take().unwrap()).lines());
    let mut ask = async |method: &str, params: Value| {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        input.write_all(format!("{request}\n").as_bytes()).await.unwrap();
        loop {
            let answer: Value = serde_json::from_str(&answers.next_line().await.unwrap().unwrap()).unwrap();
            if answer["id"] == 1 {
                assert!(answer["error"].is_null(), "{answer}");
                break answer["result"]["structuredContent"]["results"][0].clone();
            }
        }
    };
    let client = json!({"name": "test", "version": "1"});
    ask("initialize", json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client})).await;
    let call = json!({"name": "invoke_tools", "arguments": {"tool_calls": [tool_call("notes/whoami", json!({}))]}});
    let mut over_stdio = async || ask("tools/call", call.clone()).await;

    provider.script().access_tokens.clear();
    assert_eq!(over_stdio().await["content"][0]["text"], ALICE);
    assert_eq!(over_http().await["content"][0]["text"], ALICE);
    assert_eq!(provider.script().refreshes(), 1);

    provider.script().access_tokens.clear();
    provider.script().refresh_tokens.clear();
    let second_link = over_stdio().await["error"]["authentication_link"].as_str().unwrap().to_owned();
    assert!(!second_link.starts_with(&format!("{}/", gateway.url)));
    browser(ALICE).connect(&second_link, "notes").await;
    assert_eq!(over_stdio().await["content"][0]["text"], ALICE);
    eventually("the gateway uses the new grant", async || (over_http().await["ok"] == true).then_some(())).await;

    assert!(std::fs::read_to_string(gateway.path("stdio-log")).unwrap().contains("invalid_grant"));
    std::fs::remove_file(gateway.path("navigator.toml")).unwrap();
    for folder in [".", "data"] {
        assert_keeps_secrets(&gateway.path(folder), &provider, &[link, &second_link]);
    }
}
