//! A server's changed tool list.

use http::Method;
use serde_json::json;

use super::SESSIONS;
use super::wire::{Session, Stream, notification};
use crate::support::gateway::{Gateway, NO_MODEL, eventually, navigator, server};
use crate::support::peer::Peer;

const CHANGED: &str = "notifications/tools/list_changed";

#[tokio::test]
async fn a_change_reaches_the_catalog_the_index_and_listening_clients_of_both_eras() {
    for peer in [Peer::legacy(), Peer::modern()] {
        let config = [NO_MODEL, SESSIONS, &server("peer", &peer, ""), &navigator("pinned = ['peer/*']")];
        let gateway = Gateway::start(&config.concat()).await;
        let session = Session::open(&gateway, "ada", json!({})).await;
        let mut legacy = Stream::open(session.as_user(&gateway, Method::GET, "ada")).await;
        let agent = gateway.agent("ada").modern(json!({}));
        let filter = json!({"notifications": {"toolsListChanged": true}});
        let mut modern = Stream::open(agent.prepare("subscriptions/listen", filter)).await;
        assert_eq!(modern.next().await.unwrap()["method"], "notifications/subscriptions/acknowledged");
        assert_eq!(agent.suggest("echo the arguments").await, ["peer/echo"]);

        peer.lists(json!([{"name": "translate_poem", "description": "Translates a poem", "inputSchema": {}}]));
        peer.broadcast(notification(CHANGED, json!({}))).await;
        for listener in [&mut legacy, &mut modern] {
            assert_eq!(listener.next().await.unwrap()["method"], CHANGED);
        }
        assert_eq!(session.agent.tool_names().await[3..], ["peer__translate_poem"]);
        let found = async || agent.suggest("translate a poem").await.pop();
        assert_eq!(eventually("the new tool is found", found).await, "peer/translate_poem");
        assert!(agent.suggest("echo the arguments").await.is_empty());
        assert_eq!(agent.invoke("peer/echo", json!({})).await["error"]["kind"], "not_found");
    }
}
