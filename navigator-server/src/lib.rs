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
