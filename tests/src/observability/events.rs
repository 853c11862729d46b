//! What is recorded, for how long, and what happens to it under load and when the store is down.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures::future::join_all;
use navigator_core::ports::EventSink as _;
use navigator_core::{Event, EventKind, Recording, Secret};
use navigator_store::{Keyring, MemoryStore, SqlStore};
use serde_json::{Value, json};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{ConnectOptions as _, Executor as _};

use super::{ADA, BOB, Operator, each};
use crate::engine::{builder, call, failure, invoke, user};
use crate::support::agent::tool_call;
use crate::support::gateway::{ADMIN_TOKEN, Gateway, NO_MODEL, eventually, navigator, server};
use crate::support::peer::Peer;

const MINUTE: Duration = Duration::from_secs(60);

fn recording(change: impl FnOnce(&mut Recording)) -> Recording {
    let mut recording = Recording::default();
    change(&mut recording);
    recording
}

async fn sqlite(file: &Path) -> Arc<SqlStore> {
    Arc::new(SqlStore::sqlite(file, Keyring::new(vec![Secret::generate()]).unwrap()).await.unwrap())
}

/// The events of the latest session.
async fn latest_trace(operator: &Operator) -> Value {
    let id = operator.get("/sessions").await["sessions"][0]["id"].take();
    operator.get(&format!("/sessions/{}", id.as_str().unwrap())).await["events"].take()
}

#[tokio::test(start_paused = true)]
async fn a_session_is_a_conversation_or_else_ends_after_thirty_idle_minutes() {
    let operator = Operator::new().await;
    let callers = [user(ADA), user(ADA).with_conversation("one"), user(BOB).with_conversation("one")];
    for idle in [29, 29, 31, 0] {
        for caller in &callers {
            invoke(&operator.navigator, caller, "tracker/list_issues", json!({})).await;
        }
        operator.navigator.flush().await;
        tokio::time::advance(MINUTE * idle).await;
    }
    let sessions = operator.get("/sessions").await["sessions"].take();
    assert_eq!(each(&sessions, "user"), json!([ADA, BOB, ADA, ADA]));
    assert_eq!(each(&sessions, "conversation"), json!([null, "one", "one", null]));
    assert_eq!(each(&sessions, "tool_calls"), json!([1, 4, 4, 3]));
}

#[tokio::test]
async fn payloads_are_masked_and_truncated() {
    let operator = Operator::new().await;
    operator.connect_chat(ADA).await;
    let parameters =
        json!({"to": "support", "password": "hunter2-hunter2", "note": "a-chat-token", "text": "long ".repeat(9000)});
    assert!(invoke(&operator.navigator, &user(ADA), "chat/send", parameters).await.ok);
    let trace = latest_trace(&operator).await;
    let call = trace.as_array().unwrap().iter().find(|event| event["kind"] == "tool_call").unwrap();
    for payload in ["parameters", "result"].map(|name| call[name].as_str().unwrap()) {
        assert!(payload.contains("support") && payload.len() < 4000, "{payload}");
        assert!(!payload.contains("hunter2") && !payload.contains("a-chat-token"), "{payload}");
    }
}

#[tokio::test]
async fn without_payloads_none_is_recorded_and_recovery_still_has_examples() {
    let operator = Operator::of(builder().background_work(false).recording(recording(|it| it.payloads = false))).await;
    invoke(&operator.navigator, &user(ADA), "tracker/create_issue", json!({"title": "Salary review"})).await;
    let error = failure(&operator.navigator, &user(ADA), "tracker/create_issue", json!({})).await;
    assert_eq!(error.examples[0].parameters, json!({"title": "Salary review"}));
    let trace = latest_trace(&operator).await.to_string();
    assert!(trace.contains("create_issue") && !trace.contains("Salary"), "{trace}");
}

#[tokio::test(start_paused = true)]
async fn events_past_their_retention_leave_every_count() {
    let store = Arc::new(MemoryStore::new());
    let operator = Operator::of(builder().storage(store.clone())).await;
    let aged = |name: &str, days: u32| {
        let mut event = Event::new(EventKind::ToolCall, user(name), SystemTime::now() - MINUTE * 60 * 24 * days);
        (event.server, event.tool, event.session) = (Some("crm".into()), Some("send".into()), name.to_owned());
        event
    };
    store.record(&[aged(ADA, 31), aged(BOB, 29)]).await.unwrap();
    tokio::time::sleep(MINUTE * 11).await;
    assert_eq!(operator.get("/analytics").await["tool_calls"], 1);
    assert_eq!(each(&operator.get("/users").await["users"], "user"), json!([BOB]));
}

