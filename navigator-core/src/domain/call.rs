//! What a tool call carries and what it returns.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{JsonObject, LogSink};

/// An MCP tool result. It serializes to the wire form, and keeps blocks and fields that Navigator does not know.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ToolResult {
    /// MCP content blocks.
    #[serde(default)]
    pub content: Vec<Value>,
    /// The result as data.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub structured_content: Option<Value>,
    /// Whether the tool reports a failure.
    #[serde(default)]
    pub is_error: bool,
    /// Every other field, such as `_meta`.
    #[serde(flatten)]
    pub extra: JsonObject,
    /// The server's JSON-RPC error object, when it rejected a directly listed call. An MCP endpoint sends this in
    /// place of the result.
    #[serde(skip)]
    pub rejection: Option<Box<Value>>,
    /// Dense structured content, in place of `structured_content`. Only the MCP endpoint is given any.
    #[doc(hidden)]
    #[serde(skip)]
    pub structured_text: Option<crate::flight::JsonText>,
    /// Whether the first block's text is the JSON of the structured content, in place of `structured_content`. Only the
    /// MCP endpoint is given such a result, which spares it writing that JSON again.
    #[doc(hidden)]
    #[serde(skip)]
    pub first_text_is_structured: bool,
    /// The tail of a text, for the MCP endpoint to put in place of its mark.
    #[doc(hidden)]
    #[serde(skip)]
    pub long_text: Option<Box<crate::flight::LongText>>,
}

impl ToolResult {
    /// A result of one text block.
    pub fn text(text: impl Into<String>) -> Self {
        Self { content: vec![text_block(text.into())], ..Self::default() }
    }

    /// A failure of one text block.
    pub fn error(text: impl Into<String>) -> Self {
        Self { is_error: true, ..Self::text(text) }
    }

    /// Structured content, repeated as compact JSON in a text block for clients that read only text.
    pub fn structured(value: Value) -> Self {
        let text = Self::text(crate::compact_json(&value));
        Self { structured_content: Some(value), ..text }
    }

    /// The text of each text block.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.content.iter().filter(|block| block["type"] == "text").filter_map(|block| block["text"].as_str())
    }
}

pub(crate) fn text_block(text: String) -> Value {
    Value::Object([("type".to_owned(), "text".into()), ("text".to_owned(), text.into())].into_iter().collect())
}

/// How one round of a call ended.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum CallOutcome {
    /// The call is over.
    Complete(ToolResult),
    /// The call waits for the client. Repeat it with [`InputAnswers`].
    InputRequired(InputRequired),
    /// The server runs the call as this MCP task. Only a directly listed tool ends so, and only for a context that
    /// [accepts tasks](crate::TaskUse::Accept). Ask about it with [`Navigator::relay`](crate::Navigator::relay).
    Task(JsonObject),
}

/// A server's questions for the client.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct InputRequired {
    /// MCP requests (`{"method", "params"}`) under names that the server chose.
    pub requests: JsonObject,
    /// Opaque text to send back with the answers.
    pub state: Option<String>,
}

impl InputRequired {
    /// Questions, and the state to send back.
    pub fn new(requests: JsonObject, state: Option<String>) -> Self {
        Self { requests, state }
    }
}

/// The client's answers to an [`InputRequired`].
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct InputAnswers {
    /// MCP results under the names of the requests.
    pub responses: JsonObject,
    /// The state that came with the requests.
    pub state: Option<String>,
    /// Why answers are missing, when the client failed to give them. The calls that wait for those then fail.
    pub failure: Option<String>,
}

impl InputAnswers {
    /// Answers, and the state that came with the questions.
    pub fn new(responses: JsonObject, state: Option<String>) -> Self {
        Self { responses, state, failure: None }
    }
}

/// A progress report from a running call.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// How much is done. It rises with each report.
    pub progress: f64,
    /// How much there is to do, when known.
    pub total: Option<f64>,
    /// What is going on.
    pub message: Option<String>,
}

impl Progress {
    /// A report.
    pub fn new(progress: f64, total: Option<f64>, message: Option<String>) -> Self {
        Self { progress, total, message }
    }
}

/// Receives progress reports. It is called on async threads, so it must not block.
#[derive(Clone)]
pub struct ProgressSink(Arc<dyn Fn(Progress) + Send + Sync>);

impl ProgressSink {
    /// Calls `receive` with each report.
    pub fn new(receive: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self(Arc::new(receive))
    }

    /// Delivers a report.
    pub fn report(&self, progress: Progress) {
        (self.0)(progress);
    }
}

impl fmt::Debug for ProgressSink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ProgressSink")
    }
}

/// What the client brings to a call besides its parameters. To cancel a call, drop its future.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CallContext {
    /// Where progress goes, when the client wants it.
    pub progress: Option<ProgressSink>,
    /// Where the server's log messages go, when the client wants them.
    pub log: Option<LogSink>,
    /// The MCP client capabilities (`elicitation`, `sampling`, `roots`) whose requests can be answered.
    pub capabilities: JsonObject,
    /// The answers, when this repeats a call that asked for input.
    pub answers: Option<InputAnswers>,
    /// The W3C `traceparent` to pass on.
    pub traceparent: Option<String>,
    /// The W3C `tracestate` to pass on.
    pub tracestate: Option<String>,
    pub(crate) client: Option<super::KnownClient>,
    #[doc(hidden)]
    pub flight: crate::flight::Flight,
    /// The most bytes of text that the client is known to take in one reply.
    pub reply_limit: Option<usize>,
    /// What becomes of a call that its server would run as a task.
    pub tasks: super::TaskUse,
}
