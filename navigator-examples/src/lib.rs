//! Runnable examples, sample servers and benchmarks for Navigator.

pub mod demo;
pub mod samples;
