//! Finds the records in JSON, however it is wrapped.

use serde_json::Value;

use super::{BODIES, Expected, MAX_FIELDS, MAX_RECORDS, NAMES, Reading, Record, text};
use crate::JsonObject;
use crate::context::kinds;
use crate::context::words::{self, Vocabulary};
use crate::text::head;

const MAX_DEPTH: usize = 12;
/// Objects that hold a record's own fields.
const INLINE: Vocabulary = Vocabulary("fields properties attributes metadata profile node source commit data");
/// Parts of a response that are about the response.
const ENVELOPE: Vocabulary =
    Vocabulary("meta response_metadata pagination paging page_info links errors warnings headers columns schema");

type Fields = Vec<(String, Value)>;

pub(super) fn read(value: &Value, expected: Expected, reading: &mut Reading, depth: usize) {
    match value {
        _ if depth > MAX_DEPTH => {}
        Value::Array(items) => items.iter().for_each(|item| read_item(item, expected, None, reading, depth + 1)),
        Value::Object(object) if is_record(object, expected) => read_record(object, expected, None, reading, depth + 1),
        Value::Object(object) => read_envelope(object, expected, reading, depth + 1),
        Value::String(text) => text::read(text, expected, reading, depth + 1),
        _ => {}
    }
}

fn is_record(object: &JsonObject, expected: Expected) -> bool {
    let scalars = object.iter().filter(|(_, value)| value.is_string() || value.is_number());
    let fields = scalars.take(MAX_FIELDS).map(|(key, value)| (words::key(key), value.clone())).collect();
    let record = Record { kind: expected.kind.to_owned(), fields };
    record.name().is_some() || record.ids().next().is_some()
}

fn read_envelope(object: &JsonObject, expected: Expected, reading: &mut Reading, depth: usize) {
    note_paging(object, reading);
    // As in {"general": {"members": 4}, "random": {"members": 9}}.
    let first = object.values().next().and_then(Value::as_object).filter(|first| !first.is_empty());
    let alike = |value: &Value| value.as_object().zip(first).is_some_and(|(this, first)| this.keys().eq(first.keys()));
    if object.len() > 1 && object.values().all(alike) {
        reading.partial |= object.len() > MAX_RECORDS;
        for (name, inner) in
            object.iter().take(MAX_RECORDS).filter_map(|(name, value)| Some((name, value.as_object()?)))
        {
            let mut fields = Fields::new();
            flatten(inner, &mut fields, 0);
            fields.push(("name".into(), name.as_str().into()));
            reading.add(expected.kind, fields);
        }
        return;
    }
    for (key, value) in object.iter().take(MAX_RECORDS) {
        let key = words::key(key);
        let kind = kinds::named(&key);
        let is_payload = kind.is_none() || BODIES.contains(&key.as_str());
        if !ENVELOPE.has(&key) && (is_payload || !value.is_string()) {
            let kind = kind.as_deref().filter(|_| !value.is_string()).unwrap_or(expected.kind);
            read(value, Expected { kind, ..expected }, reading, depth);
        }
    }
}

fn note_paging(object: &JsonObject, reading: &mut Reading) {
    let nested =
        object.iter().filter(|(key, _)| ENVELOPE.has(&words::key(key))).filter_map(|(_, value)| value.as_object());
    for (key, value) in object.iter().chain(nested.flatten()).take(MAX_RECORDS) {
        let words = words::split(key);
        let set = !(value.is_null() || value == false || value == "");
        reading.partial |= set && Vocabulary("next more cursor truncated incomplete").find(&words).is_some();
        if matches!(words.join("_").as_str(), "total" | "total_count" | "total_results" | "total_size") {
            reading.total = value.as_u64().and_then(|total| total.try_into().ok());
        }
    }
}

fn read_item(item: &Value, expected: Expected, folder: Option<&str>, reading: &mut Reading, depth: usize) {
    match item {
        _ if reading.records.len() >= MAX_RECORDS => reading.partial = true,
        // An MCP text block, which some servers repeat inside their structured content.
        Value::Object(block) if block.len() == 2 && item["type"] == "text" => {
            read(&item["text"], expected, reading, depth)
        }
        Value::Object(object) => read_record(object, expected, folder, reading, depth),
        Value::String(name) if name.len() <= 200 && !name.contains('\n') => {
            text::add_name(name, expected.kind, reading)
        }
        other => read(other, expected, reading, depth),
    }
}

