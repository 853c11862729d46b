//! HTTP with one server: its requests, and the bodies and event streams that come back.

mod body;
mod client;
mod cookies;
mod dial;
mod endpoint;
mod event_parser;
mod events;
mod mirror;
mod refusal;
mod reply;
mod request;
mod sockets;

pub(crate) use self::client::SharedClient;
pub(crate) use self::endpoint::Endpoint;
pub(crate) use self::events::{Events, Position, ended_early};
pub(crate) use self::mirror::annotation_problem;
pub(crate) use self::refusal::wait_time;
pub(crate) use self::reply::Reply;
pub(crate) use self::request::HttpRequest;
#[cfg(feature = "openapi")]
pub(crate) use self::{body::Body, client::Client, refusal::refusal, sockets::Response};
