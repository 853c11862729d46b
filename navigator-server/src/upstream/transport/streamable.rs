//! The Streamable HTTP transport.

use std::sync::Arc;
use std::time::Duration;

use navigator_core::Account;
use navigator_core::ports::UpstreamErrorKind;
use tokio::time::{sleep, timeout};

use super::routing::{note_lost_session, relay, route};
use crate::upstream::failure::Failure;
use crate::upstream::http::{Endpoint, Events, HttpRequest, Position, Reply, ended_early};
use crate::upstream::intake::Intake;
use crate::upstream::link::{Link, Wire};
use crate::upstream::message::Answer;
use crate::upstream::resources::Resources;

const DELETE_TIMEOUT: Duration = Duration::from_secs(2);
const MIN_RESUME_PAUSE: Duration = Duration::from_millis(100);
/// How often in a row a stream is taken up again without any new event.
const MAX_FRUITLESS_RESUMES: usize = 3;

/// A link that ends its session when it stops.
pub(crate) fn open(endpoint: Endpoint, account: &Account, resources: &Arc<Resources>) -> Arc<Link> {
    let link = Link::new(Wire::Streamable(endpoint), account, resources);
    let closing = link.clone();
    resources.tasks.spawn(async move {
        closing.stop.cancelled().await;
        let session = closing.endpoint().filter(|endpoint| endpoint.has_session() && !closing.is_lost());
        closing.end(Failure::closed());
        if let Some(endpoint) = session {
            let _ = Box::pin(timeout(DELETE_TIMEOUT, endpoint.delete().deliver())).await;
        }
    });
    link
}

/// Posts request `id`, and reads its response up to the answer.
pub(crate) async fn round_trip(link: Arc<Link>, id: u64, request: HttpRequest) -> Answer {
    let response = request.send().await.map_err(|failure| note_lost_session(&link, failure))?;
    if let Some(endpoint) = link.endpoint() {
        endpoint.adopt_session(response.headers());
    }
    let mut intake = Intake::new(&*link, Some(id));
    let mut events = match Reply::read(response, link.resources.limits.max_response_bytes, &mut intake).await? {
        Reply::Events(events) => *events,
        Reply::Json(json) => {
            let foreign = || Err(Failure::interrupted("the server's reply is not a JSON-RPC answer to the request"));
            return route(&link, link.parse(json.into(), intake).await, Some(id)).unwrap_or_else(foreign);
        }
    };
    let (mut position, mut fruitless_resumes) = (Position::default(), 0);
    loop {
        let before = position.last_event.clone();
        let broke = match relay(&link, &mut events, &mut position, Some(id)).await {
            Ok(Some(answer)) => {
                events.release(&link.resources.tasks);
                return answer;
            }
            Ok(None) => ended_early(),
            Err(failure) => failure,
        };
        fruitless_resumes = if position.last_event == before { fruitless_resumes + 1 } else { 0 };
        let resumable =
            !link.is_modern() && position.last_event.is_some() && fruitless_resumes <= MAX_FRUITLESS_RESUMES;
        if !resumable || broke.kind() == UpstreamErrorKind::TooLarge {
            return Err(broke);
        }
        sleep(position.retry.unwrap_or_default().max(MIN_RESUME_PAUSE)).await;
        // Whatever stops the resumption, the request itself was delivered.
        events = Box::pin(open_events(&link, &position)).await.map_err(|_| broke)?;
    }
}

/// Reads the stream that a legacy server has for messages outside any request, until it ends.
pub(crate) async fn listen(link: &Arc<Link>, position: &mut Position, resumed: bool) -> Result<(), Failure> {
    let mut events = open_events(link, position).await.map_err(|failure| {
        // At first, a 404 only says that the server has no route for GET.
        if resumed && failure.status != Some(405) { note_lost_session(link, failure) } else { failure }
    })?;
    link.stream_settled.notify_one();
    if resumed && position.last_event.is_none() {
        // Notices from the gap will not be replayed.
        link.report_gap();
    }
    relay(link, &mut events, position, None).await.map(drop)
}

async fn open_events(link: &Link, position: &Position) -> Result<Events, Failure> {
    let endpoint = link.endpoint().ok_or_else(Failure::closed)?;
    let response = endpoint.get(position.last_event.as_ref()).send().await?;
    Events::of(response, link.resources.limits.max_response_bytes)
}
