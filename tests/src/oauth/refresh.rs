//! What happens when an access token ends.

use std::time::{Duration, SystemTime};

use futures::future::join_all;
use http::StatusCode;
use serde_json::json;

use super::deployment::{ALICE, Deployment, browser};
use super::provider::Provider;

async fn connected() -> (Provider, Deployment) {
    let provider = Provider::start().await;
    let deployment = Deployment::start(provider.server(|_| {})).await;
    deployment.connect(ALICE).await;
    deployment.whoami(ALICE).await.unwrap();
    (provider, deployment)
}

#[tokio::test]
async fn fifty_calls_on_an_expired_token_make_one_refresh() {
    let provider = Provider::start().await;
    provider.script().first_lifetime = 1;
    let deployment = Deployment::start(provider.server(|_| {})).await;
    deployment.connect(ALICE).await;
    // Expiry goes by the wall clock. The server would still take the token, so no 401 prompts this refresh.
    let expired = SystemTime::now() + Duration::from_secs(1);
    while SystemTime::now() <= expired {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }

    for answer in join_all((0..50).map(|_| deployment.whoami(ALICE))).await {
        assert_eq!(answer.unwrap(), ALICE);
    }

    let script = provider.script();
    assert_eq!(script.refreshes(), 1);
    assert_eq!(script.token_requests[1]["resource"], format!("{}/mcp", provider.url));
}

#[tokio::test]
async fn fifty_calls_that_are_refused_make_one_refresh() {
    let (provider, deployment) = connected().await;
    provider.script().access_tokens.clear();

    for answer in join_all((0..50).map(|_| deployment.whoami(ALICE))).await {
        assert_eq!(answer.unwrap(), ALICE);
    }

    assert_eq!(provider.script().refreshes(), 1);
}

#[tokio::test]
async fn an_outage_of_the_token_endpoint_keeps_the_tokens() {
    for fault in [
        (StatusCode::BAD_GATEWAY, json!({"error": "invalid_grant"})),
        (StatusCode::TOO_MANY_REQUESTS, json!({"error": "rate_limited"})),
        (StatusCode::BAD_REQUEST, json!({"error": "temporarily_unavailable"})),
        (StatusCode::FORBIDDEN, json!("a firewall's page")),
        (StatusCode::OK, json!({"access_token": "two\r\nlines"})),
    ] {
        let (provider, deployment) = connected().await;
        provider.script().access_tokens.clear();
        provider.script().token_fault = Some(fault);
        let error = deployment.whoami(ALICE).await.unwrap_err();
        assert_eq!(error["kind"], "unavailable", "{error}");

        provider.script().token_fault = None;
        assert_eq!(deployment.whoami(ALICE).await.unwrap(), ALICE);
    }
}

#[tokio::test]
async fn a_dead_grant_becomes_an_authentication_error_with_a_link_that_works() {
    let (provider, deployment) = connected().await;
    provider.script().access_tokens.clear();
    provider.script().refresh_tokens.clear();

    let error = deployment.whoami(ALICE).await.unwrap_err();
    assert_eq!(error["kind"], "authentication");
    assert!(!provider.script().secrets.iter().any(|secret| error.to_string().contains(secret)));
    assert!(!deployment.is_connected(ALICE).await);

    browser(ALICE).connect(error["authentication_link"].as_str().unwrap(), "notes").await;
    assert_eq!(deployment.whoami(ALICE).await.unwrap(), ALICE);
}
