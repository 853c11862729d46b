//! A tool's parameters, read loosely from its input schema.

use serde_json::Value;

use super::words::{Vocabulary, split};
use crate::Tool;
use crate::text::head;

const MAX_PARAMETERS: usize = 100;

pub(super) struct Parameter<'a> {
    pub(super) name: &'a str,
    pub(super) words: Vec<String>,
    pub(super) required: bool,
    /// Its schema, then what that refers to or offers as alternatives.
    schemas: Vec<&'a Value>,
}

/// The required parameters first. One that is required but not described is there too.
pub(super) fn parameters(tool: &Tool) -> Vec<Parameter<'_>> {
    let root = tool.input_schema();
    let required: Vec<&str> =
        root["required"].as_array().into_iter().flatten().filter_map(Value::as_str).take(MAX_PARAMETERS).collect();
    let declared = root["properties"].as_object().into_iter().flatten().map(|(name, _)| name.as_str());
    let optional = declared.filter(|name| !required.contains(name)).take(MAX_PARAMETERS);
    let parameter = |name| {
        let mut schemas = vec![&root["properties"][name]];
        let mut at = 0;
        while let Some(&schema) = schemas.get(at).filter(|_| schemas.len() < 16) {
            let target = schema["$ref"].as_str().and_then(|target| root.pointer(target.strip_prefix('#')?));
            let options = ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten();
            schemas.extend(target.into_iter().chain(options.take(16)).chain(schema.get("items")));
            at += 1;
        }
        Parameter { name, words: split(name), required: required.contains(&name), schemas }
    };
    required.iter().copied().chain(optional).map(parameter).collect()
}

impl<'a> Parameter<'a> {
    pub(super) fn field(&self, keyword: &str) -> Option<&'a Value> {
        self.schemas.iter().find_map(|schema| schema.get(keyword).filter(|value| !value.is_null()))
    }

    pub(super) fn description(&self) -> &'a str {
        head(self.field("description").and_then(Value::as_str).unwrap_or_default(), 1024)
    }

    pub(super) fn default(&self) -> Option<&'a Value> {
        self.field("default")
    }

    /// Its JSON type, or `string` when the schema does not say.
    pub(super) fn kind(&self) -> &'a str {
        self.kinds().next().unwrap_or("string")
    }

    /// The type of its value, or of its items when it is an array.
    pub(super) fn item_kind(&self) -> &'a str {
        self.kinds().find(|&kind| kind != "array").unwrap_or("string")
    }

    fn kinds(&self) -> impl Iterator<Item = &'a str> {
        let types = self.schemas.iter().map(|&schema| &schema["type"]);
        let types = types.flat_map(|kind| kind.as_array().map_or(std::slice::from_ref(kind), Vec::as_slice));
        types.filter_map(Value::as_str).filter(|&kind| kind != "null")
    }

    /// The values that its schema allows, when it lists them.
    pub(super) fn choices(&self) -> Vec<Value> {
        let listed = self.schemas.iter().filter_map(|schema| schema["enum"].as_array()).flatten();
        let constant = self.schemas.iter().filter_map(|schema| schema.get("const"));
        listed.chain(constant).filter(|value| !value.is_null()).take(100).cloned().collect()
    }

    /// Whether it selects what a tool of many purposes does.
    pub(super) fn is_action(&self) -> bool {
        matches!(self.words.as_slice(), [word] if Vocabulary("action operation op method command verb").has(word))
    }

    /// A value in the form that the parameter takes: `"7"` as a number, one id as a list of one.
    pub(super) fn shaped(&self, value: &Value) -> Option<Value> {
        let item = match (self.item_kind(), value) {
            ("integer" | "number", Value::String(text)) => text.parse::<i64>().ok()?.into(),
            ("string", Value::Number(number)) => number.to_string().into(),
            ("string", Value::String(_)) | ("integer" | "number", Value::Number(_)) | ("boolean", Value::Bool(_)) => {
                value.clone()
            }
            _ => return None,
        };
        Some(if self.kind() == "array" { Value::Array(vec![item]) } else { item })
    }
}
