//! The deprecated HTTP+SSE transport: one event stream from the server, and a POST for each message to it.

use std::future::pending;
use std::sync::Arc;

use navigator_core::Account;
use reqwest::RequestBuilder;

use super::body::{self, Body, Position};
use super::streamable::{note_lost_session, relay};
use super::{Endpoint, refusal};
use crate::upstream::connection::Resources;
use crate::upstream::failure::Failure;
use crate::upstream::link::{Link, Wire};
use crate::upstream::message::Answer;

/// Opens the event stream, and waits for it to name the endpoint for messages. The link lasts as long as the stream.
pub(in crate::upstream) async fn open_sse(
    endpoint: Endpoint,
    account: &Account,
    resources: &Arc<Resources>,
) -> Result<Arc<Link>, Failure> {
    let not_sse = || Failure {
        status: Some(405),
        ..Failure::unreachable("the server does not speak HTTP+SSE: it sent no `endpoint` event")
    };
    let response = refusal::send(endpoint.get(None)).await?;
    let Ok(Body::Events(mut events)) = body::read(response, resources.limits.max_response_bytes).await else {
        return Err(not_sse());
    };
    let mut position = Position::default();
    let reference = loop {
        let event = events.next(&mut position).await?.ok_or_else(not_sse)?;
        if event.event.as_deref() == Some("endpoint") {
            break event.data.unwrap_or_default();
        }
    };
    let link = Link::new(Wire::Sse(endpoint.moved_to(reference.trim())?), account, resources);
    let reading = link.clone();
    resources.tasks.spawn(async move {
        let outcome = reading.stop.run_until_cancelled(relay(&reading, &mut events, &mut position, None)).await;
        reading.end(outcome.map_or_else(Failure::closed, |outcome| outcome.err().unwrap_or_else(body::ended_early)));
    });
    Ok(link)
}

/// Posts a request. Only a failure is returned, since the answer comes on the event stream.
pub(in crate::upstream) async fn submit(link: Arc<Link>, request: RequestBuilder) -> Answer {
    super::deliver(request).await.map_err(|failure| note_lost_session(&link, failure))?;
    pending().await
}
