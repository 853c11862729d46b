//! The sockets under HTTP connections, and what every request on them carries.

use std::time::Duration;

use navigator_core::{Server, Transport};

use super::Client;
use crate::support::peer::Peer;

#[tokio::test]
async fn users_share_a_socket_and_one_that_the_server_has_closed_fails_no_call() {
    let peer = Peer::modern();
    let client = Client::of(&peer);
    for user in ["ada", "bob"] {
        client.user(user).echo().await.unwrap();
    }
    let opened = peer.sockets();
    for user in ["ada", "bob"].repeat(20) {
        client.user(user).echo().await.unwrap();
    }
    assert_eq!(peer.sockets(), opened);

    peer.restart();
    // The runtime hears of the close when it next waits.
    tokio::time::sleep(Duration::from_millis(50)).await;
    client.user("ada").echo().await.unwrap();
    assert_eq!(peer.requests("tools/call").len(), 2 + 40 + 1);
}

#[tokio::test]
async fn a_password_in_the_url_travels_as_a_header_unless_one_is_configured() {
    let peer = Peer::modern();
    let mut server = Server::http("peer", format!("http://ada:open%20sesame@{}/mcp?a=1#part", peer.address()));
    Client::new(server.clone()).echo().await.unwrap();
    let Transport::Http(http) = &mut server.transport else { unreachable!() };
    http.headers.insert("Authorization".into(), "Bearer own".into());
    Client::new(server).echo().await.unwrap();
    let calls = peer.requests("tools/call");
    let passwords: Vec<_> = calls.iter().map(|call| call.header("authorization").unwrap()).collect();
    assert_eq!(passwords, ["Basic YWRhOm9wZW4gc2VzYW1l", "Bearer own"]);
    assert_eq!((&*calls[0].target, calls[0].header("host").unwrap()), ("/mcp?a=1", &*peer.address().to_string()));
    assert!(calls[0].header("user-agent").unwrap().starts_with("navigator/"));
}
