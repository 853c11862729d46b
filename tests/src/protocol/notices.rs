//! Progress, log messages and cancellation.

use std::sync::Arc;

use http::Method;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::wire::{Session, Stream, notification};
use super::{DIRECT, SESSIONS, in_front_of, node_server};
use crate::support::agent::tool_call;
use crate::support::gateway::{Gateway, NO_MODEL, eventually, navigator};
use crate::support::peer::{Events, Peer, Request};

const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";

type OpenCalls = Arc<Mutex<Vec<(Request, Events)>>>;

/// Makes each call report that it is half done, and leaves it open.
fn halfway(peer: &Peer) -> OpenCalls {
    let calls = OpenCalls::default();
    let open = calls.clone();
    peer.on("tools/call", move |call: Request| {
        let (events, response) = Events::open();
        let report = json!({"progressToken": call.params()["_meta"]["progressToken"], "progress": 5, "total": 10});
        open.lock().push((call, events.clone()));
        async move {
            events.send(notification("notifications/progress", report)).await;
            response
        }
    });
    calls
}

/// A direct call and a batch of two, each with the progress that it is to report.
fn requests() -> [(Value, Vec<(f64, f64)>); 2] {
    let meta = json!({"progressToken": "mine"});
    let batch = json!({"tool_calls": vec![tool_call("peer/echo", json!({})); 2]});
    [
        (json!({"name": "peer__echo", "_meta": meta}), vec![(5.0, 10.0)]),
        (json!({"name": "invoke_tools", "arguments": batch, "_meta": meta}), vec![(0.5, 2.0), (1.0, 2.0)]),
    ]
}

async fn expect_progress(stream: &mut Stream, reports: Vec<(f64, f64)>) {
    for (progress, total) in reports {
        let report = stream.next().await.unwrap()["params"].take();
        assert_eq!(report["progressToken"], "mine");
        assert_eq!((report["progress"].as_f64(), report["total"].as_f64()), (Some(progress), Some(total)));
    }
}

/// Waits until each open call is cancelled in the way of the server's era.
async fn expect_cancellation(peer: &Peer, calls: &OpenCalls) {
    let calls = std::mem::take(&mut *calls.lock());
    for (call, events) in calls {
        let is_legacy = call.header("mcp-session-id").is_some();
        let names_call = |notice: &Request| notice.params()["requestId"] == call.body["id"];
        eventually("the call is cancelled", async || {
            let told = peer.requests("notifications/cancelled").iter().any(names_call);
            (told == is_legacy && !events.write(":\n\n").await).then_some(())
        })
        .await;
    }
}

#[tokio::test]
async fn progress_arrives_for_each_call_and_hanging_up_cancels_each() {
    for peer in [Peer::legacy(), Peer::modern()] {
        let (calls, gateway) = (halfway(&peer), in_front_of(&peer, "").await);
        for agent in [gateway.agent("ada"), gateway.agent("ada").modern(json!({}))] {
            for (params, reports) in requests() {
                expect_progress(&mut Stream::open(agent.prepare("tools/call", params)).await, reports).await;
                expect_cancellation(&peer, &calls).await;
            }
        }
    }
}

#[tokio::test]
async fn in_a_session_a_notice_cancels_each_call() {
    for peer in [Peer::legacy(), Peer::modern()] {
        let (calls, gateway) = (halfway(&peer), in_front_of(&peer, SESSIONS).await);
        for (params, reports) in requests() {
            let session = Session::open(&gateway, "ada", json!({})).await;
            let mut stream = Stream::open(session.agent.prepare("tools/call", params)).await;
            expect_progress(&mut stream, reports).await;
            session.send(notification("notifications/cancelled", json!({"requestId": 1}))).await;
            expect_cancellation(&peer, &calls).await;
        }
    }
}

#[tokio::test]
async fn in_a_session_a_call_outlives_its_stream_and_the_client_fetches_the_result() {
    let peer = Peer::modern();
    let (calls, gateway) = (halfway(&peer), in_front_of(&peer, SESSIONS).await);
    let session = Session::open(&gateway, "ada", json!({})).await;
    let [(params, reports), _] = requests();
    let mut stream = Stream::open(session.agent.prepare("tools/call", params)).await;
    expect_progress(&mut stream, reports).await;
    let resume = session.as_user(&gateway, Method::GET, "ada").header("last-event-id", &stream.last_event_id);
    drop(stream);

    let mut resumed = Stream::open(resume).await;
    let (call, events) = calls.lock().pop().unwrap();
    events.send(call.answer(json!({"content": [], "structuredContent": {"done": true}}))).await;
    let mut last = Value::Null;
    while let Some(message) = resumed.next().await {
        last = message;
    }
    assert_eq!(last["result"]["structuredContent"], json!({"done": true}));
}

fn logged(messages: &[Value]) -> Vec<&Value> {
    messages.iter().filter(|it| it["method"] == "notifications/message").map(|it| &it["params"]["data"]).collect()
}

#[tokio::test]
async fn log_messages_arrive_before_the_result_from_the_level_that_the_client_set() {
    for peer in [Peer::legacy(), Peer::modern()] {
        peer.on("tools/call", async |call: Request| {
            Events::script(async move |events| {
                for (level, data) in [("debug", "detail"), ("error", call.header("x-token").unwrap())] {
                    events.send(notification("notifications/message", json!({"level": level, "data": data}))).await;
                }
                events.send(call.answer(call.echo())).await;
            })
        });
        let field = "{ in = 'header', name = 'x-token', value = 'a-secret-of-the-server' }";
        let auth = format!("{SESSIONS}[projects.p.servers.peer.auth]\nlevel = 'project'\nfields = [{field}]\n");
        let gateway = in_front_of(&peer, &auth).await;
        let modern = gateway.agent("ada").modern(json!({}));
        let legacy = Session::open(&gateway, "ada", json!({})).await.agent;
        for agent in [&modern, &legacy] {
            assert_eq!(agent.messages("tools/call", json!({"name": "peer__echo"})).await.len(), 1);
        }
        legacy.result("logging/setLevel", json!({"level": "info"})).await;
        for (agent, meta) in [(&modern, json!({LOG_LEVEL: "info"})), (&legacy, json!({}))] {
            let messages = agent.messages("tools/call", json!({"name": "peer__echo", "_meta": meta})).await;
            assert!(logged(&messages).len() == 1 && messages[1]["result"].is_object(), "{messages:?}");
            assert!(!messages[0].to_string().contains("a-secret"), "{messages:?}");
        }
    }
}

#[tokio::test]
#[ignore = "needs tests/run"]
async fn log_messages_of_a_process_stop_once_they_could_be_about_someone_else() {
    for (extra, heard_by_second) in [("", 0), ("connection_per_user = true", 2)] {
        let server = node_server("shared", "pairing-server.js", extra);
        let gateway = Gateway::start(&[NO_MODEL, &server, &navigator(DIRECT)].concat()).await;
        for (user, heard) in [("ada", 2), ("bob", heard_by_second)] {
            let call = json!({"name": "shared__chatter", "_meta": {LOG_LEVEL: "debug"}});
            let messages = gateway.agent(user).modern(json!({})).messages("tools/call", call).await;
            assert_eq!((logged(&messages).len(), messages.len()), (heard, heard + 1), "{user}: {messages:?}");
        }
    }
}
