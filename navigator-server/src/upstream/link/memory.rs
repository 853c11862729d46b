//! Parses a server's message within the memory budget, and hands its bytes to the call that it answers.

use std::borrow::Cow;

use navigator_core::flight::{DENSE, JsonText, Place, Reservation, Shape};

use super::Link;
use crate::upstream::failure::Failure;
use crate::upstream::intake::{Intake, Memory};
use crate::upstream::message::{self, Incoming};

/// Even the densest text of this length makes a small tree.
const UNMEASURED_BYTES: usize = 1024;

impl Memory for Link {
    fn reserve(&self, stream: Option<u64>) -> Option<Reservation> {
        let trip = self.pending.lock().trip(stream)?;
        Some(if stream.is_some() { trip.reply.sibling() } else { trip.reply.on_behalf_of(&self.account) })
    }
}

impl Link {
    /// The messages in a line, an event or a body.
    pub(crate) async fn parse(&self, text: Cow<'_, [u8]>, intake: Intake<'_>) -> Vec<Incoming> {
        if text.len() <= UNMEASURED_BYTES {
            return message::parse(&text);
        }
        Box::pin(self.parse_large(text, intake)).await
    }

    /// Takes the text if it is an answer that is nearly all one string, which its call may pass on unread.
    fn parse_around_long_text(&self, text: &mut Cow<'_, [u8]>, intake: &Intake<'_>) -> Option<Vec<Incoming>> {
        let (place, marked) = Place::find(text)?;
        let messages = message::parse(&marked);
        let [Incoming::Answer { id: Some(id), answer: Ok(result) }] = &messages[..] else { return None };
        self.pending.lock().trip(Some(*id)).filter(|trip| trip.takes_long_text(&place, result))?;
        let long = place.take(std::mem::take(text).into_owned()).map_err(|whole| *text = whole.into()).ok()?;
        let mut pending = self.pending.lock();
        let Some(call) = pending.unanswered_call(*id).filter(|call| call.long_text.is_none()) else {
            return Some(Vec::new());
        };
        call.long_text = Some(long.into());
        call.trip.as_ref().zip(intake.reservation.as_ref()).inspect(|(trip, read)| trip.reply.take_over(read));
        drop(pending);
        Some(messages)
    }

    async fn parse_large(&self, mut text: Cow<'_, [u8]>, mut intake: Intake<'_>) -> Vec<Incoming> {
        let trip = self.pending.lock().trip(intake.stream);
        let Some((limit, may_be_long)) = trip.map(|trip| (trip.max_tree_bytes, trip.may_take_long_text(text.len())))
        else {
            return message::parse(&text);
        };
        if may_be_long {
            intake.make_room(text.len(), 0).await;
            if let Some(messages) = self.parse_around_long_text(&mut text, &intake) {
                return messages;
            }
        }
        let text = &*text;
        let (mut tree_bytes, mut apart) = (Shape::most_tree_bytes(text), None);
        if tree_bytes > DENSE {
            intake.make_room(text.len(), 0).await;
            if let Some((data, rest)) = JsonText::cut(text, &["result", "structuredContent"])
                && let rest_bytes = Shape::most_tree_bytes(&rest)
                && rest_bytes < tree_bytes / 2
            {
                (tree_bytes, apart) = (rest_bytes, Some((data, rest)));
            }
        }
        if tree_bytes > limit.max(DENSE) {
            let id = intake.stream.or_else(|| message::answered_id(text, text));
            // A tool list has limits of its own.
            if id.is_none_or(|id| self.pending.lock().call(id).is_some()) {
                let answer = Err(Failure::too_dense());
                return id.map(|id| Incoming::Answer { id: Some(id), answer }).into_iter().collect();
            }
        }
        intake.make_room(text.len(), tree_bytes).await;
        let (mut data, rest) = apart.unzip();
        let messages = message::parse(rest.as_deref().unwrap_or(text));
        for message in &messages {
            if let Incoming::Answer { id, .. } = message
                && let Some(id) = id.or(intake.stream)
                && let Some(call) = self.pending.lock().unanswered_call(id)
            {
                call.dense_data = data.take();
                call.trip.as_ref().zip(intake.reservation.as_ref()).inspect(|(trip, read)| trip.reply.take_over(read));
            }
        }
        messages
    }
}
