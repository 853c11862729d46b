//! Runnable examples, sample servers and benchmarks for Navigator.

pub mod samples;
