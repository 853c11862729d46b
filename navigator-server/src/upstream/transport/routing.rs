//! Hands a link what arrives over either HTTP transport.

use std::sync::Arc;

use navigator_core::ports::UpstreamErrorKind;
use rmcp::model::ErrorCode;
use tokio::task::coop::consume_budget;

use crate::upstream::failure::Failure;
use crate::upstream::http::{Events, Position};
use crate::upstream::intake::Intake;
use crate::upstream::link::Link;
use crate::upstream::message::{self, Answer, Incoming};

/// Routes a stream's messages until it ends, or until the answer to the request that it belongs to.
pub(super) async fn relay(
    link: &Arc<Link>,
    events: &mut Events,
    position: &mut Position,
    request: Option<u64>,
) -> Result<Option<Answer>, Failure> {
    let mut last_is_garbled = false;
    loop {
        let mut intake = Intake::new(&**link, request);
        let Some(event) = events.next(position, &mut intake).await? else { break };
        let messages = link.parse(event.data[..].into(), intake).await;
        last_is_garbled = messages.is_empty() && event.data.starts_with(b"{") && !message::is_json(&event.data);
        if let Some(answer) = route(link, messages, request) {
            return Ok(Some(answer));
        }
        // A flood must not keep other tasks, or the caller's deadline, from running.
        consume_budget().await;
    }
    // A request's stream ends with its answer. The server would not send that again, so resuming would wait in vain.
    let garbled = || Err(Failure::interrupted("the server's answer is not readable JSON"));
    Ok((request.is_some() && last_is_garbled).then(garbled))
}

/// Returns the answer to `request`, and hands every other message to the link.
pub(super) fn route(link: &Arc<Link>, messages: Vec<Incoming>, request: Option<u64>) -> Option<Answer> {
    let mut found = None;
    for message in messages {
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
    link.mark_lost();
    failure.with_kind(UpstreamErrorKind::Unreachable)
}
