//! Errors that teach the next call.

use std::sync::Arc;

use navigator_core::{Caller, JsonObject, LocalTool, Navigator, Recording, ToolErrorKind};
use navigator_store::MemoryStore;
use serde_json::{Value, json};

use super::{Recorded, builder, echo, engine, failure, invoke, local, project, tracker, user};

async fn examples(navigator: &Navigator, caller: &Caller) -> Value {
    json!(failure(navigator, caller, "tracker/create_issue", json!({})).await.examples)
}

#[tokio::test]
async fn a_user_sees_their_newest_calls_and_others_see_shapes() {
    let navigator = engine([tracker()]).await;
    for title in ["First", "Second", "Third", "Fourth", "Fourth"] {
        let parameters = json!({"title": title, "labels": {"salary review": true}, "undeclared": 1});
        assert!(invoke(&navigator, &user("ada"), "tracker/create_issue", parameters).await.ok);
    }
    let own = examples(&navigator, &user("ada")).await;
    assert!(
        own.as_array()
            .unwrap()
            .iter()
            .map(|example| &example["parameters"]["title"])
            .eq(&["Fourth", "Third", "Second"])
    );
    assert!(own[0]["result"].as_str().unwrap().contains("Fourth"));
    for stranger in [user("bob"), Caller::new("p", "main")] {
        assert_eq!(examples(&navigator, &stranger).await, json!([{"parameters": {"title": "<string>", "labels": {}}}]));
    }
}

#[tokio::test]
async fn sharing_covers_only_servers_that_treat_everyone_alike() {
    for (per_user, title) in [(false, "Shared"), (true, "<string>")] {
        let mut project = project([tracker()]);
        (project.share_examples, project.servers[0].connection_per_user) = (true, per_user);
        let navigator = builder().project(project).build().await.unwrap();
        invoke(&navigator, &user("ada"), "tracker/create_issue", json!({"title": "Shared"})).await;
        assert_eq!(examples(&navigator, &user("bob")).await[0]["parameters"]["title"], title);
        assert_eq!(examples(&navigator, &Caller::new("p", "main")).await[0]["parameters"]["title"], "<string>");
    }
}

#[tokio::test]
async fn examples_outlast_a_restart_without_payloads_until_the_schema_outgrows_them() {
    let store = Arc::new(MemoryStore::new());
    let mut recording = Recording::default();
    recording.payloads = false;
    let start = async |server| {
        builder().storage(store.clone()).recording(recording.clone()).project(project([server])).build().await.unwrap()
    };
    let first = start(tracker()).await;
    for parameters in [json!({"title": "Old"}), json!({"title": "Ranked", "priority": 1})] {
        invoke(&first, &user("ada"), "tracker/create_issue", parameters).await;
    }
    first.shutdown().await;

    let stricter =
        start(local("tracker", [echo("create_issue", "", json!({"required": ["title", "priority"]}))])).await;
    let examples = examples(&stricter, &user("ada")).await;
    assert_eq!((&examples[0]["parameters"]["title"], &examples[1]), (&json!("Ranked"), &Value::Null));
}

#[tokio::test]
async fn a_tools_own_failure_keeps_its_words_and_shows_what_worked() {
    let lookup = LocalTool::new("find", "", async |input: JsonObject, _| match input["id"].as_str() {
        Some("ENG-1") => Ok("x".repeat(5000)),
        _ => Err("No such issue: ids look like ENG-1".into()),
    });
    let navigator = engine([local("tracker", [lookup])]).await;
    invoke(&navigator, &user("ada"), "tracker/find", json!({"id": "ENG-1"})).await;
    let error = failure(&navigator, &user("ada"), "tracker/find", json!({"id": "1"})).await;
    assert_eq!((error.kind, &*error.message), (ToolErrorKind::Execution, "No such issue: ids look like ENG-1"));
    assert_eq!(error.examples[0].parameters, json!({"id": "ENG-1"}));
    assert!(error.examples[0].result.as_ref().unwrap().len() < 600);
}

#[tokio::test]
async fn a_secret_among_the_parameters_reaches_the_tool_and_nothing_that_is_kept() {
    let events = Arc::new(Recorded::default());
    let greet =
        LocalTool::untyped(navigator_core::Tool::new("sign_in", "", json!({"required": ["password"]})), async |call| {
            Ok(navigator_core::ToolResult::text(format!(
                "Signed in with {}",
                call.arguments["password"].as_str().unwrap()
            )))
        });
    let navigator =
        builder().event_sink(events.clone()).project(project([local("site", [greet])])).build().await.unwrap();
    let call = super::call("site/sign_in", json!({"again": "correct-horse", "password": "correct-horse"}))
        .intent("sign in with correct-horse");
    assert_eq!(
        navigator.invoke_tools(&user("ada"), [call]).await.unwrap().results[0].text(),
        "Signed in with correct-horse"
    );

    let error = failure(&navigator, &user("ada"), "site/sign_in", json!({})).await;
    assert_eq!(
        json!(error.examples),
        json!([{"parameters": {"again": "[redacted]", "password": "[redacted]"}, "result": "Signed in with [redacted]"}])
    );
    assert!(navigator.flush().await);
    assert!(events.0.lock().len() == 4 && !format!("{:?}", events.0.lock()).contains("horse"));
}

#[tokio::test]
async fn a_key_among_the_parameters_does_not_hide_another_key_from_masking() {
    let key = |body: &str| format!("-----BEGIN PRIVATE KEY-----\n{body}\n-----END PRIVATE KEY-----");
    let events = Arc::new(Recorded::default());
    let rotate =
        LocalTool::new("rotate", "", move |_: JsonObject, _| async move { Ok(key("the-body-of-the-new-key")) });
    let navigator =
        builder().event_sink(events.clone()).project(project([local("keys", [rotate])])).build().await.unwrap();
    assert!(
        invoke(&navigator, &user("ada"), "keys/rotate", json!({"private_key": key("the-body-of-the-old-key")}))
            .await
            .ok
    );
    navigator.shutdown().await;
    assert!(events.0.lock().len() == 2 && !format!("{:?}", events.0.lock()).contains("the-body"));
}

#[tokio::test(start_paused = true)]
async fn an_unknown_name_gets_the_nearest_ones() {
    let navigator = engine([tracker(), local("chat", [echo("post_message", "", json!({}))])]).await;
    for (target, nearest) in [
        ("traker/x", "Tracker"),
        ("tracker/createIssue", "Tracker/create_issue"),
        ("tracker/post_message", "chat/post_message"),
    ] {
        assert_eq!(failure(&navigator, &user("ada"), target, json!({})).await.did_you_mean[0], nearest);
    }
}
