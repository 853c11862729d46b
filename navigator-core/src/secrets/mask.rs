//! Hides what looks like a secret in text that is about to be stored.
//!
//! This is a guess from names and shapes. Values that Navigator knows to be secrets are removed exactly, by `redact`.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::Value;

use super::recognition::{SHAPES, is_secret_field, opens_a_sentence};
use crate::text::{head, shorten};

/// Stands in for a secret.
pub(crate) const MASK: &str = "[redacted]";

/// `text` with everything that looks like a secret masked.
pub(crate) fn text(text: &str) -> Cow<'_, str> {
    if !SHAPES.is_match(text) {
        return Cow::Borrowed(text);
    }
    SHAPES.replace_all(text, |found: &regex::Captures<'_>| {
        let mut kept = found.iter().skip(1).flatten().map(|group| group.as_str());
        let (before, after) = (kept.next().unwrap_or_default(), kept.next().unwrap_or_default());
        if before.ends_with(": ") && opens_a_sentence(&found[0][before.len()..]) {
            return found[0].to_owned();
        }
        format!("{before}{MASK}{after}")
    })
}

/// The start of `original`, masked. It is masked before it is cut, so that a cut can't disguise a secret.
pub(crate) fn excerpt(original: &str, bytes: usize) -> String {
    borrowed_excerpt(original, bytes).into_owned()
}

fn borrowed_excerpt(original: &str, bytes: usize) -> Cow<'_, str> {
    let read = head(original, bytes + 256);
    let masked = text(read);
    let mut excerpt = if masked.len() <= bytes { masked } else { shorten(&masked, bytes).into() };
    if read.len() < original.len() && !excerpt.ends_with('…') {
        excerpt.to_mut().push('…');
    }
    excerpt
}

/// Collects the first texts that stand under secret names. The same values may turn up elsewhere, under any name.
pub(crate) fn find_secrets<'a>(value: &'a Value, is_secret: bool, found: &mut Vec<&'a str>) {
    match value {
        _ if found.len() == 16 => {}
        Value::String(text) if is_secret => found.push(head(text, 1024)),
        Value::Array(items) => items.iter().for_each(|item| find_secrets(item, is_secret, found)),
        Value::Object(fields) => fields
            .iter()
            .for_each(|(name, field)| find_secrets(field, is_secret || is_secret_field(fields, name), found)),
        _ => {}
    }
}

/// The JSON of a value, fit to store: masked, and without what does not fit in about `bytes`. `redact` removes known
/// secrets from a string.
pub(crate) fn sample(value: &Value, bytes: usize, redact: &dyn Fn(&str) -> Cow<'_, str>) -> String {
    let mut sample = Sample { json: Vec::with_capacity(256), room: bytes, redact };
    sample.write(value);
    String::from_utf8(sample.json).expect("JSON is text")
}

struct Sample<'a> {
    json: Vec<u8>,
    room: usize,
    redact: &'a dyn Fn(&str) -> Cow<'_, str>,
}

impl Sample<'_> {
    const STRING_BYTES: usize = 300;
    const ITEMS: usize = 20;

    fn write(&mut self, value: &Value) {
        self.room = self.room.saturating_sub(8);
        match value {
            Value::String(text) => {
                let text = (self.redact)(text);
                let kept = borrowed_excerpt(&text, Self::STRING_BYTES.min(self.room.max(20)));
                self.room = self.room.saturating_sub(kept.len());
                self.put(&kept);
            }
            Value::Array(items) => {
                self.json.push(b'[');
                for (position, item) in items.iter().enumerate().take(Self::ITEMS) {
                    if self.room == 0 {
                        break;
                    }
                    self.json.extend((position > 0).then_some(b','));
                    self.write(item);
                }
                self.json.push(b']');
            }
            Value::Object(fields) => {
                self.json.push(b'{');
                // A few fields outlast the room, so that a long first value does not crowd out required ones.
                for (position, (name, field)) in fields.iter().enumerate() {
                    if self.room == 0 && position >= Self::ITEMS {
                        break;
                    }
                    self.room = self.room.saturating_sub(name.len());
                    self.json.extend((position > 0).then_some(b','));
                    self.put(&borrowed_excerpt(name, 100));
                    self.json.push(b':');
                    match field {
                        Value::Null | Value::Bool(_) => self.put(field),
                        _ if is_secret_field(fields, name) => self.put(&MASK),
                        Value::Object(_) if self.room == 0 => self.put(&"…"),
                        _ => self.write(field),
                    }
                }
                self.json.push(b'}');
            }
            _ => self.put(value),
        }
    }

    fn put(&mut self, value: &impl Serialize) {
        // Writing to memory can't fail.
        let _ = serde_json::to_writer(&mut self.json, value);
    }
}

#[cfg(test)]
mod tests {
    use rand::distr::{Alphanumeric, SampleString};
    use rand::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn no_part_of_a_secret_survives_wherever_the_cut_falls() {
        let forms = [
            "password={}",
            "API_KEY: {}",
            r#"{"clientSecret": "two words {}"}"#,
            r#"{\"access_token\":\"{}\"}"#,
            "{'passwd': '{}'}",
            "Authorization: Bearer {}",
            "sent bearer {}",
            "postgres://app:{}@db/x",
            "ghp_{}",
            "sk-{}",
            "eyJhbGciOiJIUzI1.{}.abc",
            "-----BEGIN RSA PRIVATE KEY-----\n{}",
        ];
        let mut rng = StdRng::seed_from_u64(2);
        for _ in 0..1500 {
            let secret = Alphanumeric.sample_string(&mut rng, 24);
            let form = forms.choose(&mut rng).unwrap();
            let original = format!("{} {} end", "é ".repeat(rng.random_range(0..30)), form.replace("{}", &secret));
            let masked = excerpt(&original, rng.random_range(0..200));
            assert!(!masked.contains(&secret[..6]), "{original} became {masked}");
        }
    }

    #[test]
    fn ordinary_text_is_left_alone() {
        for plain in [
            "Reset my password please",
            "max_tokens=500",
            "crm refused the credential: the server answered HTTP 401",
            "Invalid token: No such user",
            "https://example.com:8080/a@b",
            "task-management-system-2026",
        ] {
            assert_eq!(text(plain), plain);
        }
    }

    #[test]
    fn a_sample_masks_by_name_and_stays_small() {
        let value =
            json!({"body": "x".repeat(9000), "key": "ENG-1", "login": {"password": "hunter22"}, "ids": vec![1; 500]});
        let sample: Value = sample(&value, 2000, &|text| text.into()).parse().unwrap();
        assert_eq!((&sample["key"], &sample["login"]), (&json!("ENG-1"), &json!({"password": MASK})));
        let mut secrets = Vec::new();
        find_secrets(&value, false, &mut secrets);
        assert_eq!(secrets, ["hunter22"]);
        assert!(sample.to_string().len() < 500);
    }
}
