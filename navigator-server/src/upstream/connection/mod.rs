//! Opens a connection to one server.

mod handshake;
mod listen;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use navigator_core::ports::{Upstream, UpstreamErrorKind};
use navigator_core::{CommandTransport, HttpTransport, Protocol, Server, Transport};
use serde_json::Value;
use tokio::time::timeout;
use tokio_util::sync::DropGuard;

use crate::upstream::child::Output;
use crate::upstream::failure::Failure;
use crate::upstream::http::Endpoint;
use crate::upstream::link::Link;
use crate::upstream::resources::Resources;
use crate::upstream::transport::{sse, stdio, streamable};

const MIN_HTTP_CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// A link that has finished its handshake. It closes when the pool and the last call have let go of it.
pub(crate) struct Connection {
    pub(crate) link: Arc<Link>,
    /// What the server said that it offers.
    pub(crate) capabilities: Value,
    pub(crate) instructions: Option<String>,
    /// Whether the server has restarted since its tools were last listed.
    pub(crate) restarted: AtomicBool,
    _close: DropGuard,
}

impl Connection {
    pub(crate) async fn open(upstream: &Upstream, resources: &Arc<Resources>) -> Result<Self, Failure> {
        let (server, mut limit) = (&upstream.server, (resources.limits.connect_timeout, "connect_timeout"));
        if matches!(server.transport, Transport::Http(_)) {
            // Callers share one attempt, so a silent one must not outlast the outage that caused it.
            limit = limit.min((server.timeout.max(MIN_HTTP_CONNECT_TIMEOUT), "timeout"));
        }
        let mut output = Output::default();
        let opening = async {
            match &server.transport {
                _ if server.openapi().is_some() => {
                    Err(Failure::unreachable("an API has only tools, and those need the feature `openapi`"))
                }
                Transport::Http(http) => Self::over_http(http, upstream, resources).await,
                Transport::Command(command) => Self::to_child(command, upstream, resources, &mut output).await,
                _ => Err(Failure::unreachable("this connector reaches only servers with a URL or a command")),
            }
        };
        // A server that misses its `user_header` may call the request bad, and be healthy.
        let misses_user = |failure: &Failure| {
            server.user_header.is_some()
                && upstream.user_header().is_none()
                && failure.status.map_or(failure.error.rejection.is_some(), |status| matches!(status, 400 | 422))
        };
        match timeout(limit.0, opening).await {
            Ok(Ok(connection)) => {
                listen::start(&connection.link, &connection.capabilities).await;
                Ok(connection)
            }
            Ok(Err(failure)) if failure.is_about_access() || misses_user(&failure) => Err(failure),
            // Whatever became of the handshake, the caller's request was not sent.
            Ok(Err(failure)) => Err(failure.with_kind(UpstreamErrorKind::Unreachable)),
            Err(_) => {
                let (time, name) = (humantime::format_duration(limit.0), limit.1);
                let message = format!("the server did not finish the MCP handshake within {time} (`{name}`)");
                Err(Failure::unreachable(message).with_detail(output.last_lines()))
            }
        }
    }

    async fn over_http(http: &HttpTransport, upstream: &Upstream, resources: &Arc<Resources>) -> Result<Self, Failure> {
        let (client, protocol) =
            (resources.http.for_server(&upstream.server, http.url.expose()).await?, upstream.server.protocol);
        let endpoint = || Endpoint::new(&client, http, upstream);
        let over_sse = || async {
            let link = sse::open(endpoint()?, &upstream.account, resources).await?;
            Self::over_link(link, Protocol::Legacy, &upstream.server).await
        };
        if http.sse {
            return over_sse().await;
        }
        match Self::over_link(streamable::open(endpoint()?, &upstream.account, resources), protocol, &upstream.server)
            .await
        {
            Err(refusal) if refusal.is_wrong_endpoint() && protocol != Protocol::Modern => {
                // Without an event stream either, the first refusal says more.
                over_sse().await.map_err(|failure| if failure.is_wrong_endpoint() { refusal } else { failure })
            }
            outcome => outcome,
        }
    }

    async fn to_child(
        command: &CommandTransport,
        upstream: &Upstream,
        resources: &Arc<Resources>,
        output: &mut Output,
    ) -> Result<Self, Failure> {
        let mut protocol = upstream.server.protocol;
        loop {
            let link = stdio::open(command, upstream, resources, output).await?;
            match Self::over_link(link.clone(), protocol, &upstream.server).await {
                // Some legacy servers exit when their first message is not `initialize`.
                Err(_) if protocol == Protocol::Auto && link.is_lost() && link.is_modern() => {
                    protocol = Protocol::Legacy;
                }
                outcome => return outcome,
            }
        }
    }

    async fn over_link(link: Arc<Link>, protocol: Protocol, server: &Server) -> Result<Self, Failure> {
        let close = link.stop.clone().drop_guard();
        let handshake::Greeting { capabilities, instructions } = handshake::negotiate(&link, protocol, server).await?;
        if let Some(endpoint) = link.endpoint() {
            endpoint.mark_established();
        }
        Ok(Self { link, capabilities, instructions, restarted: AtomicBool::new(false), _close: close })
    }

    /// Makes sure that the server can ask for input while the calls in flight run.
    pub(crate) async fn listen_during_calls(&self) {
        listen::during_calls(&self.link).await;
    }

    /// Asks for the tools to be listed again, if the server has restarted since.
    pub(crate) fn report_restart(&self) {
        if self.restarted.swap(false, Ordering::Relaxed) {
            self.link.report_gap();
        }
    }
}
