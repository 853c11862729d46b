//! An event stream, read within a size limit.

use std::time::Duration;

use bytes::Bytes;
use http::HeaderValue;
use rmcp::model::ErrorCode;
use tokio_util::task::TaskTracker;

use super::body::Body;
use super::event_parser::{Event, EventParser};
use super::sockets::Response;
use crate::upstream::failure::Failure;
use crate::upstream::intake::Intake;
use crate::upstream::message;

const MAX_RETRY: Duration = Duration::from_secs(300);
/// What an event may hold besides its data.
const MAX_FRAMING_BYTES: usize = 4096;

/// Where and when a broken stream can be taken up again.
#[derive(Default)]
pub(crate) struct Position {
    pub(crate) last_event: Option<HeaderValue>,
    pub(crate) retry: Option<Duration>,
}

impl Position {
    fn pass(&mut self, event: &Event) {
        if let Some(id) = &event.id {
            self.last_event = HeaderValue::from_bytes(id).ok().filter(|id| !id.is_empty());
        }
        self.retry = event.retry.map(|time| MAX_RETRY.min(Duration::from_millis(time))).or(self.retry);
    }
}

/// The limit applies to each event, since a stream may stay open for days.
pub(crate) struct Events {
    body: Body,
    unparsed: Bytes,
    parser: EventParser,
    limit: usize,
    ended: bool,
}

impl Events {
    /// The stream in the response to a GET, which may stay silent for long.
    pub(crate) fn of(response: Response, limit: usize) -> Result<Self, Failure> {
        let body = Body::of(response)?;
        if !body.is_labelled_as_events() {
            return Err(Failure::rejected(ErrorCode::METHOD_NOT_FOUND, "the server has no event stream"));
        }
        Ok(Self::after(Bytes::new(), body, limit))
    }

    /// A stream of which `start` has been read already.
    pub(super) fn after(start: Bytes, body: Body, limit: usize) -> Self {
        Self { body, unparsed: start, parser: EventParser::default(), limit, ended: false }
    }

    /// The next event that has data, or `None` at the end of the stream.
    pub(crate) async fn next(
        &mut self,
        position: &mut Position,
        intake: &mut Intake<'_>,
    ) -> Result<Option<Event>, Failure> {
        while let Some(event) = self.next_with_or_without_data(intake).await? {
            if event.data.len() > self.limit {
                return Err(Failure::too_large(self.limit));
            }
            position.pass(&event);
            if !event.data.is_empty() {
                return Ok(Some(event));
            }
        }
        Ok(None)
    }

    async fn next_with_or_without_data(&mut self, intake: &mut Intake<'_>) -> Result<Option<Event>, Failure> {
        while !self.ended {
            if let Some(event) = self.parser.next(&mut self.unparsed) {
                return Ok(Some(event));
            }
            if self.parser.held_bytes() > self.limit.saturating_add(MAX_FRAMING_BYTES) {
                return Err(Failure::too_large(self.limit));
            }
            match intake.read_on(self.parser.held_bytes(), self.body.chunk()).await? {
                Some(chunk) => self.unparsed = chunk,
                None => self.ended = true,
            }
        }
        // Some servers leave out the last blank line. An event that was cut off must not count, or resuming would skip it.
        Ok(Some(std::mem::take(&mut self.parser).unfinished()).filter(|event| message::is_json(&event.data)))
    }

    /// Lets the socket serve another request.
    pub(crate) fn release(self, tasks: &TaskTracker) {
        if !self.ended {
            self.body.release(tasks);
        }
    }
}

pub(crate) fn ended_early() -> Failure {
    Failure::interrupted("the server closed its stream without an answer")
}
