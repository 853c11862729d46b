//! Storage for Navigator.

#[allow(dead_code, unused_imports)]
mod analytics;
mod clock;
mod memory;
mod trimming;

pub use memory::MemoryStore;
