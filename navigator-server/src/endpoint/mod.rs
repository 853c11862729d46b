//! Serves an engine to MCP clients of both eras, over Streamable HTTP or stdio.
//!
//! A request over HTTP passes the host check, gets its caller, and is then answered by rmcp, or by `stateless` if it
//! calls or lists tools outside a session.

mod batch;
mod call;
mod handler;
pub(crate) mod hosts;
mod identity;
mod notices;
mod rerouting;
mod sessions;
mod stateless;
mod stdio;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::body::Body;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, any};
use futures::StreamExt;
use http::request::Parts;
use http::{Method, StatusCode, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use navigator_core::{Caller, Navigator};
use rmcp::model::ErrorCode;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::json;
pub use stdio::serve_stdio;
use tokio_util::sync::CancellationToken;

use self::handler::{Handler, VISIT, Visit};
use self::hosts::Hosts;
use self::sessions::Sessions;
use crate::throttle::Throttle;

/// The MCP endpoint of an engine, as an axum route.
///
/// A request's caller is the [`Caller`] that your own middleware put in its extensions. Where
/// there is none, `x-api-key` or `Authorization: Bearer` names the navigator instance, and `x-user-email` the user.
#[derive(Clone, Debug)]
#[must_use]
pub struct Endpoint {
    navigator: Navigator,
    hosts: Hosts,
    max_request_bytes: usize,
    legacy_sessions: bool,
    closing: CancellationToken,
}

impl Endpoint {
    /// The size of a request's body that is accepted unless [another](Self::max_request_bytes) is set.
    pub const DEFAULT_MAX_REQUEST_BYTES: usize = 16 << 20;

    /// An endpoint without sessions that answers under loopback names only.
    pub fn new(navigator: Navigator) -> Self {
        Self {
            navigator,
            hosts: Hosts::default(),
            max_request_bytes: Self::DEFAULT_MAX_REQUEST_BYTES,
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

    /// Keeps sessions for clients from before revision 2026-07-28, which they need for cancellation, input requests
    /// and change notices. A session lives in one process, so replicas then need sticky routing.
    pub fn legacy_sessions(mut self, on: bool) -> Self {
        self.legacy_sessions = on;
        self
    }

    /// The route, to mount under any path.
    pub fn route<S: Clone + Send + Sync + 'static>(&self) -> MethodRouter<S> {
        let sessions = Arc::new(Sessions::new());
        let config = StreamableHttpServerConfig::default()
            .disable_allowed_hosts()
            .with_json_response(true)
            .with_legacy_session_mode(self.legacy_sessions)
            .with_max_request_body_bytes(self.max_request_bytes);
        let (navigator, closing, lasting) = (self.navigator.clone(), self.closing.clone(), self.legacy_sessions);
        let handler = move || {
            let visit = VISIT.try_with(Clone::clone).map_err(std::io::Error::other)?;
            Ok(Handler::new(navigator.clone(), visit, lasting, &closing))
        };
        let rmcp = StreamableHttpService::new(handler, sessions.clone(), config);
        let served = Arc::new(Served { endpoint: self.clone(), throttle: Throttle::default(), sessions, rmcp });
        any(async move |request| served.serve(request).await.unwrap_or_else(IntoResponse::into_response))
    }

    /// Ends the streams on which clients wait for change notices, which would hold up a graceful shutdown. Calls in
    /// flight go on.
    pub fn close(&self) {
        self.closing.cancel();
    }
}

struct Served {
    endpoint: Endpoint,
    throttle: Throttle,
    sessions: Arc<Sessions>,
    rmcp: StreamableHttpService<Handler, Sessions>,
}

impl Served {
    async fn serve(self: &Arc<Self>, request: Request) -> Result<Response, Refusal> {
        let endpoint = &self.endpoint;
        let (mut parts, body) = request.into_parts();
        endpoint.hosts.check_host(&parts)?;
        endpoint.hosts.check_origin(&parts)?;
        let caller = identity::caller(&endpoint.navigator, &self.throttle, &mut parts).await?;
        let body = read_body(body, endpoint.max_request_bytes).await?;
        if parts.method == Method::POST && batch::is_batch(&body) {
            return Box::pin(self.batch(parts, body, caller)).await;
        }
        self.message(parts, body, caller).await
    }

    async fn message(&self, mut parts: Parts, body: bytes::Bytes, caller: Caller) -> Result<Response, Refusal> {
        let (endpoint, navigator) = (&self.endpoint, &self.endpoint.navigator);
        let mut ours = stateless::Request::read(&body).filter(|_| parts.method == Method::POST);
        let modern = ours.as_ref().is_some_and(stateless::Request::is_modern);
        let tool = match ours.as_ref().and_then(stateless::Request::tool) {
            Some(name) if modern => navigator.direct_tool(&caller, name).await,
            _ => None,
        };
        if endpoint.legacy_sessions && !modern {
            self.sessions.check_owner(&parts.headers, &caller)?;
        } else if let Some(plain) = ours.take_if(|request| request.is_plain(&parts.headers, tool.as_deref())) {
            drop(body);
            return Ok(plain.answer(navigator, &caller, &parts.headers).await);
        } else {
            parts.headers.remove(sessions::HEADER);
        }

        let (method, headers) = (parts.method.clone(), parts.headers.clone());
        parts.extensions.insert(caller.clone());
        let visit = Arc::new(Visit { caller, tool, vetted: false.into() });
        let mut response =
            Box::pin(VISIT.scope(visit.clone(), self.rmcp.handle(Request::from_parts(parts, Body::from(body))))).await;
        if visit.vetted.load(Ordering::Acquire) {
            let vetted =
                ours.ok_or_else(|| Refusal::new(StatusCode::BAD_REQUEST, "The request's `params` can't be read."))?;
            return Ok(Box::pin(vetted.answer(navigator, &visit.caller, &headers)).await);
        }
        self.sessions.adopt(response.headers(), &visit.caller).await;
        if method == Method::DELETE && response.status() == StatusCode::ACCEPTED {
            // The Python SDK reports rmcp's 202 as a failure.
            *response.status_mut() = StatusCode::NO_CONTENT;
        }
        let (is_stream, closing) = (method == Method::GET, endpoint.closing.clone().cancelled_owned());
        Ok(response.map(|body| {
            if is_stream { Body::from_stream(body.into_data_stream().take_until(closing)) } else { Body::new(body) }
        }))
    }
}

async fn read_body(body: Body, limit: usize) -> Result<bytes::Bytes, Refusal> {
    let too_large = || {
        Refusal::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("The request is larger than {limit} bytes (limit `max_request_bytes`)."),
        )
    };
    if axum::body::HttpBody::size_hint(&body).lower() > limit as u64 {
        return Err(too_large());
    }
    match Limited::new(body, limit).collect().await {
        Ok(body) => Ok(body.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => Err(too_large()),
        Err(_) => Err(Refusal::new(StatusCode::BAD_REQUEST, "The request's body broke off.")),
    }
}

/// A request that is turned away before it is read as MCP. Its body is a JSON-RPC error, which clients show.
pub(crate) struct Refusal {
    status: StatusCode,
    code: ErrorCode,
    message: String,
}

impl Refusal {
    fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, code: ErrorCode(-32000), message: message.into() }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let body = json!({"jsonrpc": "2.0", "id": null, "error": {"code": self.code, "message": self.message}});
        let advice = match self.status {
            StatusCode::UNAUTHORIZED => Some([(header::WWW_AUTHENTICATE, "Bearer")]),
            StatusCode::TOO_MANY_REQUESTS => Some([(header::RETRY_AFTER, "60")]),
            _ => None,
        };
        (self.status, advice, axum::Json(body)).into_response()
    }
}
