//! The `navigator` binary, from outside.

mod backups;
mod client_files;
mod commands;
mod configuration;
mod door;
mod faults;
mod first_keys;
mod lifecycle;
mod manual;
mod operating;
mod replicas;
mod tls;

use reqwest::Method;
use serde_json::json;

use crate::support::gateway::{ADMIN_TOKEN, Gateway};
use crate::support::peer::until;

const ADA: &str = "ada@example.com";
/// The keys of a server for which each user supplies a bearer token.
const PERSONAL: &str =
    "auth.level = \"user\"\nauth.fields = [{ in = \"header\", name = \"Authorization\", prefix = \"Bearer \" }]";

/// Sets or revokes a user's token for server `s`, and says whether that was acknowledged.
async fn set_token(gateway: &Gateway, user: &str, token: Option<&str>) -> bool {
    let path = format!("/api/projects/p/servers/s/credentials/{user}");
    let request = match token {
        Some(token) => gateway.request(Method::PUT, &path).json(&json!({"Authorization": token})),
        None => gateway.request(Method::DELETE, &path),
    };
    request.bearer_auth(ADMIN_TOKEN).send().await.is_ok_and(|response| response.status().is_success())
}

/// Runs a command that must fail, and returns what it said.
async fn refusal(command: &mut tokio::process::Command) -> String {
    let output = command.kill_on_drop(true).output().await.unwrap();
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert_eq!(output.status.code(), Some(1), "{said}");
    said
}

/// Replaces the configuration, and waits until the gateway has taken or refused it.
async fn reload(gateway: &Gateway, config: &str) {
    let outcomes = || {
        let log = gateway.log();
        ["reloaded the configuration", "as it was", "as they were"].map(|outcome| log.matches(outcome).count())
    };
    let before = outcomes();
    gateway.configure(config);
    gateway.signal(nix::sys::signal::SIGHUP);
    until("the reload is over", || outcomes() != before).await;
}
