//! JSON-RPC batches, which revision 2025-03-26 alone has. Each message is served as a request of its own.

use std::sync::Arc;

use axum::body::{Body, to_bytes};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures::future::join_all;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};
use http::request::Parts;
use http::{StatusCode, header};
use navigator_core::Caller;
use rmcp::model::{ErrorCode, ProtocolVersion};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{Refusal, Served};

const MAX_MESSAGES: usize = 100;
const EVENT_STREAM: &str = "text/event-stream";

struct Message {
    body: Bytes,
    id: Value,
    has_progress: bool,
}

pub(super) fn is_batch(body: &[u8]) -> bool {
    body.trim_ascii_start().starts_with(b"[")
}

fn read(request: &Parts, body: &Bytes) -> Result<Vec<Message>, Refusal> {
    let refusal = |code, message: String| Refusal { code, ..Refusal::new(StatusCode::BAD_REQUEST, message) };
    let invalid = |message: &str| Err(refusal(ErrorCode::INVALID_REQUEST, message.to_owned()));
    let entries: Vec<&RawValue> = serde_json::from_slice(body)
        .map_err(|error| refusal(ErrorCode::PARSE_ERROR, format!("The body is not JSON: {error}.")))?;
    let version = request.headers.get("mcp-protocol-version");
    if version.is_some_and(|version| version.as_bytes() > ProtocolVersion::V_2025_03_26.as_str().as_bytes()) {
        return invalid("MCP has no JSON-RPC batches after revision 2025-03-26. Send one message in each request.");
    }
    if !(1..=MAX_MESSAGES).contains(&entries.len()) {
        return invalid(&format!("A JSON-RPC batch holds from 1 to {MAX_MESSAGES} messages."));
    }
    let message = |entry: &RawValue| {
        let message: Value = serde_json::from_str(entry.get()).unwrap_or_default();
        if message["method"] == "initialize" {
            return Err(refusal(ErrorCode::INVALID_REQUEST, "`initialize` can't be part of a batch.".to_owned()));
        }
        let has_progress = !message["params"]["_meta"]["progressToken"].is_null();
        Ok(Message { body: body.slice_ref(entry.get().as_bytes()), id: message["id"].clone(), has_progress })
    };
    entries.into_iter().map(message).collect()
}

impl Served {
    /// Answers with an array, or with one event stream where other messages may come before the answers.
    pub(super) async fn batch(
        self: &Arc<Self>,
        request: Parts,
        body: Bytes,
        caller: Caller,
    ) -> Result<Response, Refusal> {
        let messages = read(&request, &body)?;
        let in_session = self.endpoint.legacy_sessions;
        if in_session {
            self.sessions.check_owner(&request.headers, &caller)?;
        }
        let streams = !in_session && messages.iter().any(|message| message.has_progress);
        let responses = messages.into_iter().map(|Message { body, id, .. }| {
            let (served, request, caller) = (self.clone(), request.clone(), caller.clone());
            async move { (id, served.message(request, body, caller).await.into_response()) }.boxed()
        });
        let responses: Vec<_> = responses.collect();
        if streams {
            // A call runs only while its response is read, so none may wait for another to begin.
            return Ok(merge(responses.into_iter().map(|response| response.map(events).flatten_stream().boxed())));
        }
        let mut responses = join_all(responses).await;
        responses.retain(|(_, response)| response.status() != StatusCode::ACCEPTED);
        if responses.is_empty() {
            return Ok(StatusCode::ACCEPTED.into_response());
        }
        if responses.iter().any(|(_, response)| is_of_type(response, EVENT_STREAM)) {
            return Ok(merge(responses.into_iter().map(events)));
        }
        let answers = join_all(responses.into_iter().map(answer)).await;
        Ok(axum::Json(answers).into_response())
    }
}

type Events = BoxStream<'static, Result<Bytes, axum::Error>>;

/// Each chunk of a stream is a whole event, so they can be interleaved.
fn merge(streams: impl Iterator<Item = Events>) -> Response {
    ([(header::CONTENT_TYPE, EVENT_STREAM)], Body::from_stream(futures::stream::select_all(streams))).into_response()
}

fn events((id, response): (Value, Response)) -> Events {
    if response.status() == StatusCode::ACCEPTED {
        futures::stream::empty().boxed()
    } else if is_of_type(&response, EVENT_STREAM) {
        response.into_body().into_data_stream().boxed()
    } else {
        answer((id, response)).map(|answer| Ok(format!("data: {answer}\n\n").into())).into_stream().boxed()
    }
}

/// The JSON-RPC message in a response, or one that quotes a refusal in plain text.
async fn answer((id, response): (Value, Response)) -> Value {
    let body = to_bytes(response.into_body(), usize::MAX).await.unwrap_or_default();
    let mut answer = serde_json::from_slice(&body).ok().filter(Value::is_object).unwrap_or_else(|| {
        let error = json!({"code": ErrorCode::INVALID_REQUEST, "message": String::from_utf8_lossy(&body)});
        json!({"jsonrpc": "2.0", "error": error})
    });
    answer["id"] = id;
    answer
}

fn is_of_type(response: &Response, kind: &str) -> bool {
    response.headers().get(header::CONTENT_TYPE).is_some_and(|given| given.as_bytes().starts_with(kind.as_bytes()))
}
