//! An operation's request body: which of its forms is used, what the model is asked for, and what is sent.

use std::collections::HashMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures::{FutureExt, TryStreamExt};
use reqwest::multipart::{Form, Part};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::document::Document;
use super::schema::standalone;
use super::style::{self, Names, Spelling, Style, plain};
use super::supplied::Supplied;

/// From the one that a model writes best.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Json,
    Form,
    Multipart,
    Text,
    Bytes,
}

impl Kind {
    fn of(media_type: &str) -> Self {
        match media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase().as_str() {
            "application/x-www-form-urlencoded" => Self::Form,
            "multipart/form-data" => Self::Multipart,
            // Lines of JSON are not one value.
            kind if kind.ends_with("ndjson") || kind.ends_with("jsonl") => Self::Text,
            kind if kind.ends_with("json") || kind == "*/*" => Self::Json,
            kind if kind.starts_with("text/") || kind.ends_with("xml") || kind.ends_with("yaml") => Self::Text,
            _ => Self::Bytes,
        }
    }
}

/// Least for the form that is used. JSON Patch and its like are JSON too, and plain JSON comes before them.
pub(super) fn preference(media_type: &str) -> (u8, bool) {
    (Kind::of(media_type) as u8, !media_type.starts_with("application/json"))
}

pub(super) struct Body {
    kind: Kind,
    media_type: String,
    /// The fields of a form that are not sent in the usual way.
    fields: HashMap<String, Field>,
}

#[derive(Default)]
struct Field {
    spelling: Option<Spelling>,
    media_type: Option<String>,
    is_file: bool,
}

impl Body {
    /// The body and the schema of the parameter `body`.
    pub(super) fn read(document: &Document, body: &Value, budget: usize) -> Result<Option<(Self, Value)>, String> {
        let offered = body["content"].as_object().into_iter().flatten();
        let Some((media_type, media)) = offered.min_by_key(|(it, _)| preference(it)) else {
            return Ok(None);
        };
        let kind = Kind::of(media_type);
        let mut schema = match kind {
            Kind::Text => json!({"type": "string", "contentMediaType": media_type}),
            Kind::Bytes => file_schema(),
            _ => standalone(document, &media["schema"], budget)?,
        };
        let mut fields = HashMap::<String, Field>::new();
        for (name, encoding) in media["encoding"].as_object().into_iter().flatten() {
            let style = match encoding["style"].as_str() {
                Some("deepObject") => Some(Style::Deep),
                Some("spaceDelimited") => Some(Style::Form("%20")),
                Some("pipeDelimited") => Some(Style::Form("%7C")),
                named => (named.is_some() || encoding["explode"].is_boolean()).then_some(Style::Form(",")),
            };
            let media_type = encoding["contentType"].as_str().filter(|it| !it.contains([',', '*'])).map(str::to_owned);
            let spelling = style.map(|style| Spelling::of(style, encoding["explode"].as_bool()));
            fields.insert(name.clone(), Field { spelling, media_type, is_file: false });
        }
        if kind == Kind::Multipart {
            mark_files(&mut schema, &mut fields);
        }
        if let (Some(schema), Some(description)) = (schema.as_object_mut(), body["description"].as_str()) {
            schema.entry("description").or_insert(description.into());
        }
        let media_type = match kind {
            _ if !media_type.contains('*') => media_type,
            Kind::Json => "application/json",
            Kind::Text => "text/plain",
            _ => "application/octet-stream",
        };
        Ok(Some((Self { kind, media_type: media_type.to_owned(), fields }, schema)))
    }

