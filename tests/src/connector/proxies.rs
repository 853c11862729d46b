//! Servers behind an HTTP proxy. It is named by the environment, so each client is its test again in a process of its own.

use std::sync::Arc;

use navigator_core::Server;
use navigator_core::ports::UpstreamErrorKind;
use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use super::{Client, assert_mentions, own_process, tls};
use crate::support::peer::Peer;

const URL: &str = "NAVIGATOR_TEST_PROXIED_URL";
/// `ada:open-sesame`
const PROXY_PASSWORD: &str = "Basic YWRhOm9wZW4tc2VzYW1l";

fn client_of_this_process() -> Option<Client> {
    std::env::var(URL).ok().map(|url| Client::new(Server::http("behind", url)))
}

async fn run_alone(test: &str, environment: &[(&str, &str)]) {
    let test = format!("connector::proxies::{test}");
    let (program, arguments) = own_process(&test);
    let mut command = tokio::process::Command::new(program);
    for name in ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"] {
        command.env_remove(name).env_remove(name.to_lowercase());
    }
    let output = command.args(arguments).envs(environment.iter().copied()).output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[tokio::test]
async fn a_plain_request_goes_to_the_proxy_whole_unless_its_host_is_exempt() {
    if let Some(client) = client_of_this_process() {
        return drop(client.echo().await.unwrap());
    }
    let (proxy, server) = (Peer::modern(), Peer::modern());
    let (url, proxy_url) = (server.url(), format!("http://ada:open-sesame@{}", proxy.address()));
    let test = "a_plain_request_goes_to_the_proxy_whole_unless_its_host_is_exempt";
    run_alone(test, &[(URL, &url), ("HTTP_PROXY", &proxy_url)]).await;
    let call = &proxy.requests("tools/call")[0];
    assert_eq!((&call.target, call.header("proxy-authorization")), (&url, Some(PROXY_PASSWORD)));
    assert_eq!((call.header("host").unwrap(), server.sockets()), (&*server.address().to_string(), 0));

    run_alone(test, &[(URL, &url), ("HTTP_PROXY", &proxy_url), ("NO_PROXY", "127.0.0.1")]).await;
    let call = &server.requests("tools/call")[0];
    assert_eq!((&*call.target, call.header("proxy-authorization")), ("/mcp", None));
}

/// Opens tunnels to `port` for those who have the password. Returns its address, and the heads that it was sent.
async fn tunnels(port: u16) -> (String, Arc<Mutex<Vec<String>>>) {
    let (listener, heads) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::<Mutex<Vec<_>>>::default());
    let (address, seen) = (listener.local_addr().unwrap().to_string(), heads.clone());
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            let (mut socket, mut head) = (BufReader::new(socket), String::new());
            while socket.read_line(&mut head).await.unwrap() > "\r\n".len() {}
            let status = if head.contains(PROXY_PASSWORD) { "200 OK" } else { "407 Who are you" };
            seen.lock().push(head);
            socket.write_all(format!("HTTP/1.1 {status}\r\n\r\n").as_bytes()).await.unwrap();
            let mut behind = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut socket, &mut behind).await });
        }
    });
    (address, heads)
}

#[tokio::test]
async fn https_goes_through_a_tunnel_whose_password_the_server_never_sees() {
    if let Some(client) = client_of_this_process() {
        if std::env::var("HTTPS_PROXY").unwrap().contains("open-sesame") {
            return drop(client.echo().await.unwrap());
        }
        let error = client.echo().await.unwrap_err();
        assert_eq!(error.kind, UpstreamErrorKind::Unreachable);
        return assert_mentions(&error.message, "proxy authorization required");
    }
    let (server, trusted) = (Peer::modern(), tempfile::NamedTempFile::new().unwrap());
    let (port, certificate) = tls::secure(&server).await;
    std::fs::write(&trusted, certificate).unwrap();
    let ((proxy, heads), url) = (tunnels(port).await, format!("https://localhost:{port}/mcp"));
    for password in ["wrong", "open-sesame"] {
        let proxy = format!("http://ada:{password}@{proxy}");
        let environment = [(URL, &*url), ("HTTPS_PROXY", &proxy), ("SSL_CERT_FILE", trusted.path().to_str().unwrap())];
        run_alone("https_goes_through_a_tunnel_whose_password_the_server_never_sees", &environment).await;
    }
    assert!(heads.lock().iter().all(|head| head.starts_with(&format!("CONNECT localhost:{port} "))), "{heads:?}");
    let calls = server.requests("tools/call");
    assert_eq!((calls.len(), &*calls[0].target, calls[0].header("proxy-authorization")), (1, "/mcp", None));
}
