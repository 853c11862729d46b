//! Tells a JSON reply from an event stream, by what it holds and not by its label.

use super::body::Body;
use super::events::{Events, ended_early};
use super::sockets::Response;
use crate::upstream::failure::Failure;
use crate::upstream::intake::Intake;
use crate::upstream::message::BYTE_ORDER_MARK;

const EVENT_STARTS: [&[u8]; 5] = [b"data:", b"event:", b"id:", b"retry:", b":"];

pub(crate) enum Reply {
    Json(Vec<u8>),
    Events(Box<Events>),
}

impl Reply {
    /// Reads JSON whole, or the start of an event stream.
    pub(crate) async fn read(response: Response, limit: usize, intake: &mut Intake<'_>) -> Result<Self, Failure> {
        let (mut body, mut start) = (Body::of(response)?, Vec::new());
        while is_undecided(&start) {
            let Some(chunk) = body.chunk().await? else { break };
            start.extend_from_slice(&chunk);
            let text = start.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&start).trim_ascii_start();
            start.drain(..start.len() - text.len());
        }
        if matches!(start.first(), Some(b'{' | b'[')) {
            return Ok(Self::Json(body.read_to_end(start, limit, intake).await?));
        }
        match (start.is_empty(), body.is_labelled_as_events()) {
            (true, true) => Err(ended_early()),
            (true, false) => {
                Err(Failure::interrupted(format!("the server answered HTTP {} with no MCP message", body.status())))
            }
            (false, labelled) if labelled || EVENT_STARTS.iter().any(|field| start.starts_with(field)) => {
                Ok(Self::Events(Box::new(Events::after(start.into(), body, limit))))
            }
            (false, _) => {
                let label = body.content_type();
                Err(Failure::interrupted(format!("the server's answer is not MCP (its content type is `{label}`)")))
            }
        }
    }
}

/// Whether so little has arrived that it could still become the start of an event, or a byte order mark.
fn is_undecided(start: &[u8]) -> bool {
    EVENT_STARTS.iter().chain([&BYTE_ORDER_MARK]).any(|known| start.len() < known.len() && known.starts_with(start))
}
