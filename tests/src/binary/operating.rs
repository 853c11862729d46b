//! What an operator sees when a reload fails, an encryption key is missing or a file can't grow.

use nix::sys::signal::SIGTERM;
use reqwest::Method;
use serde_json::{Value, json};

use super::{ADA, PERSONAL, refusal, reload, set_token};
use crate::support::gateway::{ADMIN_TOKEN, Gateway, NO_MODEL, eventually, navigator, server};
use crate::support::peer::{Peer, until};
use crate::support::programs::{built, succeed};

async fn read(gateway: &Gateway, path: &str) -> String {
    gateway.request(Method::GET, path).bearer_auth(ADMIN_TOKEN).send().await.unwrap().text().await.unwrap()
}

async fn status(gateway: &Gateway) -> Value {
    serde_json::from_str(&read(gateway, "/api/status").await).unwrap()
}

async fn console(gateway: &Gateway) -> String {
    let sign_in =
        gateway.request(Method::POST, "/console/overview").form(&[("action", "sign-in"), ("token", ADMIN_TOKEN)]);
    let signed_in = sign_in.send().await.unwrap();
    let cookie = signed_in.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap();
    gateway
        .request(Method::GET, "/console/servers")
        .header("cookie", cookie)
        .send()
        .await
        .unwrap()
        .text()
        .await
        .unwrap()
}

async fn is_ready(gateway: &Gateway) -> bool {
    gateway.request(Method::GET, "/readyz").send().await.unwrap().status().is_success()
}

#[tokio::test]
async fn a_failed_reload_shows_beside_the_version_until_one_succeeds() {
    let (good, version) = (format!("{NO_MODEL}{}", navigator("")), env!("CARGO_PKG_VERSION"));
    let gateway = Gateway::start(&good).await;
    reload(&gateway, "\"<b>\" = 1").await;
    let failed = status(&gateway).await;
    assert!(failed["failed_reload"]["message"].as_str().unwrap().contains("navigator.toml:4"), "{failed}");
    let (metrics, page) = (read(&gateway, "/metrics").await, console(&gateway).await);
    assert!(metrics.contains("navigator_reload_failed 1"), "{metrics}");
    assert!(metrics.contains(&format!("navigator_build_info{{version=\"{version}\"}} 1")), "{metrics}");
    assert!(page.contains("The last reload failed") && page.contains("&lt;b&gt;") && page.contains(version), "{page}");

    reload(&gateway, &format!("log_events = true\n{good}")).await;
    let partly = status(&gateway).await;
    assert_eq!((&partly["failed_reload"], &partly["restart_needed"]), (&Value::Null, &json!(true)));
    assert!(read(&gateway, "/metrics").await.contains("navigator_reload_failed 0"));
    reload(&gateway, &good).await;
    assert!(!console(&gateway).await.contains("class=\"banner"));
}

#[tokio::test]
async fn a_rotation_behind_the_gateways_back_shows_and_a_reload_mends_it() {
    let peer = Peer::modern();
    let config = |keys: &[&str]| {
        format!("encryption_keys = {keys:?}\n{NO_MODEL}{}{}", server("s", &peer, PERSONAL), navigator(""))
    };
    let (old, new, wrong) = (&*"o".repeat(40), &*"n".repeat(40), &*"w".repeat(40));
    let mut gateway = Gateway::start(&config(&[old])).await;
    assert!(set_token(&gateway, ADA, Some("adas-own-token")).await);
    gateway.configure(&config(&[new, old]));
    succeed(&mut gateway.command(&["data", "rotate-keys"])).await;

    eventually("it is no longer ready", async || (!is_ready(&gateway).await).then_some(())).await;
    assert_eq!(status(&gateway).await["encryption_key_missing"], true);
    assert!(read(&gateway, "/metrics").await.contains("navigator_encryption_key_missing 1"));
    assert!(console(&gateway).await.contains("An encryption key is missing"));

    reload(&gateway, &config(&[new])).await;
    eventually("it is ready again", async || is_ready(&gateway).await.then_some(())).await;
    assert_eq!(status(&gateway).await["restart_needed"], false);
    assert_eq!(gateway.agent(ADA).invoke("s/echo", json!({})).await["ok"], true);

    reload(&gateway, &config(&[wrong])).await;
    let refused = status(&gateway).await["failed_reload"].to_string();
    assert!(refused.contains("encryption keys stay as they were") && !refused.contains(wrong), "{refused}");
    assert!(set_token(&gateway, "bob", Some("bobs-own-token")).await);
    gateway.configure(&config(&[new]));
    gateway.restart().await;
    assert_eq!(gateway.agent("bob").invoke("s/echo", json!({})).await["ok"], true);
}

