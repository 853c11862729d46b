use async_trait::async_trait;
use serde_json::{Value, json};

use super::{chat, names};
use crate::ports::{CompletionRequest, LanguageModel};
use crate::{Error, Result};

/// Gives one answer when asked for calls and another when asked for wording. Null is a failure.
struct Scripted {
    calls: Value,
    wording: Value,
}

#[async_trait]
impl LanguageModel for Scripted {
    async fn complete(&self, request: CompletionRequest) -> Result<String> {
        let wants_calls = request.schema.is_some_and(|schema| schema["properties"]["calls"].is_object());
        match if wants_calls { &self.calls } else { &self.wording } {
            Value::Null => Err(Error::unavailable("away")),
            answer => Ok(format!("Sure!\n```json\n{answer}\n```")),
        }
    }
}

struct Silent;

#[async_trait]
impl LanguageModel for Silent {
    async fn complete(&self, _: CompletionRequest) -> Result<String> {
        std::future::pending().await
    }
}

#[tokio::test]
async fn only_the_harmless_choices_of_a_model_are_called() {
    let chat = chat()
        .answering("delete_channel", json!("gone"))
        .tool("search_messages", json!({"query": "string", "mark_read?": "boolean"}), |_| json!([{"text": "Found"}]))
        .tool("read_file", json!({"path": "string"}), |_| json!("text"))
        .with(|it| it.max_tool_calls = 2);
    let calls = json!({"calls": [
        {"tool": "delete_channel"},
        {"tool": "search_messages", "parameters": {"query": "x", "mark_read": true}},
        {"tool": "read_file", "parameters": {"path": "/etc/hosts"}},
        {"tool": "search_messages", "parameters": {"query": "refunds"}},
    ]});
    chat.explore(Some(&Scripted { calls, wording: Value::Null })).await.unwrap();
    let expected = [("search_messages".to_owned(), json!({"query": "refunds"})), ("list_channels".into(), json!({}))];
    assert_eq!(*chat.calls.lock(), expected);
}

#[tokio::test]
async fn what_a_model_makes_up_is_dropped() {
    let wording = json!({
        "title": "Payments chat",
        "summary": "The team discusses refunds and payouts. Zed Quill leads it. It holds 3 messages. Ask it about PAY-7. See #legal.",
        "entities": [{"kind": "topics", "names": ["refunds", "mergers"]}, {"kind": "bots", "names": ["Zed"]}],
    });
    let card = chat().explore(Some(&Scripted { calls: Value::Null, wording })).await.unwrap();
    assert_eq!(card.title, "Payments chat");
    assert_eq!(card.summary, "The team discusses refunds and payouts. Ask it about PAY-7.");
    assert_eq!(names(&card, "topics"), ["refunds"]);
    assert!(card.entities.iter().all(|(kind, _)| kind != "bots"));
}

#[tokio::test(start_paused = true)]
async fn the_plain_card_stands_when_the_model_fails_rambles_or_hangs() {
    let plain = serde_json::to_value(chat().card().await).unwrap();
    let failing = Scripted { calls: Value::Null, wording: Value::Null };
    let rambling =
        Scripted { calls: json!([1]), wording: json!({"title": "Hi", "summary": "It is nice. It has stuff."}) };
    for model in [&failing as &dyn LanguageModel, &rambling, &Silent] {
        assert_eq!(serde_json::to_value(chat().explore(Some(model)).await.unwrap()).unwrap(), plain);
    }
}
