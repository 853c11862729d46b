//! The network side of Navigator, an embeddable MCP gateway. The engine is in `navigator-core`.
//!
//! Each part is a feature, so turn off the default ones and take what you need.
//!
//! | To | Feature | Use |
//! |---|---|---|
//! | Get a working engine | `defaults` | `builder` |
//! | Reach MCP servers, and sign in to them | `upstream` | `upstream::McpConnector`, `oauth::Links` |
//! | Serve MCP clients | `endpoint` | `endpoint::Endpoint`, `endpoint::serve_stdio` |
//! | Let people in by token | `endpoint`, `connect` | `Endpoint::member_routes`, `tokens::TokenIssuer` |
//! | Let users connect their accounts | `connect` | `connect::Pages` |
//! | Let agents run scripts | `scripts` | `scripts::Sandbox` |
//! | Operate it | `admin`, `otel` | `admin::Admin`, and the event sinks |
//! | Run all of that from a configuration file | `gateway` | `config::Config`, `gateway::Gateway` |
//!
//! # Mount it in your app
//!
//! The endpoint and the pages go under any path. The endpoint takes API keys, or the `Caller` that your own
//! middleware puts in the request.
//!
//! ```no_run
//! # #[cfg(all(feature = "connect", feature = "defaults", feature = "endpoint"))]
//! # async fn app() -> navigator_core::Result<axum::Router> {
//! use std::sync::Arc;
//!
//! use navigator_core::{Instance, Project, Server};
//! use navigator_server::connect::{BrowserIdentity, Pages};
//! use navigator_server::endpoint::Endpoint;
//! use navigator_server::oauth::Links;
//!
//! let store = Arc::new(navigator_store::MemoryStore::new());
//! let links = Links::new("https://app.example.com/agents", store.clone())?;
//! let tracker = Server::http("tracker", "https://tracker.example.com/mcp");
//! let navigator = navigator_server::builder()
//!     .storage(store)
//!     .authorizer(Arc::new(links.clone()))
//!     .project(Project::new("acme").server(tracker).instance(Instance::new("agent")))
//!     .build()
//!     .await?;
//!
//! let endpoint = Endpoint::new(navigator.clone()).allow_host("app.example.com");
//! let pages = Pages::new(navigator, links, BrowserIdentity::header("x-forwarded-email")?);
//! let app = axum::Router::new().nest("/agents", pages.router().route("/mcp", endpoint.route()));
//! # Ok(app)
//! # }
//! ```
//!
//! # Run the reference deployment with changes of your own
//!
//! ```no_run
//! # #[cfg(feature = "gateway")]
//! # async fn run(sink: std::sync::Arc<dyn navigator_core::ports::EventSink>) -> navigator_core::Result<()> {
//! use navigator_server::config::Config;
//! use navigator_server::gateway::Gateway;
//!
//! let config = Config::load("navigator.toml")?;
//! let gateway = Gateway::builder(config).customize(|engine| engine.event_sink(sink)).serve().await?;
//! println!("{}/mcp", gateway.url());
//! gateway.shutdown().await;
//! # Ok(())
//! # }
//! ```

#[cfg(feature = "admin")]
pub mod admin;

#[cfg(feature = "connect")]
pub mod connect;

#[cfg(feature = "upstream")]
pub mod oauth;

#[cfg(feature = "upstream")]
pub mod upstream;

#[cfg(feature = "upstream")]
mod chat;
#[cfg(feature = "upstream")]
pub use chat::OpenAiChat;

#[cfg(feature = "gateway")]
pub mod config;

#[cfg(feature = "defaults")]
mod defaults;

#[cfg(feature = "demo")]
pub mod demo;

#[cfg(feature = "endpoint")]
pub mod endpoint;

#[cfg(feature = "gateway")]
pub mod gateway;

#[cfg(feature = "gateway")]
mod managed;

#[cfg(any(feature = "admin", feature = "connect"))]
mod page;

#[cfg(feature = "upstream")]
mod repoll;

#[cfg(feature = "scripts")]
pub mod scripts;

pub mod sinks;

#[cfg(any(feature = "admin", feature = "endpoint"))]
mod throttle;

pub mod tokens;

#[cfg(feature = "defaults")]
pub use defaults::builder;
