//! Suites that every adapter of a port has to pass, yours too.
//!
//! Each is an async function that takes the adapter and panics at the first broken promise. Call it from a test. The
//! storage suites use random project names, so they can share one database.

mod connector;
mod embedder;
mod index;

pub use connector::upstream_connector;
pub use embedder::embedder;
pub use index::tool_index;

mod language_model;

pub use language_model::language_model;
