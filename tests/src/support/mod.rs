//! What the tests share.
#![allow(dead_code)]

pub(crate) mod agent;
pub(crate) mod gateway;
pub(crate) mod peer;
pub(crate) mod postgres;
pub(crate) mod programs;
