//! JSON-RPC messages, read in one pass with their payloads kept as plain JSON.

use std::sync::LazyLock;

use navigator_core::{JsonObject, LogLevel};
use rmcp::model::{ErrorData, Implementation, JsonRpcVersion2_0, ProtocolVersion};
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::failure::Failure;

pub(super) static CLIENT: LazyLock<Implementation> =
    LazyLock::new(|| Implementation::new("navigator", env!("CARGO_PKG_VERSION")));

/// The result of a request, or why there is none.
pub(super) type Answer = Result<Value, Failure>;

/// A request from a server.
#[derive(Debug)]
pub(super) struct Question {
    pub(super) id: Value,
    pub(super) method: String,
    pub(super) params: Value,
}

/// A message from a server.
#[derive(Debug)]
pub(super) enum Incoming {
    /// The id is absent when it is not one that this client could have sent.
    Answer {
        id: Option<u64>,
        answer: Answer,
    },
    Question(Question),
    Notification {
        method: String,
        params: Value,
    },
}

#[derive(Deserialize)]
#[serde(bound = "Payload: Deserialize<'de>")]
struct Envelope<Payload> {
    jsonrpc: Option<IgnoredAny>,
    #[serde(default)]
    id: Value,
    method: Option<String>,
    params: Option<Payload>,
    #[serde(default, deserialize_with = "even_null")]
    result: Option<Payload>,
    error: Option<Payload>,
}

fn even_null<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

impl Envelope<Value> {
    fn classify(self) -> Option<Incoming> {
        // A JSON log line may have an `id` and a `result` too.
        let Self { jsonrpc: Some(_), id, method, params, result, error } = self else { return None };
        let params = params.unwrap_or_default();
        Some(match (method, error) {
            (Some(method), _) if id.is_null() => Incoming::Notification { method, params },
            (Some(method), _) => Incoming::Question(Question { id, method, params }),
            (None, Some(error)) => Incoming::Answer { id: own_id(&id), answer: Err(Failure::from_rpc(error)) },
            (None, None) => Incoming::Answer { id: own_id(&id), answer: Ok(result?) },
        })
    }
}

/// Reads a request id or progress token. Some servers send a number back as a string.
pub(super) fn own_id(id: &Value) -> Option<u64> {
    id.as_u64().or_else(|| id.as_str()?.parse().ok())
}

/// The messages in one line, event or body: several in a batch, and none in what is not JSON-RPC.
pub(super) fn parse(bytes: &[u8]) -> Vec<Incoming> {
    match bytes.trim_ascii_start().first() {
        Some(b'{') => parse_one(bytes).into_iter().collect(),
        Some(b'[') if serde_json::from_slice::<IgnoredAny>(bytes).is_ok() => {
            let batch: Vec<&RawValue> = serde_json::from_slice(bytes).unwrap_or_default();
            let objects = batch.into_iter().map(RawValue::get).filter(|entry| entry.starts_with('{'));
            objects.filter_map(|entry| parse_one(entry.as_bytes())).collect()
        }
        // A byte order mark, or output that lacks its line break, may stand before a message.
        _ => {
            let start = bytes.windows(2).position(|pair| pair == b"{\"");
            start.and_then(|start| parse_one(&bytes[start..])).into_iter().collect()
        }
    }
}

fn parse_one(bytes: &[u8]) -> Option<Incoming> {
    match serde_json::from_slice::<Envelope<Value>>(bytes) {
        Ok(envelope) => envelope.classify(),
        Err(_) => salvage(&without_lone_surrogates(&String::from_utf8_lossy(bytes))),
    }
}

