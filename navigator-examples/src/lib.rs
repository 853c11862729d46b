//! Runnable examples, sample servers and benchmarks for Navigator.

pub mod demo;
pub mod samples;

/// Compiles the program in the README.
#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;
