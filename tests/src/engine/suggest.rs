//! `suggest_tools` and `get_tool_schemas`, and what teaches the ranker.

use std::sync::Arc;

use navigator_core::ports::{History, HistoryFilter, LessonStore};
use navigator_core::{Auth, AuthField, Server, ToolIntent, ToolName};
use navigator_store::MemoryStore;
use serde_json::json;

use super::{call, echo, engine, local, over_json, suggested, tracker, user};
use crate::support::gateway::eventually;

#[tokio::test]
async fn each_intent_gets_its_tag_its_tools_and_a_note_where_one_helps() {
    let private = Server::http("Mail", "http://127.0.0.1:1/mcp").auth(Auth::user().field(AuthField::bearer()));
    let navigator = engine([tracker(), private]).await;
    let intents = json!([
        {"intent": "delete an issue for good", "tag": "remove", "server_names": ["tracker"]},
        {"intent": "bake bread"},
        {"intent": "list issues", "server_names": ["trakcer"]},
        {"intent": "x".repeat(4001)},
        {"tag": "broken"},
    ]);
    let output = over_json(&navigator, "suggest_tools", json!({"tool_intents": intents, "limit": "1"}))
        .await
        .structured_content
        .unwrap();

    let results = output["results"].as_array().unwrap();
    assert!(results.iter().map(|result| &result["tag"]).eq(&["remove", "1", "2", "3", "broken"]));
    let best = &results[0]["tools"][0];
    assert_eq!(
        (&best["tool_name"], &best["destructive"], &results[0]["tools"][1]),
        (&json!("delete_issue"), &json!(true), &json!(null))
    );
    for (result, words) in
        results[1..].iter().zip(["not connected yet: Mail", "Did you mean `Tracker`", "max_intent_length", "`intent`"])
    {
        assert!(result["tools"] == json!([]) && result["note"].as_str().unwrap().contains(words), "{result}");
    }
}

#[tokio::test]
async fn a_long_description_is_shortened_in_a_suggestion_and_whole_with_the_schema() {
    let description = format!("Export a report. {}", "Déjà vu. ".repeat(500));
    let schema = json!({"$defs": {"z": {"type": "string"}}, "properties": {"b": {"$ref": "#/$defs/z"}, "a": {"maximum": u64::MAX}}});
    let navigator = engine([local("reports", [echo("export", &description, schema.clone())])]).await;
    let found = navigator.suggest_tools(&user("ada"), [ToolIntent::new("export a report")], 5).await.unwrap();
    assert!(found.results[0].tools[0].description.len() < 450);

    let names = [ToolName::new("nowhere", "export"), ToolName::new("REPORTS", "export")];
    let schemas = navigator.get_tool_schemas(&user("ada"), names).await.unwrap().schemas;
    assert!(schemas[0].error.as_ref().unwrap().message.contains("The servers are: reports"));
    assert_eq!(
        (json!(schemas[1].input_schema).to_string(), schemas[1].description.as_ref()),
        (schema.to_string(), Some(&description))
    );
}

#[tokio::test]
async fn only_a_successful_call_teaches_and_a_reset_forgets_it() {
    let (lessons, history) = (Arc::new(MemoryStore::new()), Arc::new(MemoryStore::new()));
    let builder = navigator_server::builder().lesson_store(lessons.clone()).history(history.clone());
    let navigator = builder.project(super::project([tracker()])).build().await.unwrap();
    navigator.ready().await;
    let (failed, worked) = ("I want to water the tulips", "I want to feed the goldfish");
    assert!(suggested(&navigator, &user("ada"), worked).await.is_empty());
    let calls =
        [call("tracker/create_issue", json!({})).intent(failed), call("tracker/list_issues", json!({})).intent(worked)];
    navigator.invoke_tools(&user("ada"), calls).await.unwrap();

    let taught = eventually("the lesson is learned", async || {
        suggested(&navigator, &user("bob"), worked).await.into_iter().next()
    })
    .await;
    assert_eq!(taught, "Tracker/list_issues");
    assert!(!suggested(&navigator, &user("ada"), failed).await.contains(&"Tracker/create_issue".to_owned()));
    navigator.flush().await;
    assert_eq!(lessons.changes(&"p".into(), 0).await.unwrap().tools.len(), 1);
    assert_eq!(history.overview(&HistoryFilter::new("p")).await.unwrap().totals.tool_calls, 2);
    navigator.reset_learning(&"p".into()).await.unwrap();
    assert!(suggested(&navigator, &user("bob"), worked).await.is_empty());
}
