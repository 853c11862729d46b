//! Answers `tools/call` and `tools/list` outside a session, without rmcp's HTTP transport.
//!
//! That transport can send only rmcp's own result types, which lose what they don't know. It also starts a service,
//! with its tasks and channels, for each request, which costs more than all the rest of a call. It still has the last
//! word on what is valid: a request that is not [plain](Request::is_plain) is answered here only after rmcp has
//! passed it, so the protocol's rules and errors live in one place.

use std::convert::Infallible;

use axum::response::sse::{Event, KeepAlive};
use axum::response::{IntoResponse, Response, Sse};
use futures::StreamExt;
use http::{HeaderMap, StatusCode, header};
use navigator_core::{Caller, JsonObject, LogLevel, Navigator, Tool, ToolRequest};
use rmcp::ErrorData;
use rmcp::model::{ErrorCode, ProgressToken, ProtocolVersion, RequestId, ServerJsonRpcMessage};
use serde::Deserialize;
use serde_json::{Value, json};

use super::call::{self, MODERN};
use super::notices::{self, LOG_LEVEL, Step, Wanted};

const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";

#[derive(Deserialize)]
pub(super) struct Request {
    #[serde(rename = "jsonrpc")]
    _version: rmcp::model::JsonRpcVersion2_0,
    id: RequestId,
    method: Method,
    params: Option<Params>,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
enum Method {
    #[serde(rename = "tools/call")]
    Call,
    #[serde(rename = "tools/list")]
    List,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Params {
    name: Option<String>,
    arguments: Option<JsonObject>,
    #[serde(rename = "_meta")]
    meta: Option<JsonObject>,
    input_responses: Option<JsonObject>,
    request_state: Option<String>,
}

impl Request {
    /// `None` for any other message.
    pub(super) fn read(body: &[u8]) -> Option<Self> {
        serde_json::from_slice(body).ok()
    }

    /// The name of the tool that is called.
    pub(super) fn tool(&self) -> Option<&str> {
        self.params.as_ref()?.name.as_deref().filter(|_| self.method == Method::Call)
    }

    fn meta(&self, key: &str) -> Option<&Value> {
        self.params.as_ref()?.meta.as_ref()?.get(key)
    }

    pub(super) fn is_modern(&self) -> bool {
        self.meta(VERSION).is_some_and(|version| version == MODERN)
    }

    /// Whether this is a call in the usual form, with nothing for rmcp to check. `tool` is the directly listed tool
    /// that a modern call names.
    pub(super) fn is_plain(&self, headers: &HeaderMap, tool: Option<&Tool>) -> bool {
        // An absent header reads as empty, and a repeated or garbled one matches nothing.
        let text = |name: &str| {
            let mut values = headers.get_all(name).iter();
            values
                .next()
                .map_or(Some(""), |value| value.to_str().ok())
                .filter(|_| values.next().is_none())
                .unwrap_or("\n")
        };
        let Some(name) = self.tool() else { return false };
        let version = text("mcp-protocol-version");
        let era_agrees = if self.is_modern() {
            version == MODERN
                && text("mcp-method") == "tools/call"
                && text("mcp-name") == name
                && self.meta(CAPABILITIES).is_some_and(Value::is_object)
                && !tool.is_some_and(|tool| mirrors_parameters(tool.input_schema()))
        } else {
            let known = ProtocolVersion::KNOWN_VERSIONS.iter().any(|known| known.as_str() == version);
            self.meta(VERSION).is_none() && (version.is_empty() || (known && version < MODERN))
        };
        let accepts = |kind| text("accept").split(',').any(|accepted| accepted.trim() == kind);
        era_agrees
            && self.params.as_ref().is_some_and(|params| params.input_responses.is_none())
            && text("content-type").split(';').next() == Some("application/json")
            && accepts("application/json")
            && accepts("text/event-stream")
    }

    /// Answers in JSON, or as an event stream once there is a notice to send. A client that hangs up drops this
    /// future or that stream, which cancels the call.
    pub(super) async fn answer(self, navigator: &Navigator, caller: &Caller, headers: &HeaderMap) -> Response {
        let (modern, id) = (self.is_modern(), self.id.clone());
        if self.method == Method::List {
            return as_json(id, call::list(navigator, caller, modern).await, modern);
        }
        let wanted = Wanted {
            progress: self.meta("progressToken").and_then(|token| ProgressToken::deserialize(token).ok()),
            log: self.meta(LOG_LEVEL).and_then(|level| LogLevel::deserialize(level).ok()),
        };
        let Params { name, arguments, meta, input_responses, request_state } = self.params.unwrap_or_default();
        let meta = meta.unwrap_or_default();
        let mut request = ToolRequest::new(caller, name.unwrap_or_default(), arguments.unwrap_or_default());
        request.context = call::context(&meta, Some(headers), meta.get(CAPABILITIES).filter(|_| modern));
        request.context.answers = call::answers(input_responses, request_state);
        let navigator = navigator.clone();
        let run = async move |request| call::result(navigator.call_tool(request).await.map_err(call::error)?, modern);
        if wanted.is_nothing() {
            return as_json(id, run(request).await, modern);
        }

        let mut steps = wanted.follow(request, run).boxed();
        let first = match steps.next().await {
            Some(Step::Done(answer)) => return as_json(id, answer, modern),
            first => first,
        };
        let notify = |notice| json!(ServerJsonRpcMessage::notification(notice)).to_string();
        let events = futures::stream::iter(first).chain(steps).map(move |step| {
            Ok::<_, Infallible>(Event::default().data(match step {
                Step::Progress(report) => notify(notices::progress(report)),
                Step::Log(message) => notify(notices::log(&message)),
                Step::Done(answer) => reply(id.clone(), answer),
            }))
        });
        ([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::new())).into_response()
    }
}

fn reply(id: RequestId, answer: Result<Value, ErrorData>) -> String {
    let outcome = answer.map_or_else(|error| ("error", json!(error)), |result| ("result", result));
    navigator_core::compact_json(&[("jsonrpc", "2.0".into()), ("id", json!(id)), outcome].into_iter().collect())
}

fn as_json(id: RequestId, answer: Result<Value, ErrorData>, modern: bool) -> Response {
    let status = match &answer {
        Err(error) if modern && error.code == ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY => StatusCode::BAD_REQUEST,
        _ => StatusCode::OK,
    };
    let json = header::HeaderValue::from_static("application/json");
    (status, [(header::CONTENT_TYPE, json)], reply(id, answer)).into_response()
}

/// Whether the schema asks for `Mcp-Param-*` headers, which rmcp checks against the arguments.
fn mirrors_parameters(schema: &Value) -> bool {
    schema.get("x-mcp-header").is_some()
        || schema["properties"].as_object().is_some_and(|fields| fields.values().any(mirrors_parameters))
}
