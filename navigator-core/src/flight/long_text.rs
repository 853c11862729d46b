//! A result's one long text, which stays as its server spelled it. Reading its escapes and writing them again would be
//! most of the cost of passing it on.

use std::ops::Range;
use std::sync::Arc;

use memchr::{memchr, memmem};
use serde_json::Value;

use crate::text::{append_escaped, compact_json};

pub(super) const MIN_BYTES: usize = 32 << 10;
/// How much of it is parsed all the same: more than records and examples read of a result.
const HEAD_BYTES: usize = 12 << 10;
/// How much of the message may stand on either side of it.
const MAX_OTHER_BYTES: usize = 4 << 10;
/// The bytes that are looked at together.
const WINDOW: usize = 128;

/// The result has the text's head, and a random mark in place of its tail.
#[derive(Clone, PartialEq)]
pub struct LongText {
    message: Arc<String>,
    place: Place,
}

/// Where a long text stands in a message.
#[derive(Clone, PartialEq)]
pub struct Place {
    /// Without its quotes.
    whole: Range<usize>,
    tail: Range<usize>,
    mark: String,
}

impl Place {
    /// Finds a long string that makes up nearly all of a message. Also returns the message with the mark in it.
    pub fn find(message: &[u8]) -> Option<(Self, Vec<u8>)> {
        let mut whole = message.starts_with(b"{").then_some(0..0)?;
        while whole.len() < MIN_BYTES {
            let after = whole.end + 1;
            let start = after + memchr(b'"', message.get(after..MAX_OTHER_BYTES)?)? + 1;
            whole = start..end_of_plain_string(message, start)?;
        }
        let is_boundary = |&at: &usize| message[at - 1] != b'\\' && !matches!(message[at], 0x80..0xC0);
        let tail = (whole.start + HEAD_BYTES..whole.end).take(HEAD_BYTES).find(is_boundary)?..whole.end;
        let (mark, end) = (format!("{:032x}", rand::random::<u128>()), &message[tail.end..]);
        let marked = (end.len() <= MAX_OTHER_BYTES).then(|| [&message[..tail.start], mark.as_bytes(), end].concat())?;
        Some((Self { whole, tail, mark }, marked))
    }

    pub(super) fn bytes(&self) -> usize {
        self.whole.len()
    }

    /// Whether a result from the marked message is a success that has this text, and nothing else to compare it with.
    pub(super) fn is_all_of(&self, result: &Value) -> bool {
        let Some([block]) = result["content"].as_array().map(Vec::as_slice) else { return false };
        block["type"] == "text"
            && self.ends(block)
            && result["structuredContent"].is_null()
            && result["isError"] != true
            && result.get("resultType").is_none_or(|kind| kind == "complete")
    }

    fn ends(&self, block: &Value) -> bool {
        block["text"].as_str().is_some_and(|text| text.ends_with(&self.mark))
    }

    /// Takes the message that it was found in, or hands back one that is not UTF-8.
    pub fn take(self, message: Vec<u8>) -> Result<LongText, Vec<u8>> {
        let message = String::from_utf8(message).map_err(|error| error.into_bytes())?;
        Ok(LongText { message: message.into(), place: self })
    }
}

impl LongText {
    /// The memory that it holds.
    pub(crate) fn bytes(&self) -> usize {
        self.message.capacity()
    }

    /// False only if `part` is certain not to be in the text.
    pub(crate) fn may_contain(&self, part: &str) -> bool {
        let spelled = compact_json(&part.into());
        let spelled = &spelled.as_bytes()[1..spelled.len() - 1];
        memmem::find(self.message[self.place.whole.clone()].as_bytes(), spelled).is_some()
    }

    pub(crate) fn is_within(&self, bytes: usize) -> bool {
        self.place.bytes() <= bytes
    }

    /// Gives a result's content the whole text after all.
    pub(crate) fn read_into(self, content: &mut [Value]) {
        let Range { start, end } = self.place.whole;
        if let Some(block) = content.first_mut().filter(|block| self.place.ends(block)) {
            block["text"] = serde_json::from_str(&self.message[start - 1..=end]).expect("its escapes were checked");
        }
    }

    /// `json` with the tail in place of each mark. The first may stand in JSON that is itself inside a string.
    pub fn restore(&self, json: &[u8], first_is_nested: bool) -> Vec<u8> {
        let (tail, mark) = (&self.message[self.place.tail.clone()], &self.place.mark);
        let room = if first_is_nested { tail.len() * 5 / 2 } else { tail.len() };
        let (mut whole, mut copied) = (Vec::with_capacity(json.len() + room), 0);
        for at in memmem::find_iter(json, mark) {
            whole.extend_from_slice(&json[copied..at]);
            if first_is_nested && copied == 0 {
                append_escaped(tail, &mut whole);
            } else {
                whole.extend_from_slice(tail.as_bytes());
            }
            copied = at + mark.len();
        }
        whole.extend_from_slice(&json[copied..]);
        whole
    }
}

impl std::fmt::Debug for LongText {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "LongText({} bytes)", self.place.bytes())
    }
}

