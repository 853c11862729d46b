//! Serving TLS, and changing the certificate while serving.

use nix::sys::signal::Signal;
use reqwest::{Certificate, Client};
use tokio::io::AsyncReadExt;

use super::{refusal, reload};
use crate::support::agent::Agent;
use crate::support::gateway::{ADMIN_TOKEN, Gateway, KEY, NO_MODEL, eventually, navigator};

const TLS: &str = "tls = { certificate = \"cert.pem\", key = \"key.pem\" }\nlimits.client_timeout = \"2s\"\n";

/// Writes a new certificate and its key as an editor on Windows would, and returns a client that trusts only it.
fn issue(gateway: &Gateway) -> Client {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    for (file, text) in [("cert.pem", made.cert.pem()), ("key.pem", made.signing_key.serialize_pem())] {
        std::fs::write(gateway.path(file), format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();
    }
    let trusted = Certificate::from_der(made.cert.der()).unwrap();
    Client::builder().no_proxy().pool_max_idle_per_host(0).tls_certs_only([trusted]).build().unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reload_takes_a_new_certificate_and_keeps_the_old_one_over_a_bad_file() {
    let mut gateway = Gateway::prepare(&format!("{NO_MODEL}{TLS}{}", navigator("")));
    assert!(refusal(&mut gateway.command(&["serve"])).await.contains("cert.pem"));
    let first = issue(&gateway);
    gateway.spawn().await;
    let url = gateway.url.replace("http:", "https:");
    let is_served = async |client: &Client| client.get(format!("{url}/healthz")).send().await.is_ok();
    assert!(gateway.log().contains(&format!("{url}/mcp")));
    let agent = Agent::new(first.clone(), format!("{url}/mcp")).header("x-api-key", KEY);
    assert!(agent.tool_names().await.contains(&"invoke_tools".to_owned()));
    assert!(gateway.http.get(format!("{}/healthz", gateway.url)).send().await.is_err());

    let mut silent = tokio::net::TcpStream::connect(url.trim_start_matches("https://")).await.unwrap();
    let second = issue(&gateway);
    gateway.signal(Signal::SIGHUP);
    eventually("the new certificate is served", async || is_served(&second).await.then_some(())).await;
    assert!(!is_served(&first).await);

    std::fs::write(gateway.path("key.pem"), rcgen::KeyPair::generate().unwrap().serialize_pem()).unwrap();
    gateway.signal(Signal::SIGHUP);
    eventually("the reload fails", async || gateway.log().contains("the certificate stays as it was").then_some(()))
        .await;
    assert!(is_served(&second).await);
    assert_eq!(silent.read(&mut [0; 16]).await.unwrap_or_default(), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reload_follows_a_moved_certificate_and_names_each_part_that_it_could_not_take() {
    let config = |folder: &str, key: &str| {
        let tls = format!("tls = {{ certificate = \"{folder}cert.pem\", key = \"{folder}key.pem\" }}");
        format!("encryption_keys = [\"{}\"]\n{NO_MODEL}{tls}\n{}", key.repeat(40), navigator(""))
    };
    let mut gateway = Gateway::prepare(&config("", "a"));
    issue(&gateway);
    gateway.spawn().await;
    let client = issue(&gateway);
    std::fs::create_dir(gateway.path("new")).unwrap();
    for file in ["cert.pem", "key.pem"] {
        std::fs::rename(gateway.path(file), gateway.path("new").join(file)).unwrap();
    }
    let failure = async || {
        let status = client.get(format!("{}/api/status", gateway.url.replace("http:", "https:")));
        let status: serde_json::Value = status.bearer_auth(ADMIN_TOKEN).send().await.unwrap().json().await.unwrap();
        status["failed_reload"]["message"].as_str().map(str::to_owned)
    };
    reload(&gateway, &config("new/", "a")).await;
    assert_eq!(failure().await, None);

    reload(&gateway, &config("gone/", "b")).await;
    let both = failure().await.unwrap();
    assert!(both.contains("certificate stays as it was") && both.contains("keys stay as they were"), "{both}");
}
