//! Servers that ask the client for input in the middle of a call.

use std::future::{pending, ready};
use std::time::Duration;

use navigator_core::ports::{UpstreamCall, UpstreamErrorKind};
use serde_json::{Value, json};

use super::{Client, able_to, answering, assert_mentions, text};
use crate::support::peer::{Events, Peer, until};

fn question(id: &Value) -> Value {
    let params = json!({"message": "Sure?", "requestedSchema": {"type": "object", "x-new": 1}});
    json!({"jsonrpc": "2.0", "id": id, "method": "elicitation/create", "params": params})
}

/// A legacy peer whose calls each ask on their own stream, and return the reply.
fn asking() -> Peer {
    let peer = Peer::legacy();
    let record = peer.clone();
    peer.on("tools/call", move |call| {
        let record = record.clone();
        ready(Events::script(|events| async move {
            events.send(question(&call.body["id"])).await;
            let reply = || record.requests("reply").into_iter().find(|reply| reply.body["id"] == call.body["id"]);
            until("the client replies", || reply().is_some()).await;
            let reply = reply().unwrap().body;
            let result = json!({"structuredContent": reply["result"], "isError": reply["error"].is_object()});
            events.send(call.answer(result)).await;
        }))
    });
    peer
}

fn call_by(client: &Client, user: &str) -> UpstreamCall {
    let mut call = able_to(client.prepare("echo", json!({})), "elicitation");
    call.caller = call.caller.with_user(user);
    call
}

#[tokio::test]
async fn a_modern_servers_questions_and_state_make_the_round_trip() {
    let peer = Peer::modern();
    let requests = json!({"sure": {"method": "elicitation/create", "params": {"x-new": 1}}});
    let asked = json!({"resultType": "input_required", "inputRequests": requests, "requestState": "opaque"});
    peer.on("tools/call", move |call| ready(call.result(asked.clone())));
    let client = Client::of(&peer);
    let questions = client.questions(call_by(&client, "ann")).await;
    assert_eq!(json!(questions.requests), requests);
    peer.heal("tools/call");
    client.send(answering(call_by(&client, "ann"), &questions, json!({"action": "accept"}))).await.unwrap();
    client.echo().await.unwrap();
    let calls = peer.requests("tools/call");
    assert_eq!(calls[1].params()["inputResponses"], json!({"sure": {"action": "accept"}}));
    assert_eq!(calls[1].params()["requestState"], "opaque");
    let capabilities = |n: usize| &calls[n].params()["_meta"]["io.modelcontextprotocol/clientCapabilities"];
    assert_eq!((capabilities(0), capabilities(2)), (&json!({"elicitation": {}}), &json!({})));
}

#[tokio::test]
async fn two_users_on_one_legacy_session_each_resume_their_own_running_call() {
    let peer = asking();
    let client = Client::of(&peer);
    let (ann, bob) = tokio::join!(client.questions(call_by(&client, "ann")), client.questions(call_by(&client, "bob")));
    assert_eq!(ann.requests.values().next().unwrap()["params"], question(&Value::Null)["params"]);
    for (user, questions) in [("bob", bob), ("ann", ann)] {
        let result = client.send(answering(call_by(&client, user), &questions, json!({"from": user}))).await.unwrap();
        assert_eq!(result.structured_content, Some(json!({"from": user})));
    }
    assert_eq!(peer.requests("tools/call").len(), 2);
}

#[tokio::test]
async fn a_state_works_once_and_only_for_its_caller_and_tool() {
    let peer = asking();
    let client = Client::of(&peer);
    let questions = client.questions(call_by(&client, "ann")).await;
    let own = answering(call_by(&client, "ann"), &questions, json!({}));
    let (mut other_tool, mut forged) = (own.clone(), own.clone());
    other_tool.tool = client.prepare("other", json!({})).tool;
    forged.context.answers.as_mut().unwrap().state = Some("made up".into());
    for call in [answering(call_by(&client, "bob"), &questions, json!({})), other_tool, forged] {
        assert_mentions(&client.send(call).await.unwrap_err().message, "no call is waiting");
    }
    client.send(own.clone()).await.unwrap();
    assert_eq!(client.send(own).await.unwrap_err().kind, UpstreamErrorKind::Rejected(-32602));
    assert_eq!(peer.requests("tools/call").len(), 1);
}

#[tokio::test]
async fn a_question_that_is_never_answered_expires_and_cancels_its_call() {
    let peer = asking();
    let client = Client::of(&peer);
    let questions = client.questions(call_by(&client, "ann")).await;
    tokio::task::yield_now().await;
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(601)).await;
    tokio::time::resume();
    assert_mentions(&peer.received("reply", 1).await[0].body["error"].to_string(), "did not answer in time");
    peer.received("notifications/cancelled", 1).await;
    let late = client.send(answering(call_by(&client, "ann"), &questions, json!({}))).await;
    assert_mentions(&late.unwrap_err().message, "expired");
}

#[tokio::test]
async fn one_caller_cannot_take_every_place_for_waiting_calls() {
    let peer = Peer::legacy();
    peer.on("tools/call", |call| {
        ready(Events::script(|events| async move {
            events.send(question(&call.body["id"])).await;
            pending().await
        }))
    });
    let client = Client::of(&peer);
    for _ in 0..128 {
        client.questions(call_by(&client, "ann")).await;
    }
    assert_mentions(&client.send(call_by(&client, "ann")).await.unwrap_err().message, "at most 128 calls per caller");
    client.questions(call_by(&client, "bob")).await;
}

#[tokio::test]
async fn a_client_that_cannot_answer_gets_an_error_that_says_why() {
    let peer = asking();
    let client = Client::of(&peer);
    for call in [client.prepare("echo", json!({})), able_to(client.prepare("echo", json!({})), "sampling")] {
        let result = client.send(call).await.unwrap();
        assert!(result.is_error);
        assert_mentions(&text(&result), "`elicitation/create` request was not passed on: this client can't answer");
    }
}

#[tokio::test]
async fn a_question_outside_any_calls_stream_reaches_the_only_call_in_flight() {
    let peer = Peer::legacy();
    peer.on("tools/call", |_| pending::<()>());
    let client = Client::of(&peer);
    let ask = async {
        peer.received("tools/call", 1).await;
        peer.broadcast(question(&json!("q"))).await;
    };
    let (questions, ()) = tokio::join!(client.questions(call_by(&client, "ann")), ask);
    assert_eq!(questions.requests.len(), 1);
}

#[tokio::test]
async fn a_question_that_another_users_call_may_have_asked_reaches_nobody() {
    let peer = Peer::legacy();
    peer.on("tools/call", |_| pending::<()>());
    let client = Client::of(&peer);
    let [ann, bob] = ["ann", "bob"].map(|user| {
        let (client, call) = (client.clone(), call_by(&client, user));
        tokio::spawn(async move { client.send(call).await })
    });
    peer.received("tools/call", 2).await;
    peer.broadcast(question(&json!("both run"))).await;
    peer.received("reply", 1).await;
    // A server may go on with a call that was cancelled.
    ann.abort();
    peer.received("notifications/cancelled", 1).await;
    peer.broadcast(question(&json!("one was cancelled"))).await;
    for reply in peer.received("reply", 2).await {
        assert_mentions(&reply.body["error"].to_string(), "can't be tied to one client");
    }
    peer.restart();
    assert_mentions(&bob.await.unwrap().unwrap_err().message, "can't be tied to one client");
}
