//! The engine, domain types and ports of Navigator, an embeddable MCP gateway.
//!
//! A [`Navigator`] serves [`Project`]s. Each has upstream [`Server`]s, and [`Instance`]s that say what one agent may
//! use. Every call takes a [`Caller`]: an instance and a user. This crate has no network, database or model of its
//! own; those are adapters behind the [`ports`].
//!
//! # Build an engine and call a tool
//!
//! `navigator_server::builder()` has the default adapters in place. [`Navigator::builder`] starts with none:
//!
//! ```
//! use std::sync::Arc;
//!
//! use navigator_core::{Caller, Instance, LocalTool, LocalTools, Navigator, Project, Server, ToolCall, ToolRequest};
//! use serde_json::json;
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Guest {
//!     name: String,
//! }
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), navigator_core::BoxError> {
//! // Your own functions are tools like any other. `Server::http` and `Server::command` also need a connector.
//! let greet = LocalTool::new("greet", "Greet a guest", async |guest: Guest, _| Ok(format!("Hello, {}", guest.name)));
//! let desk = Server::local("desk", LocalTools::new().tool(greet));
//! let navigator = Navigator::builder()
//!     .storage(Arc::new(navigator_store::MemoryStore::new()))
//!     .index(Arc::new(navigator_rank::HybridIndex::builder().build()))
//!     .project(Project::new("hotel").server(desk).instance(Instance::new("agent")))
//!     .build()
//!     .await?;
//! let caller = Caller::new("hotel", "agent").with_user("ada");
//!
//! // Each of the five tools has a typed method.
//! let found = navigator.suggest_tools(&caller, ["I want to greet a guest"], 5).await?;
//! assert_eq!(found.results[0].tools[0].tool_name, "greet");
//! let reports = navigator.invoke_tools(&caller, [ToolCall::new("desk", "greet", json!({"name": "Bo"}))]).await?;
//! assert_eq!(reports.results[0].text(), "Hello, Bo");
//!
//! // To hand them to a model, list them and pass its calls back as JSON.
//! let tools = navigator.list_tools(&caller).await?;
//! let arguments = serde_json::from_str(r#"{"tool_intents": [{"intent": "greet someone"}]}"#)?;
//! navigator.call_tool(ToolRequest::new(&caller, tools[0].name(), arguments)).await?;
//!
//! navigator.shutdown().await;
//! # Ok(())
//! # }
//! ```
//!
//! # Say what an agent may use
//!
//! One rule covers search, schemas, calls, hints and cards.
//!
//! ```
//! use navigator_core::{Auth, AuthField, Instance, Project, Server};
//!
//! let crm = Server::http("crm", "https://crm.example.com/mcp").auth(Auth::user().field(AuthField::bearer()));
//! let support = Instance::new("support").deny("crm/delete_*").pin("crm/search");
//! Project::new("acme").server(crm).instance(support).instance(Instance::new("reports").read_only(true)).validate()?;
//! # Ok::<(), navigator_core::Error>(())
//! ```
//!
//! # Wrap upstream calls
//!
//! A [`CallHook`](ports::CallHook) sees each permitted, checked call once, may refuse it, and may change its redacted
//! result. A tower layer wraps each trip to the server, and can change what is sent. The engine as a whole is a
//! `tower::Service` of [`ToolRequest`]s too.
//!
//! ```
//! use navigator_core::Navigator;
//! use navigator_core::ports::UpstreamCall;
//!
//! let builder = Navigator::builder().layer(tower::util::MapRequestLayer::new(|mut call: UpstreamCall| {
//!     call.arguments.insert("dry_run".into(), true.into());
//!     call
//! }));
//! ```
//!
//! # Other tasks
//!
//! | To | Use |
//! |---|---|
//! | Add or change a project while it runs | [`Navigator::set_project`], [`Navigator::update_project`] |
//! | Supply a user's credential | [`Navigator::set_credential_fields`], or an [`Authorizer`](ports::Authorizer) for links |
//! | Make and check API keys | [`Navigator::create_api_key`], [`Navigator::authenticate`] |
//! | Relay progress and requests for input | [`ToolRequest::context`] |
//! | Read servers' resources and prompts | [`Instance::resources`], [`Navigator::relay`] |
//! | See what happened | [`NavigatorBuilder::event_sink`], [`Navigator::history`], [`Navigator::servers`] |
//! | Erase a user | [`Navigator::erase_user`] |
//! | Have a person approve calls, or review changed tools | [`Instance::approve`], [`Navigator::decide_approval`], [`Server::review_changes`] |
//! | Swap an adapter | One call on [`NavigatorBuilder`]. The `contract` feature has a test suite for the port |

mod audit;
mod call;
mod catalog;
mod context;
#[cfg(feature = "contract")]
pub mod contract;
mod credentials;
mod domain;
#[doc(hidden)]
pub mod flight;
mod guards;
mod navigator;
mod parameters;
pub mod ports;
mod project;
mod recording;
mod registry;
mod relay;
mod results;
mod runtime;
mod search;
mod secrets;
mod text;
mod tools;
mod upstream;

pub use audit::{AuditEntry, AuditPage, AuditQuery};
pub use catalog::{CheckOutcome, HeldChange, ServerCheck, ServerHealth, ServerStatus};
pub use context::{CardCall, CardRelation, ContextCard, ContextMap, ExplorationPlan, ExplorationStatus, PlannedTool};
pub use credentials::{AtProvider, Connection, ConnectionState, Disconnection};
pub use domain::{
    Account, ApprovalTicket, BoxError, CallContext, CallExample, CallOutcome, Caller, Credential, Digest, Error,
    ErrorKind, Event, EventId, EventKind, InputAnswers, InputRequired, InstanceId, JsonObject, Limits, LogLevel,
    LogMessage, LogSink, OAuthGrant, Outcome, Owner, Progress, ProgressSink, ProjectId, Recording, Result, Secret,
    ServerName, SuggestedTools, Tool, ToolError, ToolErrorKind, ToolResult, ToolSet, UserId,
};
pub use domain::{RelayError, RelayMethod, RelayOutcome, RelayRequest, Relayed, RelayedList, TaskUse};
pub use navigator::{IndexParts, Navigator, NavigatorBuilder, Status, UserHoldings};
pub use project::GrantType;
pub use project::{
    ApiDocument, Auth, AuthField, AuthLevel, BudgetPeriod, CallBudget, CommandTransport, ConfiguredKey, Correction,
    Extraction, HttpTransport, Instance, LocalTool, LocalTools, OAuth, Omit, OpenApi, ParameterRule, Placement,
    Project, Protocol, ReplyForm, SecretPlacement, Server, Transport,
};
pub use project::{People, Rule};
pub use registry::ToolPattern;
pub use results::{More, ResultView};
pub use search::{Directory, DirectoryLine, IntentSuggestions, Suggestion, Suggestions, ToolIntent};
#[doc(hidden)]
pub use text::{compact_json, escape_invisible, is_invisible, without_lone_surrogates, write_json};
pub use tools::{
    AuthenticationDetail, AuthenticationLink, AuthenticationStatus, CallReport, CallReports, ToolCall, ToolName,
    ToolRequest, ToolSchema, ToolSchemas,
};
pub use upstream::{Outage, ServerTrial, UpstreamService};
