//! What `invoke_tools` returns for each call.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::ToolError;
use crate::flight::LongText;
use crate::results::More;

/// The output of `invoke_tools`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CallReports {
    /// One report for each call, in order.
    pub results: Vec<CallReport>,
}

/// How one call of a batch went.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CallReport {
    /// The tool's server.
    pub server_name: String,
    /// The tool's name.
    pub tool_name: String,
    /// Whether it succeeded.
    pub ok: bool,
    /// The upstream's MCP content blocks. After a failure, only those that are not text.
    pub content: Vec<Value>,
    /// The upstream's result as data.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub structured_content: Option<Value>,
    /// Why it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<ToolError>,
    /// What was left out of the result, and how to get it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub more: Option<More>,
    /// The call's parameters that the tool's schema does not have. The server has probably ignored them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unknown_parameters: Vec<String>,
    /// The tail of its text, on the way to the MCP endpoint.
    #[serde(skip)]
    pub(super) long_text: Option<Box<LongText>>,
}

impl CallReport {
    /// A report that has yet to say how the call went.
    pub(super) fn new(server_name: String, tool_name: String) -> Self {
        Self {
            server_name,
            tool_name,
            ok: false,
            content: Vec::new(),
            structured_content: None,
            error: None,
            more: None,
            unknown_parameters: Vec::new(),
            long_text: None,
        }
    }

    /// The text blocks, joined by line breaks.
    pub fn text(&self) -> String {
        self.content.iter().filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n")
    }
}

impl CallReports {
    pub(super) fn all_failed(&self) -> bool {
        self.results.iter().all(|report| !report.ok)
    }
}

pub(super) fn is_binary(block: &Value) -> bool {
    block["type"] == "image"
        || block["type"] == "audio"
        || (block["type"] == "resource" && block["resource"].get("blob").is_some())
}
