//! Two real processes on one PostgreSQL database.

use std::future::ready;
use std::time::{Duration, SystemTime};

use futures::future::join_all;
use navigator_core::Secret;
use nix::sys::signal::{SIGKILL, SIGTERM};
use reqwest::Method;
use serde_json::{Value, json};

use super::{ADA, PERSONAL, set_token};
use crate::oauth::browser::Browser;
use crate::oauth::provider::{Provider, USER_HEADER};
use crate::support::gateway::{ADMIN_TOKEN, Gateway, NO_MODEL, eventually, navigator, server};
use crate::support::peer::Peer;
use crate::support::postgres::{Database, Server};
use crate::support::programs::succeed;

const KEYS: &str = "encryption_keys = [\"an-encryption-key-that-replicas-share\"]\n";

fn on(database: &Secret, config: &str) -> String {
    format!("database_url = \"{}\"\n{KEYS}{config}{}", database.expose(), navigator(""))
}

/// They start at the same moment, so they also race to create the tables.
async fn pair(database: &Secret, config: &str) -> (Gateway, Gateway) {
    let config = on(database, config);
    tokio::join!(Gateway::start(&config), Gateway::start(&config))
}

async fn works(gateway: &Gateway, user: &str) -> bool {
    gateway.agent(user).invoke("s/echo", json!({})).await["ok"] == true
}

async fn tool_calls(gateway: &Gateway) -> Option<(u64, u64)> {
    let response =
        gateway.request(Method::GET, "/api/projects/p/analytics").bearer_auth(ADMIN_TOKEN).send().await.ok()?;
    let totals: Value = response.json().await.ok()?;
    totals["tool_calls"].as_u64().zip(totals["sessions"].as_u64())
}

#[tokio::test]
#[ignore = "needs tests/run"]
async fn a_link_from_one_is_finished_on_the_other_and_its_token_is_refreshed_once() {
    let (database, provider) = (Database::create(), Provider::start().await);
    provider.script().first_lifetime = 1;
    let config = format!(
        "{NO_MODEL}sign_in = {{ method = \"header\", header = \"{USER_HEADER}\" }}\n\
         [projects.p.servers.notes]\nurl = \"{}/mcp\"\nauth = {{ level = \"user\", oauth = {{}} }}\n",
        provider.url
    );
    // Both have one public address, which leads to the second.
    let second = Gateway::start(&on(&database.url, &config)).await;
    let first = Gateway::start(&on(&database.url, &format!("public_url = \"{}\"\n{config}", second.url))).await;
    let link =
        first.agent(ADA).call("get_authentication_link", json!({})).await["structuredContent"]["authentication_link"]
            .take();
    let mut browser = Browser::new();
    browser.headers.insert(USER_HEADER, ADA.parse().unwrap());
    assert!(browser.connect(link.as_str().unwrap(), "notes").await.text().contains("notes is connected"));

    let expired = SystemTime::now() + Duration::from_secs(1);
    eventually("the token expires", async || (SystemTime::now() > expired).then_some(())).await;
    let agents = [first.agent(ADA), second.agent(ADA)];
    for report in join_all(agents.iter().cycle().take(40).map(|agent| agent.invoke("notes/whoami", json!({})))).await {
        assert_eq!(report["content"][0]["text"], ADA, "{report}");
    }
    assert_eq!(provider.script().refreshes(), 1);
}

#[tokio::test]
#[ignore = "needs tests/run"]
async fn a_revoked_key_or_credential_stops_working_on_both_within_two_seconds() {
    let (database, peer) = (Database::create(), Peer::modern());
    let (first, second) = pair(&database.url, &format!("{NO_MODEL}{}", server("s", &peer, PERSONAL))).await;
    assert!(
        !works(&second, ADA).await && set_token(&first, ADA, Some("adas-token")).await && works(&second, ADA).await
    );
    let key = succeed(&mut first.command(&["keys", "create"])).await;
    let opens = async |gateway: &Gateway| {
        gateway
            .agent(ADA)
            .header("x-api-key", key.trim())
            .prepare("tools/list", json!({}))
            .send()
            .await
            .unwrap()
            .status()
            == 200
    };
    assert!(opens(&first).await && opens(&second).await);

    let listed = succeed(&mut first.command(&["keys", "list"])).await;
    succeed(&mut first.command(&["keys", "revoke", listed.lines().nth(1).unwrap().split(' ').next().unwrap()])).await;
    assert!(works(&second, ADA).await && set_token(&first, ADA, None).await && !works(&first, ADA).await);
    // The promise is about requests that begin after this long, so a slow machine can't fail it.
    tokio::time::sleep(Duration::from_secs(2)).await;
    assert!(!works(&second, ADA).await && !opens(&first).await && !opens(&second).await);
}

