//! Writes JSON. `serde_json` escapes text a byte at a time, which was most of the cost of relaying a large result.

use serde_json::Value;

/// The same compact JSON as `serde_json` writes, made several times faster where the value holds long strings.
pub fn compact_json(value: &Value) -> String {
    let mut json = Vec::with_capacity(1024);
    write_value(value, &mut json);
    String::from_utf8(json).expect("only ASCII is replaced or added")
}

fn write_value(value: &Value, json: &mut Vec<u8>) {
    match value {
        Value::String(text) => write_string(text, json),
        Value::Array(items) => {
            json.push(b'[');
            for (position, item) in items.iter().enumerate() {
                json.extend((position > 0).then_some(b','));
                write_value(item, json);
            }
            json.push(b']');
        }
        Value::Object(fields) => {
            json.push(b'{');
            for (position, (name, field)) in fields.iter().enumerate() {
                json.extend((position > 0).then_some(b','));
                write_string(name, json);
                json.push(b':');
                write_value(field, json);
            }
            json.push(b'}');
        }
        // Writing to memory can't fail.
        scalar => drop(serde_json::to_writer(json, scalar)),
    }
}

fn write_string(text: &str, json: &mut Vec<u8>) {
    let mut rest = text.as_bytes();
    json.reserve(rest.len() + rest.len() / 4);
    json.push(b'"');
    while let Some(word) = rest.first_chunk() {
        // Copying a whole word and taking some back is cheaper than a copy of varying length.
        json.extend_from_slice(word);
        match plain_bytes(*word) {
            8 => rest = &rest[8..],
            plain => {
                json.truncate(json.len() - 8 + plain);
                write_byte(rest[plain], json);
                rest = &rest[plain + 1..];
            }
        }
    }
    rest.iter().for_each(|&byte| write_byte(byte, json));
    json.push(b'"');
}

/// How many bytes come before the first that needs an escape.
fn plain_bytes(word: [u8; 8]) -> usize {
    let (word, each) = (u64::from_le_bytes(word), |byte| u64::from_le_bytes([byte; 8]));
    // Sets the top bit of the first byte that is under the bound, and of none before it.
    let under = |bytes: u64, bound| bytes.wrapping_sub(each(bound)) & !bytes;
    let special = under(word, b' ') | under(word ^ each(b'"'), 1) | under(word ^ each(b'\\'), 1);
    (special & each(0x80)).trailing_zeros() as usize / 8
}

#[inline(always)]
fn write_byte(byte: u8, json: &mut Vec<u8>) {
    let digit = |value: u8| b"0123456789abcdef"[usize::from(value & 15)];
    match byte {
        b'"' | b'\\' => json.extend_from_slice(&[b'\\', byte]),
        b' '.. => json.push(byte),
        b'\n' => json.extend_from_slice(b"\\n"),
        b'\r' => json.extend_from_slice(b"\\r"),
        b'\t' => json.extend_from_slice(b"\\t"),
        0x08 => json.extend_from_slice(b"\\b"),
        0x0c => json.extend_from_slice(b"\\f"),
        _ => json.extend_from_slice(&[b'\\', b'u', b'0', b'0', digit(byte >> 4), digit(byte)]),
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
    }
}