    /// The media type and the bytes.
    pub(super) fn encode(&self, body: &RawValue, supplied: &Supplied) -> Result<(String, Vec<u8>), String> {
        let value = || serde_json::from_str::<Value>(body.get()).map_err(|error| format!("`body`: {error}"));
        let fields = || match value()? {
            Value::Object(fields) => Ok(fields),
            _ => Err("`body` must be an object of the form's fields".to_owned()),
        };
        let bytes = match self.kind {
            Kind::Json => body.get().into(),
            Kind::Text => plain(&value()?).into(),
            Kind::Bytes => file_content("body", &value()?)?,
            Kind::Form => {
                let (fields, mut pairs) = (fields()?, Vec::new());
                let names = Names::new(fields.keys());
                for (name, value) in fields {
                    let usual = Spelling::of(if value.is_object() { Style::Json } else { Style::Form(",") }, None);
                    let spelling = self.fields.get(&name).and_then(|it| it.spelling).unwrap_or(usual);
                    pairs.extend(names.pairs(spelling, &name, &value)?);
                }
                pairs.iter().try_for_each(|(name, _)| supplied.refuse_query(name))?;
                style::encoded(&pairs).into()
            }
            Kind::Multipart => {
                let mut form = Form::new();
                for (name, value) in fields()? {
                    supplied.refuse_query(&name)?;
                    let items = if let Value::Array(items) = value { items } else { vec![value] };
                    for item in items.iter().filter(|item| !item.is_null()) {
                        form = form.part(name.clone(), self.part(&name, item)?);
                    }
                }
                let media_type = format!("multipart/form-data; boundary={}", form.boundary());
                // Every part is in memory, so nothing is waited for.
                let bytes = form.into_stream().map_ok(Vec::from).try_concat().now_or_never().and_then(Result::ok);
                return Ok((media_type, bytes.ok_or("the form can't be written")?));
            }
        };
        Ok((self.media_type.clone(), bytes))
    }

    fn part(&self, name: &str, value: &Value) -> Result<Part, String> {
        let field = self.fields.get(name);
        let declared = field.and_then(|field| field.media_type.as_deref());
        let (part, media_type) = if field.is_some_and(|field| field.is_file) {
            let file_name = value["filename"].as_str().unwrap_or(name);
            if file_name.contains(char::is_control) {
                return Err(format!("the `filename` of `{name}` holds a line break or another control character"));
            }
            let part = Part::bytes(file_content(name, value)?).file_name(file_name.to_owned());
            (part, value["content_type"].as_str().or(declared).or(Some("application/octet-stream")))
        } else {
            (Part::text(plain(value)), declared.or(value.is_object().then_some("application/json")))
        };
        match media_type {
            Some(media_type) => part.mime_str(media_type).map_err(|_| format!("`{name}` has no valid `content_type`")),
            None => Ok(part),
        }
    }
}

/// A model can't write bytes, and a path would let it read the gateway's own files.
fn file_schema() -> Value {
    let text = json!({"type": "string"});
    json!({
        "type": "object",
        "description": "A file. Give its content as `text` or as `base64`.",
        "properties": {"filename": text, "content_type": text, "text": text, "base64": text},
    })
}

fn file_content(name: &str, file: &Value) -> Result<Vec<u8>, String> {
    match (file["text"].as_str(), file["base64"].as_str()) {
        (Some(text), None) => Ok(text.into()),
        (None, Some(encoded)) => {
            BASE64_STANDARD.decode(encoded).map_err(|error| format!("`base64` of `{name}`: {error}"))
        }
        _ => Err(format!("`{name}` is a file, and needs either `text` or `base64`")),
    }
}

/// Notes the fields that are files, and asks for each as [`file_schema`] does.
fn mark_files(schema: &mut Value, fields: &mut HashMap<String, Field>) {
    for keyword in ["allOf", "anyOf"] {
        let parts = schema.get_mut(keyword).and_then(Value::as_array_mut);
        parts.into_iter().flatten().for_each(|part| mark_files(part, fields));
    }
    for (name, property) in schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten() {
        let item = if property["items"].is_object() { &mut property["items"] } else { property };
        if item["format"] == "binary" || (item["contentMediaType"].is_string() && item["contentEncoding"].is_null()) {
            *item = file_schema();
            fields.entry(name.clone()).or_default().is_file = true;
        }
    }
}
