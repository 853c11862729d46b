//! What a connector needs to keep one call within the budget.

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

use super::{JsonText, Place, Reservation, TextFields, long_text};

/// What a call's context carries of the budget.
#[derive(Clone, Debug, Default)]
pub struct Flight {
    /// The memory of the request that the call belongs to. Whoever sets it keeps it until the answer is sent, and
    /// writes what stayed text in the result.
    pub hold: Option<super::Hold>,
    /// Takes over the reply's bytes, where they are to stay counted after the call.
    pub(crate) result: Option<Reservation>,
    /// Dense structured content that is longer than this may stay text.
    pub(crate) text_above: Option<usize>,
    /// A [`LongText`](super::LongText) of up to this size is passed on whole, so nothing has to read it.
    pub(crate) long_text_bytes: usize,
}

/// One call's share of the budget.
#[derive(Debug)]
pub struct Trip {
    /// For the server's reply.
    pub reply: Reservation,
    /// The most that the reply's tree may take.
    pub max_tree_bytes: usize,
    pub(crate) text_above: Option<usize>,
    pub(crate) long_text_bytes: usize,
    /// The parameters that stayed text. The call's arguments have an empty stand-in for each.
    pub(crate) text_fields: TextFields,
}

impl Trip {
    /// Whether a message of this size is worth searching for a long text.
    pub fn may_take_long_text(&self, message_bytes: usize) -> bool {
        message_bytes > long_text::MIN_BYTES && message_bytes / 2 < self.long_text_bytes
    }

    /// Whether a result may be returned with this text of it left as it is.
    pub fn takes_long_text(&self, text: &Place, result: &Value) -> bool {
        text.bytes() <= self.long_text_bytes && text.is_all_of(result)
    }

    /// Whether this structured content may be returned as text.
    pub fn takes_as_text(&self, data: &JsonText) -> bool {
        self.text_above.is_some_and(|bytes| data.get().len() > bytes)
    }
}

/// A call's arguments, with those that stayed text back in their places.
pub struct Arguments<'a>(pub &'a Map<String, Value>, pub Option<&'a Trip>);

impl Serialize for Arguments<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (mut map, texts) = (serializer.serialize_map(None)?, self.1.map_or(&[][..], |trip| &trip.text_fields));
        for (name, value) in self.0 {
            match texts.iter().find(|(kept, _)| kept == name) {
                Some((_, text)) => map.serialize_entry(name, text)?,
                None => map.serialize_entry(name, value)?,
            }
        }
        map.end()
    }
}
