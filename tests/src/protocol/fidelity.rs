//! What Navigator does not know, it passes on unchanged.

use serde_json::{Value, json};

use super::wire::{Pipe, Session, notification};
use super::{SESSIONS, in_front_of};
use crate::support::agent::{Agent, tool_call};
use crate::support::peer::{Events, Peer, Request};

fn data() -> Value {
    json!({"z": u64::MAX, "m": [i64::MIN, 9_007_199_254_740_993_u64, 0.1], "a": {"y": null, "b": "\u{0}😀"}})
}

fn definition(name: &str) -> Value {
    let schema = json!({"type": "object", "properties": {"z": {"maximum": u64::MAX}, "a": {}}, "x-custom": true});
    json!({"zeta": data(), "name": name, "inputSchema": schema, "annotations": {"futureHint": 1}, "_meta": data()})
}

fn result() -> Value {
    let blocks = json!([{"type": "hologram", "frames": data()}, {"text": "hi", "type": "text", "novel": data()}]);
    json!({"content": blocks, "structuredContent": data(), "isError": false, "zeta": data(), "_meta": {"k": data()}})
}

/// A server that reports progress where it is asked to.
fn unusual(peer: Peer) -> Peer {
    peer.lists(json!([definition("echo")])).on("tools/call", async |call: Request| {
        Events::script(async move |events| {
            if let Some(token) = call.params()["_meta"].get("progressToken") {
                events
                    .send(notification("notifications/progress", json!({"progressToken": token, "progress": 1})))
                    .await;
            }
            events.send(call.answer(result())).await;
        })
    });
    peer
}

/// Values are compared as text, since their equality ignores the order of keys.
async fn check(peer: &Peer, path: &str, mut ask: impl AsyncFnMut(&str, Value) -> Value) {
    let same = |got: &Value, sent: &Value| assert_eq!(got.to_string(), sent.to_string(), "{path}");
    same(ask("tools/list", json!({})).await["tools"].as_array().unwrap().last().unwrap(), &definition("peer__echo"));
    let arrived = || peer.requests("tools/call").pop().unwrap().params()["arguments"].clone();
    for meta in [json!({}), json!({"progressToken": "p"})] {
        let mut direct = ask("tools/call", json!({"name": "peer__echo", "arguments": data(), "_meta": meta})).await;
        direct.as_object_mut().unwrap().shift_remove("resultType");
        same(&direct, &result());
        same(&arrived(), &data());

        let batch = json!({"tool_calls": [tool_call("peer/echo", data())]});
        let batch = ask("tools/call", json!({"name": "invoke_tools", "arguments": batch, "_meta": meta})).await;
        let report = &batch["structuredContent"]["results"][0];
        same(&report["content"], &result()["content"]);
        same(&report["structured_content"], &data());
        same(&batch["content"][0]["text"], &json!(batch["structuredContent"].to_string()));
        same(&arrived(), &data());
    }
}

async fn check_agent(peer: &Peer, path: &str, agent: &Agent) {
    check(peer, path, async |method, params| agent.result(method, params).await).await;
}

#[tokio::test]
async fn unknown_blocks_and_fields_key_order_and_large_integers_survive_every_path() {
    for peer in [Peer::legacy(), Peer::modern()].map(unusual) {
        let gateway = in_front_of(&peer, "").await;
        check_agent(&peer, "legacy", &gateway.agent("ada")).await;
        check_agent(&peer, "modern", &gateway.agent("ada").modern(json!({}))).await;
        let unusual_accept = "text/event-stream;q=0.9, application/json";
        check_agent(&peer, "vetted by rmcp", &gateway.agent("ada").header("accept", unusual_accept)).await;

        let mut pipe = Pipe::open(gateway.command(&["stdio"])).await;
        check(&peer, "stdio", async |method, params| pipe.result(method, params).await).await;
        pipe.close().await;

        let gateway = in_front_of(&peer, SESSIONS).await;
        check_agent(&peer, "session", &Session::open(&gateway, "ada", json!({})).await.agent).await;
        check_agent(&peer, "modern beside sessions", &gateway.agent("ada").modern(json!({}))).await;
    }
}

#[tokio::test]
async fn a_servers_rejection_of_a_direct_call_is_relayed_as_such_without_secrets() {
    let peer = Peer::modern();
    peer.on("tools/call", async |call: Request| {
        axum::Json(json!({"jsonrpc": "2.0", "id": call.body["id"], "error": call.params()["arguments"]}))
    });
    let with_secret = "[projects.p.servers.peer.headers]\nx-token = 'a-secret-of-the-server'\n";
    let gateway = in_front_of(&peer, with_secret).await;
    let agent = gateway.agent("ada").modern(json!({}));
    let reject = async |error: &Value| {
        let response =
            agent.prepare("tools/call", json!({"name": "peer__echo", "arguments": error})).send().await.unwrap();
        (response.status().as_u16(), response.json::<Value>().await.unwrap())
    };

    let page = json!({"elicitations": [{"mode": "url", "url": format!("http://{}/pay", peer.address())}]});
    for (status, error) in [
        (200, json!({"code": 7, "message": "out of stock", "data": data()})),
        (200, json!({"code": -32042, "message": "open this", "data": page})),
        (400, json!({"code": -32021, "message": "sample", "data": {"requiredCapabilities": {"sampling": {}}}})),
    ] {
        assert_eq!(reject(&error).await, (status, json!({"jsonrpc": "2.0", "id": 1, "error": error})));
        assert_eq!(agent.invoke("peer/echo", error).await["error"]["kind"], "execution");
    }

    let (_, leaky) =
        reject(&json!({"code": 7, "message": "a-secret-of-the-server", "data": ["a-secret-of-the-server"]})).await;
    assert!(leaky["error"]["code"] == 7 && !leaky.to_string().contains("a-secret"), "{leaky}");
    let (_, of_one_hop) = reject(&json!({"code": -32601, "message": "no such method"})).await;
    assert_eq!(of_one_hop["result"]["isError"], true);
}
