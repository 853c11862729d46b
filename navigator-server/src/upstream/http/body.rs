//! Reads response bodies within a size limit, by what they hold and not by their label.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt};
use http::header::CONTENT_TYPE;
use navigator_core::ports::UpstreamError;
use reqwest::Response;
use sse_stream::{Sse, SseByteStream};
use tokio::time::timeout;

use super::refusal::broken;
use crate::upstream::connection::Resources;
use crate::upstream::failure::Failure;

/// How long the rest of a body is read, so that its socket can serve another request.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_RETRY: Duration = Duration::from_secs(300);

pub(super) enum Body {
    Json(Vec<u8>),
    Events(Events),
}

/// Reads the response to a request: JSON whole, or the start of an event stream.
pub(super) async fn read(mut response: Response, limit: usize) -> Result<Body, Failure> {
    let mut start = Bytes::new();
    while start.trim_ascii_start().is_empty() {
        start = response.chunk().await.map_err(broken)?.ok_or_else(|| match response.status().as_u16() {
            _ if is_event_stream(&response) => ended_early(),
            status => Failure::interrupted(format!("the server answered HTTP {status} with no MCP message")),
        })?;
    }
    let text = start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&start).trim_ascii_start();
    let is_field = |name: &&str| text.starts_with(name.as_bytes());
    if matches!(text.first(), Some(b'{' | b'[')) {
        let expected = response.content_length().unwrap_or_default().min(limit as u64) as usize;
        let mut json = Vec::with_capacity(start.len() + expected);
        json.extend_from_slice(&start);
        Ok(Body::Json(read_rest(response, json, limit).await?))
    } else if is_event_stream(&response) || ["data:", "event:", "id:", "retry:", ":"].iter().any(is_field) {
        Ok(Body::Events(Events::new(start, response, limit)))
    } else {
        let label = content_type(&response);
        Err(Failure::interrupted(format!("the server's answer is not MCP (its content type is `{label}`)")))
    }
}

pub(super) async fn read_rest(mut response: Response, mut body: Vec<u8>, limit: usize) -> Result<Vec<u8>, Failure> {
    loop {
        if (body.len() as u64).saturating_add(response.content_length().unwrap_or_default()) > limit as u64 {
            return Err(Failure::too_large(limit));
        }
        match response.chunk().await.map_err(broken)? {
            Some(chunk) => body.extend_from_slice(&chunk),
            None => return Ok(body),
        }
    }
}

pub(super) async fn discard(mut response: Response) {
    let _ = timeout(DRAIN_TIMEOUT, async { while let Ok(Some(_)) = response.chunk().await {} }).await;
}

pub(super) fn ended_early() -> Failure {
    Failure::interrupted("the server closed its stream without an answer")
}

fn content_type(response: &Response) -> &str {
    let label = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    label.and_then(|label| label.split(';').next()).unwrap_or("none").trim()
}

pub(super) fn is_event_stream(response: &Response) -> bool {
    content_type(response).eq_ignore_ascii_case("text/event-stream")
}

/// Where and when a broken stream can be taken up again.
#[derive(Default)]
pub(in crate::upstream) struct Position {
    pub(super) last_event: Option<String>,
    pub(in crate::upstream) retry: Option<Duration>,
}

/// An event stream. The limit applies to each event, since a stream may stay open for days.
pub(super) struct Events {
    events: SseByteStream<BoxStream<'static, Result<Bytes, UpstreamError>>>,
    /// Bytes that were read since the last event.
    buffered: Arc<AtomicUsize>,
    limit: usize,
}

impl Events {
    pub(super) fn new(start: Bytes, response: Response, limit: usize) -> Self {
        let buffered = Arc::new(AtomicUsize::new(0));
        let count = buffered.clone();
        let chunks = stream::iter([Ok(start)]).chain(response.bytes_stream()).map(move |chunk| {
            let chunk = chunk.map_err(|error| broken(error).error)?;
            // The new chunk may finish many small events, so only what came before it counts.
            let within = count.fetch_add(chunk.len(), Ordering::Relaxed) <= limit;
            if within { Ok(chunk) } else { Err(Failure::too_large(limit).error) }
        });
        Self { events: SseByteStream::new(chunks.boxed()), buffered, limit }
    }

    /// The next event that has data, or `None` at the end of the stream.
    pub(super) async fn next(&mut self, position: &mut Position) -> Result<Option<Sse>, Failure> {
        while let Some(event) = self.events.next().await {
            let mut event = event.map_err(|error| match error {
                sse_stream::Error::Body(cause) if cause.is::<UpstreamError>() => {
                    let known = cause.downcast_ref::<UpstreamError>();
                    known.map_or_else(ended_early, |error| Failure::new(error.kind, &error.message))
                }
                other => Failure::interrupted(format!("the server's event stream is not readable: {other}")),
            })?;
            self.buffered.store(0, Ordering::Relaxed);
            if let Some(id) = event.id.take() {
                position.last_event = Some(id).filter(|id| !id.is_empty());
            }
            position.retry = event.retry.map(|time| MAX_RETRY.min(Duration::from_millis(time))).or(position.retry);
            match event.data.as_ref().map_or(0, String::len) {
                0 => {}
                length if length > self.limit => return Err(Failure::too_large(self.limit)),
                _ => return Ok(Some(event)),
            }
        }
        Ok(None)
    }

    /// Reads to the end without holding up the caller. A socket with an unread body would be closed.
    pub(super) fn release(mut self, resources: &Resources) {
        if !matches!(self.events.next().now_or_never(), Some(None)) {
            resources.tasks.spawn(timeout(DRAIN_TIMEOUT, self.events.for_each(|_| async {})));
        }
    }
}
