//! The engine, domain types and ports of Navigator, an embeddable MCP gateway.

mod call;
mod caller;
mod context;
#[cfg(feature = "contract")]
pub mod contract;
mod credential;
mod engine;
mod error;
mod event;
mod id;
mod json;
mod local;
mod log;
mod mask;
mod parameters;
pub mod ports;
mod project;
mod redact;
mod secret;
mod settings;
mod text;
mod tool;
mod tool_error;
mod tools;

pub use call::{CallContext, CallOutcome, InputAnswers, InputRequired, Progress, ProgressSink, ToolResult};
pub use caller::Caller;
pub use context::{CardRelation, ContextCard, ContextMap, ExplorationPlan, ExplorationStatus, PlannedTool};
pub use credential::{Account, Credential, OAuthGrant, Owner};
pub use engine::{Connection, Navigator, NavigatorBuilder, ServerHealth, ServerStatus, Status, UpstreamService};
pub use error::{BoxError, Error, ErrorKind, Result};
pub use event::{Event, EventId, EventKind, Outcome, SuggestedTools};
pub use id::{Digest, InstanceId, ProjectId, ServerName, UserId};
pub use json::compact_json;
pub use local::{LocalTool, LocalTools};
pub use log::{LogLevel, LogMessage, LogSink};
pub use project::{
    Auth, AuthField, AuthLevel, CommandTransport, ConfiguredKey, Extraction, HttpTransport, Instance, OAuth, Placement,
    Project, Protocol, Server, Transport,
};
pub use secret::Secret;
pub use settings::{Limits, Recording};
pub use tool::{JsonObject, Tool, ToolSet};
pub use tool_error::{CallExample, ToolError, ToolErrorKind};
pub use tools::{
    AuthenticationLink, AuthenticationStatus, CallReport, CallReports, IntentSuggestions, Suggestion, Suggestions,
    ToolCall, ToolIntent, ToolName, ToolRequest, ToolSchema, ToolSchemas,
};