#[tokio::test]
#[ignore = "needs tests/run"]
async fn what_one_learns_the_other_ranks_by() {
    let (database, peer) = (Database::create(), Peer::modern());
    let (first, second) = pair(&database.url, &server("s", &peer, "")).await;
    let intent = "I want to feed the goldfish";
    assert!(second.agent(ADA).suggest(intent).await.is_empty());
    first
        .agent(ADA)
        .call("invoke_tools", json!({"tool_calls": [{"server_name": "s", "tool_name": "echo", "intent": intent}]}))
        .await;
    assert_eq!(eventually("it has learned", async || second.agent(ADA).suggest(intent).await.pop()).await, "s/echo");
}

#[tokio::test]
#[ignore = "needs tests/run"]
async fn a_card_is_built_once_and_shown_by_both() {
    let (database, peers) = (Database::create(), [Peer::modern(), Peer::modern()]);
    for peer in &peers {
        peer.lists(json!([{"name": "list_teams", "annotations": {"readOnlyHint": true}}]));
        peer.on("tools/call", |request| {
            ready(request.result(json!({"structuredContent": {"teams": [{"name": "Platform"}]}})))
        });
    }
    let explored = |name, peer| server(name, peer, "extraction.enabled = true");
    let replicas =
        pair(&database.url, &format!("{NO_MODEL}{}{}", explored("a", &peers[0]), explored("b", &peers[1]))).await;
    for agent in [replicas.0.agent(ADA), replicas.1.agent(ADA)] {
        eventually("the map is listed", async || {
            agent.tool_names().await.contains(&"get_context_map".into()).then_some(())
        })
        .await;
        assert!(agent.call("get_context_map", json!({})).await.to_string().contains("Platform"));
    }
    assert_eq!(peers.map(|peer| peer.requests("tools/call").len()), [1, 1]);
}

#[tokio::test]
#[ignore = "needs tests/run"]
async fn both_outlast_a_database_crash_and_one_outlasts_the_other() {
    let (database, peer) = (Server::create(), Peer::modern());
    let (mut first, second) = pair(&database.url, &format!("{NO_MODEL}{}", server("s", &peer, PERSONAL))).await;
    assert!(set_token(&first, ADA, Some("adas-token")).await && works(&first, ADA).await && works(&second, ADA).await);
    eventually("one session spans both", async || (tool_calls(&first).await? == (2, 1)).then_some(())).await;

    database.crash();
    assert!(works(&first, ADA).await && works(&second, ADA).await);
    assert!(!set_token(&first, "bob", Some("bobs-token")).await);
    database.start();
    eventually("the buffered events arrive", async || (tool_calls(&second).await? == (4, 1)).then_some(())).await;

    eventually("writes work again", async || set_token(&first, "bob", Some("bobs-token")).await.then_some(())).await;
    first.stop(SIGKILL).await;
    assert!(works(&second, "bob").await);
}

#[tokio::test]
#[ignore = "needs tests/run"]
async fn a_sqlite_deployment_moves_to_postgresql() {
    let (database, peer) = (Database::create(), Peer::modern());
    let config = format!("{NO_MODEL}{}", server("s", &peer, PERSONAL));
    let mut old = Gateway::start(&format!("{KEYS}{config}{}", navigator(""))).await;
    assert!(set_token(&old, ADA, Some("adas-token")).await && works(&old, ADA).await);
    old.stop(SIGTERM).await;

    let mut new = Gateway::prepare(&on(&database.url, &config));
    let copy = ["data", "copy", "--to", &new.path("navigator.toml").display().to_string()].map(str::to_owned);
    assert!(succeed(old.command(&[]).args(&copy)).await.contains("credentials"));
    new.launch().await;
    assert_eq!(tool_calls(&new).await, Some((1, 1)));
    assert!(works(&new, ADA).await);
    assert!(super::refusal(old.command(&[]).args(&copy)).await.contains("empty"));
}
