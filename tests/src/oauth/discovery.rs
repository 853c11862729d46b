//! Where discovery may lead, and which scopes are asked for.

use serde_json::{Value, json};

use super::deployment::{ALICE, Deployment, browser};
use super::provider::Provider;

/// What the page says after Connect.
async fn outcome(deployment: &Deployment) -> String {
    browser(ALICE).connect(&deployment.link(ALICE).await, "notes").await.text()
}

#[tokio::test]
async fn no_hop_of_discovery_reaches_a_private_address() {
    let internal = Provider::start().await;
    let by_name = internal.url.replace("127.0.0.1", "localhost").replace("http:", "https:");
    for target in [&internal.url, &by_name] {
        for hop in ["redirect", "issuer", "issuer redirect", "registration", "authorization", "token"] {
            let provider = Provider::start().await;
            match (hop, &mut *provider.script()) {
                ("redirect", script) => script.resource = json!(target),
                ("issuer", script) => script.resource["authorization_servers"] = json!([target]),
                ("issuer redirect", script) => script.metadata = json!(target),
                (endpoint, script) => script.metadata[format!("{endpoint}_endpoint")] = json!(target),
            }
            let said = outcome(&Deployment::start(provider.server(|_| {})).await).await;
            assert!(said.contains("allow_private_addresses"), "{hop}: {said}");
        }
    }
    assert_eq!(internal.script().requests, 0);
}

#[tokio::test]
async fn the_operator_can_allow_private_addresses_or_name_the_issuer() {
    let (provider, internal) = (Provider::start().await, Provider::start().await);
    provider.script().resource["authorization_servers"] = json!([internal.url]);
    let allowed = provider.server(|oauth| oauth.allow_private_addresses = true);
    let named = provider.server(|oauth| oauth.issuer = Some(internal.url.clone()));

    for server in [allowed, named] {
        assert!(outcome(&Deployment::start(server).await).await.contains("notes is connected"));
    }
    assert_eq!(internal.script().token_requests.len(), 2);
}

#[tokio::test]
async fn unsafe_metadata_is_refused_with_its_cause() {
    for (document, field, value, cause) in [
        ("metadata", "code_challenge_methods_supported", Value::Null, "PKCE"),
        ("metadata", "code_challenge_methods_supported", json!(["plain"]), "PKCE"),
        ("metadata", "issuer", json!("http://127.0.0.1/other"), "another issuer"),
        ("metadata", "authorization_endpoint", json!("javascript:alert(1)"), "not a web address"),
        ("metadata", "registration_endpoint", Value::Null, "client_id"),
        ("metadata", "padding", json!("x".repeat(300_000)), "more than 262144 bytes"),
        ("resource", "resource", json!("http://127.0.0.1/mcp"), "another resource"),
    ] {
        let provider = Provider::start().await;
        match (document, &mut *provider.script()) {
            ("resource", script) => script.resource[field] = value,
            (_, script) => script.metadata[field] = value,
        }
        let said = outcome(&Deployment::start(provider.server(|_| {})).await).await;
        assert!(said.contains(cause), "{field}: {said}");
        assert!(provider.script().authorizations.is_empty());
    }
}

#[tokio::test]
async fn endless_redirects_end() {
    let provider = Provider::start().await;
    provider.script().metadata = json!("/.well-known/oauth-authorization-server");
    assert!(outcome(&Deployment::start(provider.server(|_| {})).await).await.contains("redirects more than"));
}

#[tokio::test]
async fn endpoints_set_by_hand_need_no_metadata() {
    let provider = Provider::start().await;
    provider.script().metadata = Value::Null;
    provider.script().resource = Value::Null;
    let server = provider.server(|oauth| {
        oauth.client_id = Some("by-hand".into());
        oauth.authorization_url = Some(format!("{}/authorize?access_type=offline", provider.url));
        oauth.token_url = Some(format!("{}/token", provider.url));
    });
    let deployment = Deployment::start(server).await;

    deployment.connect(ALICE).await;

    assert_eq!(deployment.whoami(ALICE).await.unwrap(), ALICE);
    assert_eq!(provider.script().authorizations[0]["access_type"], "offline");
}

#[tokio::test]
async fn a_call_that_lacks_a_scope_leads_to_a_consent_for_old_and_new_scopes() {
    let provider = Provider::start().await;
    let deployment = Deployment::start(provider.server(|_| {})).await;
    deployment.connect(ALICE).await;
    deployment.whoami(ALICE).await.unwrap();
    provider.script().required_scope = Some("write");

    let (link, mut alice) = (deployment.refusal_link(ALICE).await, browser(ALICE));
    assert!(alice.get(&link).await.text().contains("Needs more access"));
    assert!(!alice.connect(&link, "notes").await.text().contains("Needs more access"));

    assert_eq!(deployment.whoami(ALICE).await.unwrap(), ALICE);
    assert_eq!(provider.script().authorizations[1]["scope"], "read write");
}

#[tokio::test]
async fn a_server_gets_no_scope_beyond_the_configured_ones() {
    let provider = Provider::start().await;
    provider.script().required_scope = Some("admin");
    let deployment = Deployment::start(provider.server(|oauth| oauth.scopes = vec!["notes".into()])).await;
    deployment.connect(ALICE).await;

    browser(ALICE).connect(&deployment.refusal_link(ALICE).await, "notes").await;

    assert_eq!(provider.script().authorizations[1]["scope"], "notes");
}
