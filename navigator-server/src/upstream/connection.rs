//! Opens a connection to one server.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use navigator_core::ports::{Upstream, UpstreamErrorKind};
use navigator_core::{CommandTransport, HttpTransport, Protocol, Transport};
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use super::changes::Changes;
use super::failure::Failure;
use super::http::{self, Endpoint, SharedClient};
use super::link::Link;
use super::{ConnectorLimits, child, handshake, listen};

/// The most streams that users' connections hold open between calls. A project's connection always gets one.
const MAX_USER_STREAMS: usize = 256;
const MIN_HTTP_CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// What all of a connector's connections share.
pub(super) struct Resources {
    pub(super) limits: ConnectorLimits,
    pub(super) http: SharedClient,
    pub(super) changes: Arc<Changes>,
    pub(super) tasks: TaskTracker,
    pub(super) stop: CancellationToken,
    /// One permit for each process that has not been reaped.
    pub(super) processes: Arc<Semaphore>,
    pub(super) user_streams: Arc<Semaphore>,
}

impl Resources {
    pub(super) fn new(limits: ConnectorLimits) -> Self {
        Self {
            http: SharedClient::default(),
            changes: Changes::new(limits.max_connections),
            tasks: TaskTracker::new(),
            stop: CancellationToken::new(),
            processes: Arc::new(Semaphore::new(limits.max_child_processes.min(Semaphore::MAX_PERMITS))),
            user_streams: Arc::new(Semaphore::new(MAX_USER_STREAMS)),
            limits,
        }
    }
}

/// A link that has finished its handshake. It closes when the pool and the last call have let go of it.
pub(super) struct Connection {
    pub(super) link: Arc<Link>,
    /// What the server said that it offers.
    pub(super) capabilities: Value,
    /// Whether the server has restarted since its tools were last listed.
    pub(super) restarted: AtomicBool,
    _close: DropGuard,
}

impl Connection {
    pub(super) async fn open(upstream: &Upstream, resources: &Arc<Resources>) -> Result<Self, Failure> {
        let (server, mut limit) = (&upstream.server, (resources.limits.connect_timeout, "connect_timeout"));
        if matches!(server.transport, Transport::Http(_)) {
            // Callers share one attempt, so a silent one must not outlast the outage that caused it.
            limit = limit.min((server.timeout.max(MIN_HTTP_CONNECT_TIMEOUT), "timeout"));
        }
        let mut output = child::Output::default();
        let opening = async {
            match &server.transport {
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
        let (client, protocol) = (resources.http.get().await?, upstream.server.protocol);
        let endpoint = || Endpoint::new(client.clone(), http, upstream);
        let over_sse = || async {
            let link = http::open_sse(endpoint()?, &upstream.account, resources).await?;
            Self::greet(link, Protocol::Legacy).await
        };
        if http.sse {
            return over_sse().await;
        }
        match Self::greet(http::open_streamable(endpoint()?, &upstream.account, resources), protocol).await {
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
        output: &mut child::Output,
    ) -> Result<Self, Failure> {
        let mut protocol = upstream.server.protocol;
        loop {
            let link = child::start(command, upstream, resources, output).await?;
            match Self::greet(link.clone(), protocol).await {
                // Some legacy servers exit when their first message is not `initialize`.
                Err(_) if protocol == Protocol::Auto && link.is_lost() && link.is_modern() => {
                    protocol = Protocol::Legacy;
                }
                outcome => return outcome,
            }
        }
    }

    async fn greet(link: Arc<Link>, protocol: Protocol) -> Result<Self, Failure> {
        let close = link.stop.clone().drop_guard();
        let capabilities = handshake::greet(&link, protocol).await?;
        if let Some(endpoint) = link.endpoint() {
            endpoint.establish();
        }
        Ok(Self { link, capabilities, restarted: AtomicBool::new(false), _close: close })
    }

    /// Asks for the tools to be listed again, if the server has restarted since.
    pub(super) fn report_restart(&self) {
        if self.restarted.swap(false, Ordering::Relaxed) {
            self.link.report_change();
        }
    }
}
