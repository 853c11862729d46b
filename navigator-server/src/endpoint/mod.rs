//! Serves an engine to MCP clients of both eras, over Streamable HTTP or stdio.
//!
//! Each transport reads a `message`. A call, a listing or a relayed request then goes to `dispatch`, and the transport delivers what that
//! yields. rmcp answers every other request, through `handler`, and has the last word on what is valid.

mod accept;
mod batch;
mod call;
mod changes;
mod dispatch;
mod handler;
pub(crate) mod hosts;
pub(crate) mod identity;
mod members;
mod message;
mod notices;
pub(crate) mod pace;
mod questions;
mod refusal;
mod relay;
mod response;
mod route;
mod sessions;
mod stdio;
mod vetting;

use std::sync::Arc;
use std::time::Duration;

use axum::routing::{MethodRouter, any};
use navigator_core::Navigator;
pub use stdio::serve_stdio;
use tokio_util::sync::CancellationToken;

use self::hosts::Hosts;
use self::refusal::Refusal;
pub(crate) use self::route::Route;
use crate::tokens::TokenVerifier;

/// The MCP endpoint of an engine, as an axum route.
///
/// A request's caller is the [`Caller`](navigator_core::Caller) that your own middleware put in its extensions. Where
/// there is none, `x-api-key` or `Authorization: Bearer` names the navigator instance, and `x-user-email` the user.
#[derive(Clone, Debug)]
#[must_use]
pub struct Endpoint {
    navigator: Navigator,
    hosts: Hosts,
    max_request_bytes: usize,
    client_timeout: Duration,
    legacy_sessions: bool,
    closing: CancellationToken,
}

impl Endpoint {
    /// The size of a request's body that is accepted unless [another](Self::max_request_bytes) is set.
    pub const DEFAULT_MAX_REQUEST_BYTES: usize = 16 << 20;
    /// How long a client may stall unless [another time](Self::client_timeout) is set.
    pub const DEFAULT_CLIENT_TIMEOUT: Duration = Duration::from_secs(30);

    /// An endpoint without sessions that answers under loopback names only.
    pub fn new(navigator: Navigator) -> Self {
        Self {
            navigator,
            hosts: Hosts::default(),
            max_request_bytes: Self::DEFAULT_MAX_REQUEST_BYTES,
            client_timeout: Self::DEFAULT_CLIENT_TIMEOUT,
            legacy_sessions: false,
            closing: CancellationToken::new(),
        }
    }

    /// Also accepts this name in `Host` and `Origin`, on any port. The check stops DNS rebinding.
    pub fn allow_host(mut self, host: impl AsRef<str>) -> Self {
        self.hosts.allow(host.as_ref());
        self
    }

    /// Sets the largest request body.
    pub fn max_request_bytes(mut self, bytes: usize) -> Self {
        self.max_request_bytes = bytes;
        self
    }

    /// Sets how long a client may stall in the middle of a request's body, or fall behind a pace of 8 kB a second.
    pub fn client_timeout(mut self, timeout: Duration) -> Self {
        self.client_timeout = timeout;
        self
    }

    /// Keeps sessions for clients from before revision 2026-07-28, which they need for cancellation, input requests
    /// and change notices. A session lives in one process, so replicas then need sticky routing.
    pub fn legacy_sessions(mut self, on: bool) -> Self {
        self.legacy_sessions = on;
        self
    }

    /// The route, to mount under any path.
    pub fn route<S: Clone + Send + Sync + 'static>(&self) -> MethodRouter<S> {
        let route = Arc::new(Route::new(self.clone()));
        any(move |request| route.answer(request))
    }

    /// The routes where people come with a token: `/mcp/{project}/{navigator}` for each navigator that has
    /// [`members`](navigator_core::Instance::members), and its protected resource metadata. Mount them at `public_url`.
    ///
    /// The verifiers are asked in order, and clients sign in at the first that has an authorization server.
    pub fn member_routes<S: Clone + Send + Sync + 'static>(
        &self,
        public_url: &str,
        verifiers: Vec<Arc<dyn TokenVerifier>>,
    ) -> axum::Router<S> {
        members::router(self.clone(), public_url, verifiers)
    }

    /// Ends the streams on which clients wait for change notices, which would hold up a graceful shutdown. Calls in
    /// flight go on.
    pub fn close(&self) {
        self.closing.cancel();
    }
}