/// Saves what it can of a message that did not parse, so that its request is answered and does not wait in vain.
fn salvage(text: &str) -> Option<Incoming> {
    #[derive(Deserialize)]
    struct Page<'a> {
        #[serde(borrow)]
        tools: Vec<&'a RawValue>,
        #[serde(default, rename = "nextCursor")]
        next_cursor: Value,
        /// Marks a tool's result, which must not be taken for a page whatever other fields it has.
        #[serde(alias = "structuredContent")]
        content: Option<IgnoredAny>,
    }

    let problem = match serde_json::from_str::<Envelope<Value>>(text) {
        Ok(envelope) => return envelope.classify(),
        Err(problem) => problem,
    };
    let raw = serde_json::from_str::<Envelope<&RawValue>>(text).ok();
    let result = raw.as_ref().and_then(|raw| raw.result).map(RawValue::get).filter(|result| result.starts_with('{'));
    let page = result.and_then(|result| serde_json::from_str::<Page>(result).ok());
    let id = match raw {
        Some(Envelope { method: Some(_), .. } | Envelope { jsonrpc: None, .. }) => return None,
        Some(raw) => own_id(&raw.id),
        None => answered_id(text.as_bytes(), text.as_bytes()).filter(|_| text.contains("\"jsonrpc\"")),
    };
    let answer = match page {
        // A tool that is nested too deeply becomes `null`, which the listing reports and skips.
        Some(Page { tools, next_cursor, content: None }) => {
            let tools: Vec<Value> =
                tools.iter().map(|tool| serde_json::from_str(tool.get()).unwrap_or_default()).collect();
            Ok(json!({"tools": tools, "nextCursor": next_cursor}))
        }
        _ => Err(Failure::interrupted(format!("the server's answer is not readable JSON: {problem}"))),
    };
    Some(Incoming::Answer { id: Some(id?), answer })
}

/// JavaScript servers that cut a string inside an emoji send half of a surrogate pair, which Rust can't hold.
fn without_lone_surrogates(mut rest: &str) -> String {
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

/// Finds the id of an answer that can't be parsed whole. It stands either before the payload or after it.
pub(super) fn answered_id(start: &[u8], end: &[u8]) -> Option<u64> {
    const WINDOW: usize = 96;
    let start = String::from_utf8_lossy(&start[..start.len().min(WINDOW)]);
    let end = String::from_utf8_lossy(&end[end.len().saturating_sub(WINDOW)..]);
    let before = &start[..["\"result\"", "\"error\""].iter().filter_map(|key| start.find(key)).min()?];
    let read = |object: String| own_id(&serde_json::from_str::<Envelope<IgnoredAny>>(&object).ok()?.id);
    read(format!("{before}\"result\":0}}")).or_else(|| read(format!("{{{}", &end[end.rfind("\"id\"")?..])))
}

/// Encodes a request, or a notification when there is no id.
pub(super) fn encode(id: Option<u64>, method: &str, params: &impl Serialize) -> Vec<u8> {
    #[derive(Serialize)]
    struct Outgoing<'a, Params> {
        jsonrpc: JsonRpcVersion2_0,
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<u64>,
        method: &'a str,
        params: &'a Params,
    }
    // Writing JSON values to memory can't fail.
    serde_json::to_vec(&Outgoing { jsonrpc: JsonRpcVersion2_0, id, method, params }).unwrap_or_default()
}

/// Encodes the reply to a server's request.
pub(super) fn encode_reply(id: &Value, reply: Result<&Value, ErrorData>) -> Vec<u8> {
    let message = match reply {
        Ok(result) => json!({"jsonrpc": JsonRpcVersion2_0, "id": id, "result": result}),
        Err(error) => json!({"jsonrpc": JsonRpcVersion2_0, "id": id, "error": error}),
    };
    message.to_string().into_bytes()
}

/// The `_meta` of a request. It borrows, and keeps capabilities that rmcp's type does not know.
#[derive(Default, Serialize)]
pub(super) struct Meta<'a> {
    #[serde(flatten)]
    pub(super) client: Option<ClientMeta<'a>>,
    #[serde(rename = "progressToken", skip_serializing_if = "Option::is_none")]
    pub(super) progress_token: Option<u64>,
    #[serde(rename = "io.modelcontextprotocol/logLevel", skip_serializing_if = "Option::is_none")]
    pub(super) log_level: Option<LogLevel>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) traceparent: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) tracestate: Option<&'a str>,
}

impl Meta<'_> {
    pub(super) fn is_empty(&self) -> bool {
        self.client.is_none() && self.progress_token.is_none() && self.traceparent.is_none()
    }
}

/// What every modern request says about its sender.
#[derive(Serialize)]
pub(super) struct ClientMeta<'a> {
    #[serde(rename = "io.modelcontextprotocol/protocolVersion")]
    version: ProtocolVersion,
    #[serde(rename = "io.modelcontextprotocol/clientInfo")]
    info: &'static Implementation,
    #[serde(rename = "io.modelcontextprotocol/clientCapabilities")]
    capabilities: &'a JsonObject,
}

impl<'a> ClientMeta<'a> {
    pub(super) fn new(capabilities: &'a JsonObject) -> Self {
        Self { version: ProtocolVersion::V_2026_07_28, info: &CLIENT, capabilities }
    }
}