#[tokio::test]
async fn while_the_store_is_down_calls_go_on_and_each_event_is_either_kept_or_shown_as_dropped() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("navigator.db");
    let engine = builder().storage(sqlite(&file).await).background_work(false);
    let operator = Operator::of(engine.recording(recording(|it| it.buffer = 50))).await;
    let (navigator, ada) = (&operator.navigator, user(ADA).with_conversation("one"));
    assert!(invoke(navigator, &ada, "tracker/list_issues", json!({})).await.ok);
    let mut events = 2;

    let mut lock = SqliteConnectOptions::new().filename(&file).busy_timeout(MINUTE).connect().await.unwrap();
    lock.execute("BEGIN IMMEDIATE").await.unwrap();
    eventually("events are dropped", async || {
        assert!(invoke(navigator, &ada, "tracker/list_issues", json!({})).await.ok);
        events += 2;
        assert!(navigator.status().events_buffered <= 100);
        (navigator.status().events_dropped > 0).then_some(())
    })
    .await;
    assert!(operator.page("overview").await.body().contains(" dropped</strong>"));

    lock.execute("ROLLBACK").await.unwrap();
    eventually("the buffer is written", async || navigator.flush().await.then_some(())).await;
    let status: Value = serde_json::from_str(operator.with_token("GET /api/status", "").await.body()).unwrap();
    let dropped = status["events_dropped"].as_u64().unwrap();
    assert_eq!(operator.get("/sessions").await["sessions"][0]["events"], events - dropped);
    assert!(operator.metrics().await.contains(&format!("navigator_events_dropped_total {dropped}\n")));
}

#[tokio::test]
async fn erasing_a_user_leaves_no_trace_in_the_database_and_spares_the_others() {
    let folder = tempfile::tempdir().unwrap();
    let store = sqlite(&folder.path().join("navigator.db")).await;
    let operator = Operator::of(builder().storage(store.clone()).background_work(false)).await;
    let navigator = &operator.navigator;
    for (name, word) in [(ADA, "zucchini"), (BOB, "rutabaga")] {
        let caller = user(name);
        operator.connect_chat(name).await;
        operator.ok("POST /keys", json!({"user": name})).await;
        navigator.suggest_tools(&caller, [format!("water {word}").as_str()], 3).await.unwrap();
        let calls = ["tracker/create_issue", "chat/send"]
            .map(|target| call(target, json!({"title": word})).intent(format!("report {word}")));
        navigator.invoke_tools(&caller, calls).await.unwrap();
        navigator
            .invoke_tools(&caller.with_conversation(word), [call(&format!("{word}/{word}"), json!({}))])
            .await
            .unwrap();
    }
    operator.ok("DELETE /users/Ada@example.com", Value::Null).await;
    assert_eq!(each(&operator.get("/users").await["users"], "user"), json!([BOB]));
    assert_eq!(operator.get("/analytics").await["tool_calls"], 3);

    navigator.shutdown().await;
    store.close().await;
    let files = std::fs::read_dir(folder.path()).unwrap().flat_map(|file| std::fs::read(file.unwrap().path()).unwrap());
    let bytes = String::from_utf8_lossy(&files.collect::<Vec<_>>()).into_owned();
    assert_eq!([ADA, "zucchini", BOB, "rutabaga"].map(|text| bytes.contains(text)), [false, false, true, true]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs tests/run"]
async fn after_100_000_calls_from_32_connections_and_a_sigterm_the_stored_counts_equal_the_clients() {
    let peer = Peer::legacy();
    let mut gateway =
        Gateway::start(&format!("{NO_MODEL}limits.calls_per_second = 0\n{}{}", server("s", &peer, ""), navigator("")))
            .await;
    let mut batch = vec![tool_call("s/echo", json!({})); 24];
    batch.push(tool_call("nowhere/echo", json!({})));
    let client = async |number: u32| {
        let (agent, mut outcomes) = (gateway.agent(&format!("user-{number}@example.com")), Vec::new());
        while outcomes.len() < 100_000 / 32 {
            let result = agent.call("invoke_tools", json!({"tool_calls": batch})).await;
            outcomes.extend(
                result["structuredContent"]["results"].as_array().unwrap().iter().map(|call| call["ok"] == true),
            );
        }
        outcomes
    };
    let outcomes = join_all((0..32).map(client)).await.concat();
    gateway.restart().await;

    let totals = gateway.request(http::Method::GET, "/api/projects/p/analytics").bearer_auth(ADMIN_TOKEN).send().await;
    let totals: Value = totals.unwrap().json().await.unwrap();
    let failed = outcomes.iter().filter(|ok| !**ok).count();
    assert_eq!((outcomes.len(), failed), (100_000, 4000));
    assert_eq!(["tool_calls", "errors", "sessions", "users"].map(|name| totals[name].clone()), [100_000, 4000, 32, 32]);
}