/// `navigator serve`, with files of at most this many blocks of 512 bytes.
fn limited(gateway: &Gateway, blocks: u32) -> tokio::process::Command {
    let mut shell = tokio::process::Command::new("sh");
    shell.args(["-c", &format!("ulimit -f {blocks}; exec \"$0\" serve")]).arg(built("navigator"));
    shell.current_dir(gateway.path("")).kill_on_drop(true);
    shell
}

#[tokio::test]
async fn a_file_size_limit_is_named_and_kills_nothing() {
    let peer = Peer::modern();
    let mut gateway = Gateway::prepare(&format!("{NO_MODEL}{}{}", server("s", &peer, PERSONAL), navigator("")));
    let said = refusal(&mut limited(&gateway, 8)).await;
    assert!(said.contains("can't be written") && said.contains("File too large"), "{said}");

    let log = std::fs::File::create(gateway.path("log")).unwrap();
    let mut process = limited(&gateway, 1024).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
    until("it listens", || gateway.log().contains("mcpServers")).await;
    gateway.url =
        format!("http://{}", gateway.log().split("Listening on").nth(1).unwrap().split_whitespace().next().unwrap());
    let mut stored = 0;
    while set_token(&gateway, &format!("user-{stored}"), Some(&"t".repeat(8000))).await {
        stored += 1;
        assert!(stored < 200, "the limit was never reached");
    }
    until("the limit is named", || gateway.log().contains("raise `ulimit -f`")).await;
    assert_eq!(gateway.agent("user-0").invoke("s/echo", json!({})).await["ok"], true);
    process.kill().await.unwrap();

    gateway.launch().await;
    assert_eq!(gateway.agent(&format!("user-{}", stored - 1)).invoke("s/echo", json!({})).await["ok"], true);
    assert!(gateway.stop(SIGTERM).await.success());
}

#[tokio::test]
async fn the_list_of_keys_says_when_each_was_last_used() {
    let gateway = Gateway::start(&format!("{NO_MODEL}{}", navigator(""))).await;
    let create = async |label| succeed(&mut gateway.command(&["keys", "create", "--label", label])).await;
    let (used, _) = (create("used").await, create("idle").await);
    let agent = gateway.agent(ADA).header("x-api-key", used.trim());
    let last_uses = async || {
        let keys: Value = serde_json::from_str(&read(&gateway, "/api/projects/p/keys").await).unwrap();
        [0, 1].map(|index| keys["keys"][index]["last_used_at"].as_str().map(str::to_owned))
    };
    agent.tool_names().await;
    let first = eventually("the use is recorded", async || last_uses().await[0].clone()).await;
    let listed = succeed(&mut gateway.command(&["keys", "list"])).await;
    let cells = |row| listed.lines().nth(row).unwrap().split_whitespace().skip(5).collect::<Vec<_>>().join(" ");
    assert_eq!([cells(1), cells(2)], [format!("{}Z used", &first[..19]), "never idle".to_owned()]);
}

#[tokio::test]
async fn the_sign_in_link_sets_a_cookie_for_tls_alone_where_the_public_url_has_it() {
    for (public_url, is_secure) in [("https://localhost:8443", true), ("http://localhost:8080", false)] {
        let mut files = Gateway::prepare(&format!("public_url = \"{public_url}\"\n{NO_MODEL}"));
        let config = navigator_server::config::Config::load(files.path("navigator.toml")).unwrap();
        let gateway = navigator_server::gateway::Gateway::builder(config).serve().await.unwrap();
        files.url = format!("http://{}", gateway.address().unwrap());
        let link = gateway.sign_in_link().await.unwrap();
        let entered = files.request(Method::GET, link.expose().strip_prefix(public_url).unwrap()).send().await.unwrap();
        gateway.shutdown().await;
        let cookie = entered.headers()["set-cookie"].to_str().unwrap();
        assert_eq!(cookie.split("; ").any(|attribute| attribute == "Secure"), is_secure);
    }
}