fn read_record(object: &JsonObject, expected: Expected, folder: Option<&str>, reading: &mut Reading, depth: usize) {
    if depth > MAX_DEPTH {
        return;
    }
    note_paging(object, reading);
    let mut record = Record { kind: expected.kind.to_owned(), fields: Fields::new() };
    flatten(object, &mut record.fields, 0);
    // Where the call does not say what its records are, each may say so itself.
    let vague = [kinds::ITEMS, kinds::FOLDERS, kinds::FILES].contains(&expected.kind);
    let declared = record.text(&["entity_type", "type", "kind", "object"]).filter(|kind| vague && kind.len() < 30);
    if let Some(kind) = declared.and_then(kinds::named) {
        record.kind = kind;
    }
    let in_tree = [kinds::FOLDERS, kinds::FILES].contains(&record.kind.as_str());
    if in_tree && record.name().is_some_and(text::is_clutter) {
        return;
    }
    if let Some(name) = record.name().filter(|_| in_tree && record.get("path").is_none()) {
        let path = folder.map_or(name.to_owned(), |folder| format!("{folder}/{name}"));
        record.fields.push(("path".into(), path.into()));
    }
    let path = record.text(&["path"]).map(str::to_owned);
    reading.add(&record.kind, record.fields);

    for (key, items) in object.iter().filter_map(|(key, value)| Some((words::key(key), value.as_array()?))) {
        let nested = |item: &&Value| item.as_object().is_some_and(|inner| !is_mention(inner) || key == "children");
        let kind = kinds::named(&key);
        // Unnamed lists within a record are mostly layout, such as the blocks of a chat message.
        if (kind.is_some() || key == "children" || depth <= 1) && !Vocabulary("blocks reactions parents").has(&key) {
            let expected = Expected { kind: kind.as_deref().unwrap_or(expected.kind), ..expected };
            for item in items.iter().filter(|item| nested(item) || (depth <= 1 && item.is_object())) {
                read_item(item, expected, path.as_deref(), reading, depth + 1);
            }
        }
    }
}

/// Whether an object only points at something, as a label or an assignee does.
fn is_mention(object: &JsonObject) -> bool {
    name_of(object).is_some() && !BODIES.iter().any(|&key| key != "description" && object.contains_key(key))
}

fn name_of(object: &JsonObject) -> Option<&Value> {
    let fields: Vec<(String, &Value)> =
        object.iter().take(MAX_FIELDS).map(|(key, value)| (words::key(key), value)).collect();
    let named =
        |name: &str| fields.iter().find(|(key, value)| key == name && value.is_string()).map(|(_, value)| *value);
    NAMES.into_iter().chain(["email", "plain_text", "date_time", "value"]).find_map(named)
}

fn flatten(object: &JsonObject, fields: &mut Fields, depth: usize) {
    let mut inline = Vec::new();
    for (key, value) in object.iter().take(4 * MAX_FIELDS) {
        let key = words::key(head(key, 64));
        let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        for item in items.iter().take(12).filter(|_| key != "children") {
            match item {
                Value::String(_) | Value::Number(_) => fields.push((key.clone(), item.clone())),
                Value::Object(inner) if INLINE.has(&key) && depth < 3 => inline.push(inner),
                Value::Object(inner) => {
                    // Rich text, as in {"title": [{"plain_text": "Roadmap"}]}.
                    let rich = || inner.values().find_map(|value| name_of(value.get(0)?.as_object()?));
                    fields.extend(name_of(inner).or_else(rich).map(|name| (key.clone(), name.clone())));
                    for part in ["id", "date", "email"] {
                        let value = inner.get(part).filter(|value| value.is_string() || value.is_number());
                        fields.extend(value.map(|value| (format!("{key}_{part}"), value.clone())));
                    }
                }
                _ => {}
            }
        }
    }
    inline.into_iter().for_each(|inner| flatten(inner, fields, depth + 1));
}
