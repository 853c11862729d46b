use std::sync::Arc;

use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use axum::{Json, Router};
use navigator_core::ports::{CompletionRequest, LanguageModel};
use navigator_core::{ErrorKind, contract};
use navigator_server::OpenAiChat;
use navigator_store::MemoryStore;
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use super::{engine, notes, project, shared};

const KEY: &str = "a-key-for-the-model";

/// An endpoint that wants [`KEY`], and answers with a status and a message.
async fn endpoint(answer: fn(&Value) -> (u16, Value)) -> (String, AbortOnDropHandle<std::io::Result<()>>) {
    let complete = async move |headers: HeaderMap, Json(request): Json<Value>| {
        let (status, content) = match headers.get("authorization") {
            Some(given) if *given == format!("Bearer {KEY}") => answer(&request),
            given => (401, format!("{given:?} is no key").into()),
        };
        (StatusCode::from_u16(status).unwrap(), Json(json!({"choices": [{"message": {"content": content}}]})))
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/v1/", listener.local_addr().unwrap());
    let router = Router::new().route("/v1/chat/completions", post(complete));
    (url, AbortOnDropHandle::new(tokio::spawn(axum::serve(listener, router).into_future())))
}

fn chat(url: &str) -> OpenAiChat {
    OpenAiChat::new(url, "small").api_key(KEY.into())
}

#[tokio::test]
async fn the_adapter_keeps_the_contract() {
    let (url, _server) = endpoint(|request| {
        let colours = &request["response_format"]["json_schema"]["schema"]["properties"]["colour"]["enum"];
        (
            200,
            if colours.is_null() {
                request["messages"][1]["content"].clone()
            } else {
                json!({"colour": colours[1]}).to_string().into()
            },
        )
    })
    .await;
    contract::language_model(&chat(&url)).await;
}

#[tokio::test]
async fn an_endpoint_that_refuses_the_options_is_asked_without_them() {
    let (url, _server) =
        endpoint(|request| (if request["max_tokens"].is_null() { 200 } else { 400 }, "Hello".into())).await;
    assert_eq!(chat(&url).complete(CompletionRequest::new("Greet", "me")).await.unwrap(), "Hello");
}

#[tokio::test]
async fn failures_name_their_cause_and_never_the_key() {
    let (url, _server) = endpoint(|request| match request["messages"][1]["content"].as_str() {
        Some("busy") => (429, Value::Null),
        Some("long") => (200, "x".repeat(2 << 20).into()),
        _ => (200, Value::Null),
    })
    .await;
    for (model, input, kind, cause) in [
        (chat(&url).api_key("a-wrong-key".into()), "", ErrorKind::Denied, "API key"),
        (chat(&format!("{url}nowhere")), "", ErrorKind::InvalidInput, "404"),
        (chat("no url"), "", ErrorKind::InvalidInput, "URL"),
        (chat(&url), "busy", ErrorKind::Unavailable, "429"),
        (chat(&url), "long", ErrorKind::Unavailable, "1 MiB"),
        (chat(&url), "", ErrorKind::Unavailable, "without any text"),
    ] {
        let error = model.complete(CompletionRequest::new("", input)).await.unwrap_err();
        let shown = format!("{error:?} {model:?}");
        assert!(error.kind() == kind && shown.contains(cause) && !shown.contains("-key"), "{shown}");
    }
}

#[tokio::test]
async fn the_engine_words_its_cards_with_the_model() {
    let wording = |_: &Value| {
        (
            200,
            json!({"title": "A diary", "summary": "It holds a diary. The diary belongs to everyone."})
                .to_string()
                .into(),
        )
    };
    let (url, _server) = endpoint(wording).await;
    let navigator = engine(&MemoryStore::new(), project([notes("wiki")])).language_model(Arc::new(chat(&url)));
    let card = navigator.build().await.unwrap().refresh_context_card(&shared("wiki")).await.unwrap();
    assert_eq!(card.title, "A diary");
    assert!(card.summary.starts_with("It holds a diary."));
}
