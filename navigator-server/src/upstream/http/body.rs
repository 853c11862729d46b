//! The bytes of a response. Every body that is read over HTTP is read here.

use std::io::{self, Write};
use std::time::Duration;

use bytes::{Buf, Bytes};
use flate2::write::{MultiGzDecoder, ZlibDecoder};
use futures::FutureExt;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use tokio::task::coop::consume_budget;
use tokio::time::timeout;
use tokio_util::task::TaskTracker;

use super::sockets::{Chunks, Response};
use crate::upstream::failure::Failure;
use crate::upstream::intake::Intake;

/// How long the rest of a body is read, so that its socket can serve another request.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);

/// A body, decompressed. Compression is not asked for, since it makes proxies hold events back, but some apply it anyway.
pub(crate) struct Body {
    response: Response,
    inflater: Option<Box<Inflater>>,
}

impl Body {
    pub(crate) fn of(response: Response) -> Result<Self, Failure> {
        let encoding = response.headers().get(CONTENT_ENCODING).and_then(|value| value.to_str().ok());
        let decoder = match encoding.unwrap_or_default().to_ascii_lowercase().as_str() {
            "gzip" | "x-gzip" => Some(Decoder::Gzip(MultiGzDecoder::new(Vec::new()))),
            "deflate" => Some(Decoder::Zlib(ZlibDecoder::new(Vec::new()))),
            unread @ ("br" | "zstd" | "compress") => {
                let message =
                    format!("the server's answer is compressed with `{unread}`, and only gzip and deflate are read");
                return Err(Failure::interrupted(message));
            }
            // Servers also put `utf-8` or `none` here.
            _ => None,
        };
        Ok(Self { response, inflater: decoder.map(|decoder| Box::new(Inflater { decoder, input: Bytes::new() })) })
    }

    pub(super) fn status(&self) -> u16 {
        self.response.status().as_u16()
    }

    pub(crate) fn content_type(&self) -> &str {
        let label = self.response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        label.and_then(|label| label.split(';').next()).unwrap_or("none").trim()
    }

    pub(super) fn is_labelled_as_events(&self) -> bool {
        self.content_type().eq_ignore_ascii_case("text/event-stream")
    }

    /// The next piece, or `None` at the end.
    pub(super) async fn chunk(&mut self) -> Result<Option<Bytes>, Failure> {
        let Some(inflater) = &mut self.inflater else { return self.response.body_mut().next().await };
        let corrupt = |error| Failure::interrupted(format!("the server's compressed answer is not readable: {error}"));
        loop {
            // A little input can make a great deal of work.
            consume_budget().await;
            if inflater.input.is_empty() {
                match self.response.body_mut().next().await? {
                    Some(input) => inflater.input = input,
                    None => return inflater.finish().map(|()| None).map_err(corrupt),
                }
            } else if let Some(piece) = inflater.inflate_some().map_err(corrupt)? {
                return Ok(Some(piece));
            }
        }
    }

    /// Adds the rest to `bytes`, which may grow to `limit`.
    pub(crate) async fn read_to_end(
        mut self,
        mut bytes: Vec<u8>,
        limit: usize,
        intake: &mut Intake<'_>,
    ) -> Result<Vec<u8>, Failure> {
        loop {
            let announced = self.response.body().announced();
            if (bytes.len() as u64).saturating_add(announced) > limit as u64 {
                return Err(Failure::too_large(limit));
            }
            // Room for all of it at once, so that replies of a known length don't each get a part and then wait.
            intake.make_room(bytes.len() + announced as usize, 0).await;
            bytes.reserve(announced as usize);
            match self.chunk().await? {
                Some(chunk) => bytes.extend_from_slice(&chunk),
                None => return Ok(bytes),
            }
        }
    }

    /// Reads to the end without holding up the caller. A socket with an unread body would be closed.
    pub(super) fn release(self, tasks: &TaskTracker) {
        if let Some(rest) = discard_what_has_come(self.response.into_body()) {
            tasks.spawn(discard(rest));
        }
    }
}

pub(super) async fn discard(mut body: Chunks) {
    let _ = timeout(DRAIN_TIMEOUT, async { while let Ok(Some(_)) = body.next().await {} }).await;
}

/// Looks for the end without waiting, and hands the body back if that is not there yet.
pub(super) fn discard_what_has_come(mut body: Chunks) -> Option<Chunks> {
    let has_ended = matches!(body.next().now_or_never(), Some(Ok(None)));
    (!has_ended).then_some(body)
}

struct Inflater {
    decoder: Decoder,
    /// Received, and not yet decompressed.
    input: Bytes,
}

enum Decoder {
    Gzip(MultiGzDecoder<Vec<u8>>),
    Zlib(ZlibDecoder<Vec<u8>>),
}

impl Inflater {
    /// One write fills no more than the decoder's own small buffer, so the caller can stop a body that grows too large.
    fn inflate_some(&mut self) -> io::Result<Option<Bytes>> {
        let step = |decoder: &mut dyn Write| decoder.write(&self.input).and_then(|used| decoder.flush().map(|()| used));
        let (used, output) = match &mut self.decoder {
            Decoder::Gzip(decoder) => (step(decoder)?, std::mem::take(decoder.get_mut())),
            Decoder::Zlib(decoder) => (step(decoder)?, std::mem::take(decoder.get_mut())),
        };
        self.input.advance(used);
        match (output.is_empty(), used) {
            (true, 0) => Err(io::Error::other("more data follows its end")),
            (true, _) => Ok(None),
            (false, _) => Ok(Some(output.into())),
        }
    }

    fn finish(&mut self) -> io::Result<()> {
        match &mut self.decoder {
            Decoder::Gzip(decoder) => decoder.try_finish(),
            Decoder::Zlib(decoder) => decoder.try_finish(),
        }
    }
}