/// The closing quote of the string whose text starts at `at`, if the string is spelled exactly as we would write it and
/// has no rarer escapes than `\"`, `\\`, `\n`, `\r` and `\t`. A secret in such a string has one spelling.
fn end_of_plain_string(json: &[u8], mut at: usize) -> Option<usize> {
    loop {
        // No backslash stands before `at` here, so a byte after one is escaped until two of them meet.
        while json[at - 1..].first_chunk().is_some_and(is_uneventful) {
            at += WINDOW;
        }
        at -= usize::from(json[at - 1] == b'\\');
        let past_window = at + WINDOW;
        while at <= past_window || json[at - 1] == b'\\' {
            at += match json.get(at..)? {
                [b'"', ..] => return Some(at),
                [b'\\', b'"' | b'\\' | b'n' | b'r' | b't', ..] => 2,
                [] | [b'\\' | ..b' ', ..] => return None,
                _ => 1,
            };
        }
    }
}

/// Whether all bytes after the first are plain, or are the commonest escapes. It has no branch, and so is vectorised.
fn is_uneventful(window: &[u8; WINDOW + 1]) -> bool {
    let is_event = |(&before, &byte): (&u8, &u8)| {
        let (is_escaped, is_quote) = (before == b'\\', byte == b'"');
        let is_common = is_quote | (byte == b'n') | (byte == b'r') | (byte == b't');
        u8::from((byte < b' ') | (is_escaped & !is_common) | (!is_escaped & is_quote))
    };
    window[..WINDOW].iter().zip(&window[1..]).map(is_event).fold(0, |any, event| any | event) == 0
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;
    use serde_json::json;

    use super::*;

    /// Mostly letters, with these among them at a random density.
    fn text_with(rng: &mut StdRng, odd: &[&str], pieces: usize) -> String {
        let density = *[0.002, 0.03, 0.7].choose(rng).unwrap();
        (0..pieces).map(|_| if rng.random_bool(density) { odd.choose(rng).unwrap() } else { "n" }).collect()
    }

    #[test]
    fn a_string_ends_where_a_parser_ends_it_and_any_other_spelling_is_declined() {
        let (mut rng, mut ended) = (StdRng::seed_from_u64(3), 0);
        for case in 0..6000 {
            let odd = [r"\\", r"\\", r#"\""#, r"\n", r"\t", "é", "\"", r"\u006e", r"\/", r"\x", "\n", "\\"];
            let pieces = rng.random_range(0..700);
            let json = format!("\"{}\",", text_with(&mut rng, &odd[..6 + case % 7], pieces));
            let mut strings = serde_json::Deserializer::from_str(&json).into_iter::<String>();
            let spelled = strings.next().unwrap().map(|text| Value::from(text).to_string()).ok();
            let is_plain = |spelled: &String| json.starts_with(spelled);
            let expected = spelled.filter(is_plain).map(|spelled| spelled.len() - 1);
            assert_eq!(end_of_plain_string(json.as_bytes(), 1), expected, "{json}");
            ended += usize::from(expected.is_some());
        }
        assert!((3000..5900).contains(&ended), "{ended}");
    }

    #[test]
    fn a_restored_reply_is_the_one_that_the_whole_text_would_make() {
        let reply = |result: &Value| json!({"text": result.to_string(), "data": result}).to_string();
        let mut rng = StdRng::seed_from_u64(4);
        for _ in 0..40 {
            let text = text_with(&mut rng, &["\\", "\"", "\n", "é", "😀"], MIN_BYTES) + "a \"secret\"";
            let result = json!({"content": [{"type": "text", "text": text}], "_meta": {"": "\""}});
            let message = result.to_string().into_bytes();
            let (place, marked) = Place::find(&message).unwrap();
            let mut short = serde_json::from_slice(&marked).unwrap();
            assert!(place.is_all_of(&short));
            let long = place.take(message.clone()).unwrap();
            assert!(long.restore(&marked, false) == message);
            assert!(long.restore(reply(&short).as_bytes(), true) == reply(&result).as_bytes());
            assert!(long.may_contain("a \"secret\"") && !long.may_contain("another secret"));
            long.read_into(short["content"].as_array_mut().unwrap());
            assert!(short == result);
        }
    }

    #[test]
    fn only_the_one_text_of_a_success_stays_as_it_is() {
        let (long, short) =
            (json!({"type": "text", "text": "x".repeat(MIN_BYTES)}), json!({"type": "text", "text": ""}));
        let stays = |result: Value| {
            let found = Place::find(result.to_string().as_bytes());
            found.is_some_and(|(place, marked)| place.is_all_of(&serde_json::from_slice(&marked).unwrap()))
        };
        assert!(stays(json!({"content": [long], "isError": false, "resultType": "complete"})));
        for other in [
            json!({"content": [short]}),
            json!({"content": [long, long]}),
            json!({"content": [long, short]}),
            json!({"content": [short], "_meta": long}),
            json!({"content": [long], "isError": true}),
            json!({"content": [long], "structuredContent": {}}),
            json!({"content": [long], "resultType": "task"}),
        ] {
            assert!(!stays(other));
        }
    }
}
