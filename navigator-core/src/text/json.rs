//! Writes JSON. `serde_json` escapes text a byte at a time, which is most of the cost of relaying a large result.

use json_escape_simd::escape_into;
use serde_json::Value;

/// Escaping sets aside six times its input, so a long text is escaped in pieces of this size.
const PIECE_BYTES: usize = 8 << 10;

/// The same compact JSON as `serde_json` writes, made several times faster where the value holds long strings.
///
/// It is public for `navigator-server` alone, and no part of the API.
#[doc(hidden)]
pub fn compact_json(value: &Value) -> String {
    let mut json = Vec::with_capacity(1024);
    write_json(value, &mut json);
    String::from_utf8(json).expect("only ASCII is replaced or added")
}

/// JavaScript servers that cut a string inside an emoji send half of a surrogate pair, which Rust can't hold.
///
/// It is public for `navigator-server` alone, and no part of the API.
#[doc(hidden)]
pub fn without_lone_surrogates(mut rest: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let mut mended = String::with_capacity(rest.len());
    while let Some(position) = rest.find('\\') {
        mended.push_str(&rest[..position]);
        rest = &rest[position..];
        let (length, lone) = match unit(rest) {
            Some(0xD800..=0xDBFF) if matches!(unit(&rest[6..]), Some(0xDC00..=0xDFFF)) => (12, false),
            Some(0xD800..=0xDFFF) => (6, true),
            _ => (if rest.starts_with("\\\\") { 2 } else { 1 }, false),
        };
        mended.push_str(if lone { "\\ufffd" } else { &rest[..length] });
        rest = &rest[length..];
    }
    mended + rest
}

/// Appends [`compact_json`].
///
/// It is public for `navigator-server` alone, and no part of the API.
#[doc(hidden)]
pub fn write_json(value: &Value, json: &mut Vec<u8>) {
    match value {
        Value::String(text) if text.len() > PIECE_BYTES => {
            json.push(b'"');
            append_escaped(text, json);
            json.push(b'"');
        }
        Value::String(text) => escape_into(text, json),
        Value::Array(items) => {
            json.push(b'[');
            for (position, item) in items.iter().enumerate() {
                json.extend((position > 0).then_some(b','));
                write_json(item, json);
            }
            json.push(b']');
        }
        Value::Object(fields) => {
            json.push(b'{');
            for (position, (name, field)) in fields.iter().enumerate() {
                json.extend((position > 0).then_some(b','));
                escape_into(name, json);
                json.push(b':');
                write_json(field, json);
            }
            json.push(b'}');
        }
        // Writing to memory can't fail.
        scalar => drop(serde_json::to_writer(json, scalar)),
    }
}

/// Goes on with the string that `json` ends in.
pub(crate) fn append_escaped(mut text: &str, json: &mut Vec<u8>) {
    json.reserve(text.len() + text.len() / 4 + 7 * PIECE_BYTES);
    while !text.is_empty()
        && let Some(last) = json.pop()
    {
        let piece;
        (piece, text) = text.split_at(text.floor_char_boundary(PIECE_BYTES));
        // Each piece comes in quotes. The first stands in for the last byte before it, until that is put back.
        let start = json.len();
        escape_into(piece, json);
        json[start] = last;
        json.pop();
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn any_value_is_written_as_serde_json_writes_it() {
        let letters: Vec<char> = ('\0'..='\u{a2}').chain("\"\"\"\\\\\\ܜé€\u{2028}😀".chars()).collect();
        let mut rng = StdRng::seed_from_u64(8);
        for _ in 0..5000 {
            let mut text =
                || (0..rng.random_range(0..40)).map(|_| letters.choose(&mut rng).unwrap()).collect::<String>();
            let value =
                json!({text(): [text(), u64::MAX, -0.1, 1e300, null, true, [], {}], "z": {"b": text(), "a": 1}});
            assert_eq!(compact_json(&value), value.to_string());
        }
        for letters_in_all in (PIECE_BYTES / 2..4 * PIECE_BYTES).step_by(211) {
            let long = json!([(0..letters_in_all).map(|_| letters.choose(&mut rng).unwrap()).collect::<String>(), 1]);
            assert!(compact_json(&long) == serde_json::to_string(&long).unwrap());
        }
    }
}
