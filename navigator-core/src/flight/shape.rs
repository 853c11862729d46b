//! What a JSON text would cost as a tree, told without building one.

use memchr::memchr2;
use serde_json::Value;

/// A value in a vector, which is on average a third empty.
const VALUE: usize = size_of::<Value>() * 3 / 2;
/// An object's key, its hash and its place in the index.
const KEY: usize = 96;
/// The smallest allocation of an array or an object has room for four.
const CONTAINER: usize = size_of::<Value>() * 2;

/// A text whose tree would take more than this is *dense*, and is kept as text where nothing needs the tree.
pub const DENSE: usize = 16 << 20;

/// The measures of a JSON text. Those of anything else are of no use, and do no harm.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Shape {
    /// About how many bytes its tree takes, besides the text of its strings.
    pub tree_bytes: usize,
    /// The levels of arrays and objects.
    pub depth: usize,
}

impl Shape {
    /// Measures a text in one pass.
    pub fn of(json: &[u8]) -> Self {
        let (mut shape, mut depth, mut position) = (Self::default(), 0_usize, 0);
        while let Some(&byte) = json.get(position) {
            position += 1;
            match byte {
                b'"' => position = end_of_string(json, position),
                b',' => shape.tree_bytes += VALUE,
                b':' => shape.tree_bytes += KEY,
                b'[' | b'{' => {
                    depth += 1;
                    shape = Self { tree_bytes: shape.tree_bytes + CONTAINER + VALUE, depth: shape.depth.max(depth) };
                }
                b']' | b'}' => depth = depth.saturating_sub(1),
                _ => {}
            }
        }
        shape
    }

    /// No less than [`tree_bytes`](Self::tree_bytes), and no more where that would matter. It is many times faster for
    /// long strings, since it need not find their ends.
    pub fn most_tree_bytes(json: &[u8]) -> usize {
        // Sums that fit in a byte are vectorised well.
        let weigh = |part: &[u8]| {
            let count = |(members, containers): (u8, u8), &byte: &u8| {
                let (is_member, is_container) = ((byte == b',') | (byte == b':'), (byte == b'[') | (byte == b'{'));
                (members + u8::from(is_member), containers + u8::from(is_container))
            };
            let (members, containers) = part.iter().fold((0, 0), count);
            usize::from(members) * VALUE.max(KEY) + usize::from(containers) * (CONTAINER + VALUE)
        };
        let most: usize = json.chunks(224).map(weigh).sum();
        if most <= (json.len() * 2).clamp(32 << 10, DENSE / 4) { most } else { Self::of(json).tree_bytes }
    }
}

/// What a tree holds.
#[derive(Default)]
pub(crate) struct Size {
    pub(crate) tree_bytes: usize,
    pub(crate) text_bytes: usize,
}

impl Size {
    /// Measures a tree, and frees what its strings and arrays have kept of a larger past.
    pub(crate) fn after_trimming(value: &mut Value) -> Self {
        let mut size = Self::default();
        size.add(value);
        size
    }

    fn add(&mut self, value: &mut Value) {
        self.tree_bytes += VALUE;
        match value {
            Value::String(text) => {
                if text.capacity() / 2 > text.len() {
                    *text = text.as_str().to_owned();
                }
                self.text_bytes += text.len();
            }
            Value::Array(items) => {
                items.shrink_to(2 * items.len());
                items.iter_mut().for_each(|item| self.add(item));
            }
            Value::Object(fields) => {
                self.tree_bytes += CONTAINER + KEY * fields.len();
                self.text_bytes += fields.keys().map(String::len).sum::<usize>();
                fields.values_mut().for_each(|field| self.add(field));
            }
            _ => {}
        }
    }
}

/// The position after the closing quote of the string whose text starts at `position`.
pub(super) fn end_of_string(json: &[u8], mut position: usize) -> usize {
    while let Some(found) = json.get(position..).and_then(|rest| memchr2(b'"', b'\\', rest)) {
        if json[position + found] == b'"' {
            return position + found + 1;
        }
        position += found + 2;
    }
    json.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn punctuation_counts_only_outside_strings() {
        let (plain, noisy) = (br#"{"a":["",""]}"#, br#"{"a":["[[{,:\\","\"]]]],"]}"#);
        assert_eq!((Shape::of(noisy), Shape::of(plain).depth), (Shape::of(plain), 2));
        assert!(Shape::most_tree_bytes(noisy) >= Shape::of(noisy).tree_bytes);
        let prose = format!(r#"["{}"]"#, "a, b: ".repeat(100_000));
        assert_eq!(Shape::most_tree_bytes(prose.as_bytes()), CONTAINER + VALUE);
        assert_eq!(Shape::of(br#"["cut \"#).depth, 1);
    }
}
