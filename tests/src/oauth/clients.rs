//! Who Navigator is to an authorization server.

use std::process::Stdio;
use std::sync::Arc;

use http::StatusCode;
use navigator_core::{OAuth, Server};
use navigator_store::MemoryStore;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

use super::deployment::{ALICE, BOB, Deployment, Options, browser};
use super::provider::{Parameters, Provider};
use crate::support::programs::{installed, repository};

fn configured(oauth: &mut OAuth) {
    oauth.client_id = Some("by:hand".into());
    oauth.client_secret = Some("s3cret +".into());
    oauth.allow_private_addresses = true;
}

#[tokio::test]
async fn a_configured_secret_goes_to_no_second_issuer_until_the_operator_names_it() {
    let (provider, other) = (Provider::start().await, Provider::start().await);
    let deployment = Deployment::start(provider.server(configured)).await;
    deployment.connect(ALICE).await;
    assert_eq!(provider.script().token_requests[0]["basic"], "by%3Ahand:s3cret%20%2B");
    let redirect_uri = provider.script().authorizations[0]["redirect_uri"].clone();
    assert_eq!(redirect_uri, format!("{}/connect/callback/acme/notes", deployment.url));

    provider.script().resource["authorization_servers"] = json!([other.url]);
    let page = browser(BOB).connect(&deployment.link(BOB).await, "notes").await;
    assert!(page.text().contains("belongs to another authorization server"));
    assert!(other.script().authorizations.is_empty());

    let mut moved = provider.server(configured);
    moved.auth.as_mut().unwrap().oauth.as_mut().unwrap().issuer = Some(other.url.clone());
    deployment.replace(moved);
    deployment.connect(BOB).await;
    assert_eq!(other.script().token_requests.len(), 1);

    // Alice's grant is from the old issuer, which gets the secret no more.
    provider.script().access_tokens.clear();
    deployment.refusal_link(ALICE).await;
    assert_eq!(provider.script().token_requests.len(), 1);
}

#[tokio::test]
async fn grants_outlive_a_wrong_and_then_a_rotated_client_secret() {
    let provider = Provider::start().await;
    let deployment = Deployment::start(provider.server(configured)).await;
    deployment.connect(ALICE).await;
    provider.script().access_tokens.clear();
    provider.script().token_fault = Some((StatusCode::UNAUTHORIZED, json!({"error": "invalid_client"})));
    deployment.whoami(ALICE).await.unwrap_err();

    provider.script().token_fault = None;
    let mut rotated = provider.server(configured);
    rotated.auth.as_mut().unwrap().oauth.as_mut().unwrap().client_secret = Some("new".into());
    deployment.replace(rotated);

    assert_eq!(deployment.whoami(ALICE).await.unwrap(), ALICE);
    assert_eq!(provider.script().token_requests.last().unwrap()["basic"], "by%3Ahand:new");
}

#[tokio::test]
async fn a_registration_that_the_provider_has_lost_is_made_again() {
    let provider = Provider::start().await;
    let deployment = Deployment::start(provider.server(|_| {})).await;
    deployment.connect(ALICE).await;
    provider.script().access_tokens.clear();
    provider.script().token_fault = Some((StatusCode::UNAUTHORIZED, json!({"error": "invalid_client"})));
    let link = deployment.refusal_link(ALICE).await;

    provider.script().token_fault = None;
    browser(ALICE).connect(&link, "notes").await;

    assert_eq!(provider.script().authorizations[1]["client_id"], "client-2");
    assert_eq!(deployment.whoami(ALICE).await.unwrap(), ALICE);
}

#[tokio::test]
async fn processes_on_different_ports_register_apart_and_refresh_each_others_grants() {
    let (provider, store) = (Provider::start().await, Arc::new(MemoryStore::new()));
    let start = || Deployment::with(provider.server(|_| {}), Options { store: store.clone(), ..Options::default() });
    let (one, other) = (start().await, start().await);
    one.connect(ALICE).await;
    other.connect(BOB).await;
    provider.script().access_tokens.clear();

    assert_eq!(other.whoami(ALICE).await.unwrap(), ALICE);

    let script = provider.script();
    assert_ne!(script.registrations[0]["redirect_uris"], script.registrations[1]["redirect_uris"]);
    assert!(
        script
            .token_requests
            .iter()
            .any(|sent| sent.contains_key("refresh_token") && sent["basic"].starts_with("client-1:"))
    );
}

#[tokio::test]
async fn under_https_the_pages_serve_a_client_metadata_document() {
    let provider = Provider::start().await;
    provider.script().metadata["client_id_metadata_document_supported"] = true.into();
    provider.script().metadata["registration_endpoint"] = Value::Null;
    // As behind a proxy that ends TLS. Nothing connects to this URL.
    let public_url = "https://localhost/tools";
    let options = Options { public_url: Some(public_url.into()), ..Options::default() };
    let deployment = Deployment::with(provider.server(|_| {}), options).await;
    let direct = |url: &str| url.replace(public_url, &deployment.url);
    let (link, mut alice) = (direct(&deployment.link(ALICE).await), browser(ALICE));

    let cookie = alice.get(&link).await.headers["set-cookie"].to_str().unwrap().to_owned();
    assert!(cookie.starts_with("__Host-") && cookie.contains("; Secure"), "{cookie}");
    let to_provider = alice.press(&link, "notes", "connect", &[]).await.redirect().unwrap();
    let asked: Parameters = to_provider.query_pairs().into_owned().collect();
    let document: Value = serde_json::from_str(&browser(BOB).get(direct(&asked["client_id"])).await.html).unwrap();
    assert_eq!(document["client_id"], asked["client_id"]);
    assert_eq!(document["redirect_uris"], json!([asked["redirect_uri"]]));

    let callback = alice.get(to_provider).await.redirect().unwrap();
    alice.get(direct(callback.as_str())).await;
    assert_eq!(deployment.whoami(ALICE).await.unwrap(), ALICE);
}

#[tokio::test]
#[ignore = "needs tests/run"]
async fn the_python_sdks_authorization_server_registers_authorizes_and_refreshes() {
    let mut python = tokio::process::Command::new(installed("venv/bin/python"));
    python.arg(repository("tests/python/oauth_server.py"));
    let mut server = python.stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let url = BufReader::new(server.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap();
    let deployment = Deployment::start(Server::http("notes", url)).await;

    browser(ALICE).connect(&deployment.refusal_link(ALICE).await, "notes").await;

    for origin in ["from a code", "from a refresh", "from a refresh"] {
        assert_eq!(deployment.whoami(ALICE).await.unwrap(), origin);
    }
}
