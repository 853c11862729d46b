//! The network side of Navigator, an embeddable MCP gateway.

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

#[cfg(feature = "endpoint")]
pub mod endpoint;

#[cfg(feature = "gateway")]
pub mod gateway;

#[cfg(any(feature = "admin", feature = "connect"))]
mod page;

pub mod sinks;

#[cfg(any(feature = "admin", feature = "endpoint"))]
mod throttle;

#[cfg(feature = "defaults")]
pub use defaults::builder;
