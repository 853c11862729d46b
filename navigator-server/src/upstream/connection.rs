//! Opens a connection to one server, and keeps an ear on its change notices.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use navigator_core::ports::{Upstream, UpstreamErrorKind};
use navigator_core::{CommandTransport, HttpTransport, JsonObject, Owner, Protocol, Transport};
use rmcp::model::{ConstString, SubscriptionsListenRequestMethod};
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use super::changes::Changes;
use super::exchange::{Exchange, Request};
use super::failure::Failure;
use super::http::{self, Endpoint, SharedClient};
use super::link::{Link, Wire};
use super::message::ClientMeta;
use super::{ConnectorLimits, child, handshake};

/// The most sockets that users' connections hold open for notices. A project's connection always gets one.
const MAX_USER_STREAMS: usize = 256;
/// Some servers hold back a stream's headers until its first event.
const LISTEN_PATIENCE: Duration = Duration::from_millis(500);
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
    user_streams: Arc<Semaphore>,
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
        match timeout(limit.0, opening).await {
            Ok(Ok(connection)) => {
                connection.listen().await;
                Ok(connection)
            }
            Ok(Err(failure)) if failure.is_about_access() => Err(failure),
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

    /// Opens the stream that notices need, if any. It waits a moment for it, or the first ones would be lost.
    async fn listen(&self) {
        let link = self.link.clone();
        let announces = self.capabilities["tools"]["listChanged"] == true;
        let wanted = match &link.wire {
            _ if link.is_modern() => announces,
            // A legacy server with sessions may also send its own requests there.
            Wire::Streamable(endpoint) => announces || endpoint.has_session(),
            Wire::Sse(_) | Wire::Child(_) => false,
        };
        if !wanted {
            return;
        }
        let counted = link.account.owner != Owner::Project && link.endpoint().is_some();
        let permit = counted.then(|| link.resources.user_streams.clone().try_acquire_owned());
        let Ok(permit) = permit.transpose() else { return };
        self.link.resources.tasks.spawn(async move {
            link.stop.run_until_cancelled(keep_listening(&link)).await;
            drop(permit);
        });
        let _ = timeout(LISTEN_PATIENCE, self.link.listening.notified()).await;
    }

    /// Asks for the tools to be listed again, if the server has restarted since.
    pub(super) fn report_restart(&self) {
        if self.restarted.swap(false, Ordering::Relaxed) {
            self.link.report_change();
        }
    }
}

/// Holds the stream for notices open, until the server shows that it has none.
async fn keep_listening(link: &Arc<Link>) {
    const PAUSES: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(60));
    let (mut pause, mut position, mut resumed) = (PAUSES.0, http::Position::default(), false);
    while !link.is_lost() {
        let opened = Instant::now();
        let outcome = if link.is_modern() {
            subscribe(link, resumed).await
        } else {
            http::listen(link, &mut position, resumed).await
        };
        link.listening.notify_one();
        let declined =
            |failure: &Failure| failure.is_wrong_endpoint() || matches!(failure.kind(), UpstreamErrorKind::Rejected(_));
        if outcome.as_ref().is_err_and(declined) {
            break;
        }
        if opened.elapsed() > PAUSES.1 / 2 {
            pause = PAUSES.0;
        }
        sleep(position.retry.unwrap_or_default().max(pause)).await;
        (pause, resumed) = (PAUSES.1.min(pause * 2), true);
    }
    if resumed && link.is_lost() {
        link.report_change();
    }
}

async fn subscribe(link: &Arc<Link>, resumed: bool) -> Result<(), Failure> {
    let params = json!({"notifications": {"toolsListChanged": true}, "_meta": ClientMeta::new(&JsonObject::new())});
    let subscription = Exchange::ask(link, Request::new(link, SubscriptionsListenRequestMethod::VALUE), &params);
    let catch_up = async {
        if resumed {
            // The first signal may be left over from the subscription that ended.
            let _ = futures::FutureExt::now_or_never(link.listening.notified());
            link.listening.notified().await;
            link.report_change();
        }
        std::future::pending().await
    };
    tokio::select! {
        biased;
        never = catch_up => never,
        answer = subscription => answer.map(drop),
    }
}
