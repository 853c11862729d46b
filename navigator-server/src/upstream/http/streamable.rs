//! The Streamable HTTP transport.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use navigator_core::Account;
use navigator_core::ports::UpstreamErrorKind;
use reqwest::RequestBuilder;
use rmcp::model::ErrorCode;
use tokio::task::coop::consume_budget;
use tokio::time::{sleep, timeout};

use super::body::{self, Body, Events, Position};
use super::{Endpoint, refusal};
use crate::upstream::connection::Resources;
use crate::upstream::failure::Failure;
use crate::upstream::link::{Link, Wire};
use crate::upstream::message::{self, Answer, Incoming};

const DELETE_TIMEOUT: Duration = Duration::from_secs(2);
const MIN_RESUME_PAUSE: Duration = Duration::from_millis(100);
/// How often in a row a stream is taken up again without any new event.
const MAX_IDLE_RESUMES: usize = 3;

/// A link that ends its session when it stops.
pub(in crate::upstream) fn open_streamable(
    endpoint: Endpoint,
    account: &Account,
    resources: &Arc<Resources>,
) -> Arc<Link> {
    let link = Link::new(Wire::Streamable(endpoint), account, resources);
    let closing = link.clone();
    resources.tasks.spawn(async move {
        closing.stop.cancelled().await;
        let session = closing.endpoint().filter(|endpoint| endpoint.has_session() && !closing.is_lost());
        closing.end(Failure::closed());
        if let Some(endpoint) = session {
            let _ = Box::pin(timeout(DELETE_TIMEOUT, super::deliver(endpoint.delete()))).await;
        }
    });
    link
}

/// Posts request `id`, and reads its response up to the answer.
pub(in crate::upstream) async fn round_trip(link: Arc<Link>, id: u64, request: RequestBuilder) -> Answer {
    let response = refusal::send(request).await.map_err(|failure| note_lost_session(&link, failure))?;
    if let Some(endpoint) = link.endpoint() {
        endpoint.adopt_session(response.headers());
    }
    let mut events = match body::read(response, link.resources.limits.max_response_bytes).await? {
        Body::Events(events) => events,
        Body::Json(json) => {
            let foreign = || Err(Failure::interrupted("the server's reply is not a JSON-RPC answer to the request"));
            return route(&link, &json, Some(id)).unwrap_or_else(foreign);
        }
    };
    let (mut position, mut idle_resumes) = (Position::default(), 0);
    loop {
        let before = position.last_event.clone();
        let broke = match relay(&link, &mut events, &mut position, Some(id)).await {
            Ok(Some(answer)) => {
                events.release(&link.resources);
                return answer;
            }
            Ok(None) => body::ended_early(),
            Err(failure) => failure,
        };
        idle_resumes = if position.last_event == before { idle_resumes + 1 } else { 0 };
        let resumable = !link.is_modern() && position.last_event.is_some() && idle_resumes <= MAX_IDLE_RESUMES;
        if !resumable || broke.kind() == UpstreamErrorKind::TooLarge {
            return Err(broke);
        }
        sleep(position.retry.unwrap_or_default().max(MIN_RESUME_PAUSE)).await;
        // Whatever stops the resumption, the request itself was delivered.
        events = Box::pin(open_events(&link, &position)).await.map_err(|_| broke)?;
    }
}

/// Reads the stream that a legacy server has for messages outside any request, until it ends.
pub(in crate::upstream) async fn listen(
    link: &Arc<Link>,
    position: &mut Position,
    resumed: bool,
) -> Result<(), Failure> {
    let mut events = open_events(link, position).await.map_err(|failure| {
        // At first, a 404 only says that the server has no route for GET.
        if resumed && failure.status != Some(405) { note_lost_session(link, failure) } else { failure }
    })?;
    link.listening.notify_one();
    if resumed && position.last_event.is_none() {
        // Notices from the gap will not be replayed.
        link.report_change();
    }
    relay(link, &mut events, position, None).await.map(drop)
}

async fn open_events(link: &Link, position: &Position) -> Result<Events, Failure> {
    let endpoint = link.endpoint().ok_or_else(Failure::closed)?;
    let response = refusal::send(endpoint.get(position.last_event.as_deref())).await?;
    if !body::is_event_stream(&response) {
        return Err(Failure::rejected(ErrorCode::METHOD_NOT_FOUND, "the server has no event stream"));
    }
    Ok(Events::new(Bytes::new(), response, link.resources.limits.max_response_bytes))
}

/// Routes a stream's messages until it ends, or until the answer to the request that it belongs to.
pub(super) async fn relay(
    link: &Arc<Link>,
    events: &mut Events,
    position: &mut Position,
    request: Option<u64>,
) -> Result<Option<Answer>, Failure> {
    while let Some(event) = events.next(position).await? {
        if let Some(answer) = route(link, event.data.unwrap_or_default().as_bytes(), request) {
            return Ok(Some(answer));
        }
        // A flood must not keep other tasks, or the caller's deadline, from running.
        consume_budget().await;
    }
    Ok(None)
}

fn route(link: &Arc<Link>, json: &[u8], request: Option<u64>) -> Option<Answer> {
    let mut found = None;
    for message in message::parse(json) {
        match message {
            Incoming::Answer { id, answer }
                if request.is_some() && (id == request || id.is_none() && answer.is_err()) =>
            {
                found = Some(answer);
            }
            message => link.receive(message, request),
        }
    }
    found
}

/// Recognises a server that has forgotten the handshake. The request did not run, and a new connection can take it.
pub(super) fn note_lost_session(link: &Link, failure: Failure) -> Failure {
    let Some(endpoint) = link.endpoint().filter(|endpoint| endpoint.is_established()) else { return failure };
    let mentions = |word| failure.error.message.to_lowercase().contains(word);
    let lost = match failure.status {
        _ if failure.has_code(ErrorCode::UNSUPPORTED_PROTOCOL_VERSION) => true,
        // Without a session, a 404 that carries a JSON-RPC error is an ordinary answer.
        Some(404) => endpoint.has_session() || failure.kind() == UpstreamErrorKind::Unreachable,
        // A tool's own complaint may speak of sessions too.
        Some(400) if failure.has_code(ErrorCode::INVALID_PARAMS) || failure.has_code(ErrorCode::INTERNAL_ERROR) => {
            false
        }
        // Many servers answer so in place of the 404 that the specification asks for.
        Some(400) => ["session", "not initialized", "protocol version"].into_iter().any(mentions),
        _ => false,
    };
    if !lost {
        return failure;
    }
    link.lose();
    failure.with_kind(UpstreamErrorKind::Unreachable)
}
