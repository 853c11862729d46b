//! HTTP responses: one JSON message, or a stream of events.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::{Body, HttpBody, to_bytes};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt};
use http::{HeaderName, HeaderValue, StatusCode, header};
use rmcp::model::ServerJsonRpcMessage;

use super::Refusal;
use super::accept::Accept;
use super::dispatch::{Step, Steps};
use super::handler::{self, MAX_ERROR_BYTES};

const EVENT_STREAM: HeaderValue = HeaderValue::from_static("text/event-stream");
const JSON: HeaderValue = HeaderValue::from_static("application/json");
/// Proxies close a stream that stays silent.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

/// Each item is a whole event, so that streams can be interleaved.
pub(super) type Events = BoxStream<'static, Bytes>;

pub(super) fn json(status: StatusCode, body: impl Into<Body>) -> Response {
    (status, [(header::CONTENT_TYPE, JSON)], body.into()).into_response()
}

pub(super) fn events(events: Events) -> Response {
    let kept_alive = stream::unfold(events, async |mut events| {
        let next = tokio::time::timeout(KEEP_ALIVE, events.next()).await;
        Some((Ok::<_, Infallible>(next.unwrap_or(Some(Bytes::from_static(b":\n\n")))?), events))
    });
    let headers = [
        (header::CONTENT_TYPE, EVENT_STREAM),
        (header::CACHE_CONTROL, HeaderValue::from_static("no-cache")),
        (HeaderName::from_static("x-accel-buffering"), HeaderValue::from_static("no")),
    ];
    (headers, Body::from_stream(kept_alive)).into_response()
}

/// One event. `fields` are whole lines, and `json` has no line break.
pub(super) fn event(fields: &str, json: &[u8]) -> Bytes {
    [fields.as_bytes(), b"data: ", json, b"\n\n"].concat().into()
}

impl Step {
    pub(super) fn into_event(self, fields: &str) -> Option<Bytes> {
        match self {
            Self::Message(json) => Some(event(fields, json.as_bytes())),
            Self::Done(reply) => Some(reply.into_bytes(|json| event(fields, &json))),
            // A session has turned its questions into messages, and nobody else is asked any.
            Self::Question(_) => None,
        }
    }
}

/// Answers in JSON, or with an event stream once something has to go ahead of the answer. A client that hangs up drops
/// this future or that stream, which cancels the call.
pub(super) async fn deliver(mut steps: Steps, accept: Accept) -> Response {
    match steps.next().await {
        Some(Step::Done(reply)) if reply.is_bad_request => json(StatusCode::BAD_REQUEST, reply.into_bytes(Bytes::from)),
        Some(Step::Done(reply)) if accept.json => json(StatusCode::OK, reply.into_bytes(Bytes::from)),
        None => Refusal::new(StatusCode::OK, "The request was cancelled.").into_response(),
        first => events(stream::iter(first).chain(steps).filter_map(async |step| step.into_event("")).boxed()),
    }
}

pub(super) fn is_event_stream(response: &Response) -> bool {
    response.headers().get(header::CONTENT_TYPE).is_some_and(|kind| kind == EVENT_STREAM)
}

/// The events of any response whose body is JSON-RPC.
pub(super) fn into_events(response: Response) -> Events {
    if is_event_stream(&response) {
        response.into_body().into_data_stream().filter_map(async |chunk| chunk.ok()).boxed()
    } else {
        whole(response.into_body()).map(|json| event("", &json)).into_stream().boxed()
    }
}

pub(super) async fn whole(body: Body) -> Bytes {
    to_bytes(body, usize::MAX).await.unwrap_or_default()
}

/// A response of rmcp in a form that the client takes, and without an echo of what was wrong in a large request.
pub(super) async fn adapt(response: Response, accept: Accept) -> Response {
    let is_json = response.headers().get(header::CONTENT_TYPE).is_some_and(|kind| kind == JSON);
    let (parts, mut body) = response.into_parts();
    if is_json && body.size_hint().lower() > MAX_ERROR_BYTES as u64 {
        let text = whole(body).await;
        body = match serde_json::from_slice(&text) {
            Ok(ServerJsonRpcMessage::Error(mut failure)) => {
                handler::shorten_error(&mut failure.error);
                serde_json::to_vec(&failure).unwrap_or_default().into()
            }
            _ => text.into(),
        };
    }
    let response = Response::from_parts(parts, body);
    if is_json && !accept.json && response.status() == StatusCode::OK {
        events(into_events(response))
    } else {
        response
    }
}
