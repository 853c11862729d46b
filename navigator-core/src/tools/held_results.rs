//! Keeps a batch's results within the memory budget, from the end of each call to the end of the batch.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::Value;

use super::draft::Draft;
use super::report::CallReport;
use crate::domain::text_block;
use crate::flight::{Flight, Hold, Reservation, Size};

/// A part of a result up to this size is kept even when there is no room, as a page of it would be.
const ALWAYS_KEPT_BYTES: usize = 256 << 10;
const LEFT_OUT: &str = "[The call ran, but the large parts of its result are left out: there was no room for them beside \
    the other results (limit `max_bytes_in_flight`). Alone in a batch, a call gets them.]";

pub(super) struct HeldResults {
    hold: Hold,
    running: AtomicUsize,
    page_bytes: usize,
    long_text_bytes: usize,
}

impl HeldResults {
    pub(super) fn new(hold: Hold, running: usize, page_bytes: usize, passes_whole: bool) -> Self {
        Self { hold, running: running.into(), page_bytes, long_text_bytes: if passes_whole { page_bytes } else { 0 } }
    }

    /// What one call takes along, and where the bytes of its reply end up.
    pub(super) fn start(&self) -> (Flight, Reservation) {
        let (hold, reply) = (Some(self.hold.clone()), self.hold.reply());
        // Longer data would not be shown as data anyway.
        (
            Flight {
                hold,
                result: Some(reply.clone()),
                text_above: Some(self.page_bytes),
                long_text_bytes: self.long_text_bytes,
            },
            reply,
        )
    }

    /// Gives back what a call's draft no longer needs of its reply, now that it has been cut down.
    pub(super) fn finish(&self, reply: Reservation, draft: Option<&mut Draft>) {
        let is_last = self.running.fetch_sub(1, Ordering::Relaxed) == 1;
        let Some(draft) = draft.filter(|_| reply.is_counted()) else { return };
        let page_bytes = if draft.is_paged() { self.page_bytes.saturating_mul(2) } else { 0 };
        let CallReport { content, structured_content, long_text, .. } = &mut draft.report;
        let sizes = content.iter_mut().chain(structured_content.as_mut()).map(Size::after_trimming);
        // Its text is held once more, when the answer is written.
        let sizes = sizes.chain(long_text.iter().map(|long| Size { tree_bytes: 0, text_bytes: long.bytes() }));
        let bytes = sizes.map(|size| size.tree_bytes + 2 * size.text_bytes).fold(page_bytes, usize::saturating_add);
        if is_last {
            reply.shrink_to(bytes);
            self.hold.keep(reply);
        } else if !self.hold.set_aside(reply, bytes) {
            let is_large = |part: &mut Value| Size::after_trimming(part).text_bytes > ALWAYS_KEPT_BYTES;
            let blocks = content.len();
            content.retain_mut(|block| !is_large(block));
            if structured_content.take_if(is_large).is_some() || content.len() < blocks {
                content.push(text_block(LEFT_OUT.to_owned()));
            }
        }
    }
}
