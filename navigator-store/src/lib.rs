//! Storage for Navigator.

mod memory;
mod trimming;

pub use memory::MemoryStore;
