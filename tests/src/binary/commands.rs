//! The commands beside `serve`.

use serde_json::json;

use super::{ADA, PERSONAL, refusal, set_token};
use crate::support::gateway::{Gateway, NO_MODEL, eventually, navigator, server};
use crate::support::peer::Peer;
use crate::support::programs::succeed;

#[tokio::test]
async fn keys_are_made_listed_and_revoked_beside_a_running_gateway() {
    let gateway = Gateway::start(&format!("{NO_MODEL}{}", navigator(""))).await;
    let key = succeed(&mut gateway.command(&[
        "keys",
        "create",
        "--user",
        "Ada@Example.com",
        "--expires-in",
        "1d",
        "--label",
        "laptop",
    ]))
    .await;
    let status = async |user| {
        gateway
            .agent(user)
            .header("x-api-key", key.trim())
            .prepare("tools/list", json!({}))
            .send()
            .await
            .unwrap()
            .status()
    };
    assert_eq!((status(ADA).await.as_u16(), status("bob@example.com").await.as_u16()), (200, 403));

    let listed = succeed(&mut gateway.command(&["keys", "list"])).await;
    let row = listed.lines().nth(1).unwrap();
    assert!(row.contains(ADA) && row.ends_with("laptop") && !listed.contains(key.trim()), "{listed}");
    let id = row.split_whitespace().next().unwrap();
    succeed(&mut gateway.command(&["keys", "revoke", id])).await;
    eventually("the key is refused", async || (status(ADA).await == 401).then_some(())).await;
    assert!(refusal(&mut gateway.command(&["keys", "revoke", id])).await.contains("no key with that id"));
    assert!(
        refusal(&mut gateway.command(&["keys", "create", "--navigator", "nope"])).await.contains("there are: p/main")
    );
}

#[tokio::test]
async fn suggest_and_eval_rank_with_the_real_model() {
    let tools = [("send_mail", "Send an email to someone"), ("get_forecast", "Get the weather forecast for a city")];
    let peer = Peer::modern();
    peer.lists(json!(tools.map(|(name, description)| json!({"name": name, "description": description}))));
    let gateway = Gateway::prepare(&server("s", &peer, ""));
    let printed = succeed(&mut gateway.command(&["suggest", "will it rain tomorrow"])).await;
    assert!(printed.lines().nth(1).unwrap().contains("s/get_forecast"), "{printed}");

    let tools = tools.map(|(name, description)| {
        json!({"server": "s", "name": name, "description": description, "inputSchema": {}}).to_string()
    });
    std::fs::write(gateway.path("tools.jsonl"), tools.join("\n")).unwrap();
    std::fs::write(
        gateway.path("queries.jsonl"),
        r#"{"intent": "will it rain tomorrow", "relevant": [{"server": "s", "name": "get_forecast"}]}"#,
    )
    .unwrap();
    let report = succeed(&mut gateway.command(&["eval", "."])).await;
    assert!(report.lines().any(|line| line.contains("hit@1") && line.contains("100")), "{report}");
}

#[tokio::test]
async fn keys_rotate_and_a_wrong_or_missing_one_destroys_nothing() {
    let peer = Peer::modern();
    let config = |keys: &str| format!("{keys}\n{NO_MODEL}{}{}", server("s", &peer, PERSONAL), navigator(""));
    let mut gateway = Gateway::start(&config("")).await;
    assert!(set_token(&gateway, ADA, Some("adas-own-token")).await);
    gateway.stop(nix::sys::signal::SIGTERM).await;
    let (old, new) = (std::fs::read_to_string(gateway.path("data/encryption-key")).unwrap(), "n".repeat(40));
    std::fs::remove_file(gateway.path("data/encryption-key")).unwrap();
    assert!(refusal(&mut gateway.command(&["serve"])).await.contains("needs its encryption key"));
    gateway.configure(&config(&format!("encryption_keys = [\"{new}\"]")));
    assert!(refusal(&mut gateway.command(&["serve"])).await.contains("key"));

    gateway.configure(&config(&format!("encryption_keys = [\"{new}\", \"{}\"]", old.trim())));
    succeed(&mut gateway.command(&["data", "rotate-keys"])).await;
    gateway.configure(&config(&format!("encryption_keys = [\"{new}\"]")));
    gateway.launch().await;
    assert_eq!(gateway.agent(ADA).invoke("s/echo", json!({})).await["ok"], true);
    assert_eq!(peer.requests("tools/call")[0].header("authorization"), Some("Bearer adas-own-token"));

    succeed(&mut gateway.command(&["data", "erase-user", ADA])).await;
    eventually("the user is gone", async || {
        (gateway.agent(ADA).invoke("s/echo", json!({})).await["ok"] == false).then_some(())
    })
    .await;
}

#[tokio::test]
async fn an_operators_link_opens_on_the_running_gateway() {
    let peer = Peer::modern();
    let shared = server("crm", &peer, &PERSONAL.replace("\"user\"", "\"project\""));
    let gateway = Gateway::start(&format!("{NO_MODEL}{}{shared}{}", server("s", &peer, PERSONAL), navigator(""))).await;
    for (arguments, shown) in [(["link", "--user", ADA], ADA), (["link", "--server", "crm"], "crm")] {
        let link: url::Url = succeed(&mut gateway.command(&arguments)).await.parse().unwrap();
        let page = gateway.request(reqwest::Method::GET, link.path()).send().await.unwrap();
        assert!(page.status() == 200 && page.text().await.unwrap().contains(shown));
    }
    assert!(refusal(&mut gateway.command(&["link", "--server", "s"])).await.contains("from each user"));
}

#[tokio::test]
async fn it_has_a_version_help_with_examples_and_completions() {
    let gateway = Gateway::prepare("");
    assert_eq!(
        succeed(&mut gateway.command(&["--version"])).await.trim(),
        concat!("navigator ", env!("CARGO_PKG_VERSION"))
    );
    assert!(succeed(&mut gateway.command(&["--help"])).await.contains("navigator serve --config"));
    assert!(succeed(&mut gateway.command(&["completions", "bash"])).await.contains("--expires-in"));
}

#[tokio::test]
async fn a_data_command_refuses_a_mistyped_folder() {
    let gateway = Gateway::prepare(&navigator(""));
    for folder in ["dta", "."] {
        let error = refusal(&mut gateway.command(&["data", "erase-user", ADA, "--data-dir", folder])).await;
        assert!(error.contains(&format!("no navigator.db in {folder}")), "{error}");
    }
    assert!(!gateway.path("dta").exists() && !gateway.path("navigator.db").exists());
}
