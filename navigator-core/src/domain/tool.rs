//! Tool definitions, kept as the server gave them.

use std::collections::HashMap;
use std::sync::Arc;

use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::{Digest, Error, Result, ServerName};

/// A JSON object. Its keys keep their order.
pub type JsonObject = Map<String, Value>;

const MAX_NAME_BYTES: usize = 512;

/// One tool's MCP definition. Fields that Navigator does not know are kept, and it serializes to that definition.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(transparent)]
pub struct Tool {
    definition: JsonObject,
    #[serde(skip)]
    digest: Digest,
    /// A call asks for it at every step.
    #[serde(skip)]
    name: Box<str>,
}

impl Tool {
    /// A tool with the three usual fields.
    pub fn new(name: impl Into<String>, description: impl Into<String>, input_schema: Value) -> Self {
        let fields =
            [("name", name.into().into()), ("description", description.into().into()), ("inputSchema", input_schema)];
        Self::sealed(fields.into_iter().map(|(key, value)| (key.to_owned(), value)).collect())
    }

    /// Reads an entry of a `tools/list` result. It fails only without a usable name: a missing input schema becomes
    /// one that accepts any object.
    pub fn from_json(definition: Value) -> Result<Self> {
        let Value::Object(mut definition) = definition else {
            return Err(Error::invalid("a tool definition is not a JSON object"));
        };
        match definition.get("name").and_then(Value::as_str) {
            None | Some("") => return Err(Error::invalid("a tool definition has no name")),
            Some(name) if name.len() > MAX_NAME_BYTES => {
                return Err(Error::invalid(format!("a tool's name is longer than {MAX_NAME_BYTES} bytes")));
            }
            Some(_) => {}
        }
        if !definition.get("inputSchema").is_some_and(Value::is_object) {
            definition.insert("inputSchema".into(), json!({"type": "object"}));
        }
        Ok(Self::sealed(definition))
    }

    /// Sets one field of the definition, such as `annotations` or `outputSchema`.
    pub fn with(mut self, field: &str, value: Value) -> Self {
        self.definition.insert(field.to_owned(), value);
        Self::sealed(self.definition)
    }

    fn sealed(definition: JsonObject) -> Self {
        let digest = Digest::of([serde_json::to_vec(&definition).unwrap_or_default()]);
        let name = definition.get("name").and_then(Value::as_str).unwrap_or_default().into();
        Self { definition, digest, name }
    }

    /// The name that the server knows it by.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The description, or an empty string.
    pub fn description(&self) -> &str {
        self.definition.get("description").and_then(Value::as_str).unwrap_or_default()
    }

    /// The JSON Schema of its parameters.
    pub fn input_schema(&self) -> &Value {
        self.definition.get("inputSchema").unwrap_or(&Value::Null)
    }

    /// The JSON Schema of its structured result.
    pub fn output_schema(&self) -> Option<&Value> {
        self.object("outputSchema")
    }

    /// The server's own claims about the tool.
    pub fn annotations(&self) -> Option<&Value> {
        self.object("annotations")
    }

    /// Whether the server says that the tool changes nothing. `None` when it does not say.
    pub fn read_only(&self) -> Option<bool> {
        self.hint("readOnlyHint")
    }

    /// Whether the server says that the tool may destroy data. `None` when it does not say.
    pub fn destructive(&self) -> Option<bool> {
        if self.read_only() == Some(true) { Some(false) } else { self.hint("destructiveHint") }
    }

    /// Whether the server says that a second identical call does no harm.
    pub fn is_repeatable(&self) -> bool {
        self.read_only() == Some(true) || self.hint("idempotentHint") == Some(true)
    }

    /// The whole definition.
    pub fn definition(&self) -> &JsonObject {
        &self.definition
    }

    /// The hash of the whole definition.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    fn object(&self, field: &str) -> Option<&Value> {
        self.definition.get(field).filter(|value| value.is_object())
    }

    fn hint(&self, name: &str) -> Option<bool> {
        self.annotations()?.get(name)?.as_bool()
    }
}

/// Some or all of one server's tools. It never changes, so work derived from it can be cached by its digest.
#[derive(Debug)]
pub struct ToolSet {
    server: ServerName,
    tools: Vec<Arc<Tool>>,
    positions: HashMap<String, usize>,
    digest: Digest,
}

impl ToolSet {
    /// Keeps the tools in order. Of two with one name, the first stays.
    pub fn new(server: impl Into<ServerName>, tools: impl IntoIterator<Item = impl Into<Arc<Tool>>>) -> Self {
        let server = server.into();
        let mut positions = HashMap::new();
        let mut kept: Vec<Arc<Tool>> = Vec::new();
        for tool in tools.into_iter().map(Into::into) {
            positions.entry(tool.name().to_owned()).or_insert_with(|| {
                kept.push(tool);
                kept.len() - 1
            });
        }
        let digests = kept.iter().map(|tool| tool.digest.as_bytes().as_slice());
        let digest = Digest::of(std::iter::once(server.as_str().as_bytes()).chain(digests));
        Self { server, tools: kept, positions, digest }
    }

    /// The server that the tools belong to.
    pub fn server(&self) -> &ServerName {
        &self.server
    }

    /// The tools, in the server's order.
    pub fn tools(&self) -> &[Arc<Tool>] {
        &self.tools
    }

    /// The tool with exactly this name.
    pub fn get(&self, name: &str) -> Option<&Arc<Tool>> {
        self.positions.get(name).map(|&position| &self.tools[position])
    }

    /// The hash of the server's name and of every definition.
    pub fn digest(&self) -> Digest {
        self.digest
    }
}
