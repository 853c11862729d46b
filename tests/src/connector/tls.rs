//! HTTPS, against a loopback listener with a certificate made for the test.

use std::sync::Arc;

use navigator_core::Server;
use navigator_core::ports::UpstreamErrorKind;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::{ServerConfig, crypto};

use super::{Client, assert_mentions, own_process};
use crate::support::peer::Peer;

/// Puts TLS for the name `localhost` in front of a peer, and returns the port and the certificate.
pub(super) async fn secure(peer: &Peer) -> (u16, String) {
    let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let config = ServerConfig::builder_with_provider(Arc::new(crypto::aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![made.cert.der().clone()], made.signing_key.serialize_der().try_into().unwrap())
        .unwrap();
    let (acceptor, behind) = (TlsAcceptor::from(Arc::new(config)), peer.address());
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            let accepted = acceptor.accept(socket);
            tokio::spawn(async move {
                tokio::io::copy_bidirectional(&mut accepted.await?, &mut TcpStream::connect(behind).await?).await
            });
        }
    });
    (port, made.cert.pem())
}

fn client(host: &str, port: impl std::fmt::Display) -> Client {
    Client::new(Server::http("secure", format!("https://{host}:{port}/mcp")))
}

#[tokio::test]
async fn an_untrusted_certificate_is_refused() {
    let peer = Peer::modern();
    let error = client("localhost", secure(&peer).await.0).echo().await.unwrap_err();
    assert_eq!(error.kind, UpstreamErrorKind::Unreachable);
    assert_mentions(&error.message, "certificate");
    assert_eq!(peer.sockets(), 0);
}

/// Trust comes from the environment, so the client is this same test in a process of its own.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_trusted_certificate_works_for_its_own_name_only() {
    const PORT: &str = "NAVIGATOR_TEST_TLS_PORT";
    if let Ok(port) = std::env::var(PORT) {
        client("localhost", &port).echo().await.unwrap();
        assert_mentions(&client("127.0.0.1", &port).echo().await.unwrap_err().message, "not valid for name");
        return;
    }
    let (peer, trusted) = (Peer::modern(), tempfile::NamedTempFile::new().unwrap());
    let (port, certificate) = secure(&peer).await;
    std::fs::write(&trusted, certificate).unwrap();
    let (program, arguments) = own_process("connector::tls::a_trusted_certificate_works_for_its_own_name_only");
    let mut command = tokio::process::Command::new(program);
    let output = command.args(arguments).env(PORT, port.to_string()).env("SSL_CERT_FILE", trusted.path()).output();
    let output = output.await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(peer.requests("tools/call").len(), 1);
}
