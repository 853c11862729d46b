//! Legacy sessions. rmcp finds one by its id alone and keeps any number, so this adds an owner and a cap.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use futures::{Stream, StreamExt};
use http::{HeaderMap, StatusCode};
use lru::LruCache;
use navigator_core::Caller;
use parking_lot::Mutex;
use rmcp::model::{ClientJsonRpcMessage, GetExtensions, ServerJsonRpcMessage, ServerNotification};
use rmcp::transport::streamable_http_server::session::ServerSseMessage;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::{SessionId, SessionManager};

use tokio::sync::mpsc;

use super::rerouting::Rerouting;
use super::{Refusal, notices};

pub(super) const HEADER: &str = "mcp-session-id";
const MAX_SESSIONS: NonZeroUsize = NonZeroUsize::new(10_000).unwrap();
const MAX_PER_OWNER: usize = 256;
const IDLE: Duration = Duration::from_secs(30 * 60);

/// Puts a notice on a request's own stream, ahead of its answer. rmcp would send a log message on the session's GET
/// stream, which a client need not open.
#[derive(Clone)]
pub(super) struct RequestStream(mpsc::Sender<ServerNotification>);

impl RequestStream {
    /// Drops the notice if the client is not reading.
    pub(super) fn send(&self, notice: ServerNotification) {
        drop(self.0.try_send(notice));
    }
}

pub(super) struct Sessions {
    manager: LocalSessionManager,
    owners: Mutex<LruCache<Arc<str>, Caller>>,
}

impl Sessions {
    pub(super) fn new() -> Self {
        let mut manager = LocalSessionManager::default();
        manager.session_config.keep_alive = Some(IDLE);
        Self { manager, owners: Mutex::new(LruCache::sparse(MAX_SESSIONS)) }
    }

    /// Someone else's session looks like one that does not exist.
    pub(super) fn check_owner(&self, request: &HeaderMap, caller: &Caller) -> Result<(), Refusal> {
        let mut owners = self.owners.lock();
        let mut ids = request.get_all(HEADER).iter().map(|id| id.to_str().unwrap_or_default());
        if ids.all(|id| owners.get(id).is_some_and(|owner| is_same(owner, caller))) {
            return Ok(());
        }
        Err(Refusal::new(StatusCode::NOT_FOUND, "There is no such session."))
    }

    /// Notes the owner of a session that a response opens. Past a cap, the one used least recently ends.
    pub(super) async fn adopt(&self, response: &HeaderMap, caller: &Caller) {
        let Some(id) = response.get(HEADER).and_then(|id| id.to_str().ok()) else { return };
        let ended = {
            let mut owners = self.owners.lock();
            let surplus = owners
                .iter()
                .filter(|(_, owner)| is_same(owner, caller))
                .nth(MAX_PER_OWNER - 1)
                .map(|(id, _)| id.clone());
            let surplus = surplus.and_then(|id| owners.pop_entry(&id));
            owners.push(id.into(), caller.clone()).or(surplus)
        };
        if let Some((id, _)) = ended {
            // It may have ended by itself.
            let _ = self.manager.close_session(&id).await;
        }
    }
}

type Failure = <LocalSessionManager as SessionManager>::Error;

/// rmcp's own sessions, on a transport that reroutes.
impl SessionManager for Sessions {
    type Error = Failure;
    type Transport = Rerouting<<LocalSessionManager as SessionManager>::Transport>;

    async fn create_session(&self) -> Result<(SessionId, Self::Transport), Failure> {
        self.manager.create_session().await.map(|(id, transport)| (id, Rerouting(transport)))
    }

    async fn initialize_session(
        &self,
        id: &SessionId,
        message: ClientJsonRpcMessage,
    ) -> Result<ServerJsonRpcMessage, Failure> {
        self.manager.initialize_session(id, message).await
    }

    async fn has_session(&self, id: &SessionId) -> Result<bool, Failure> {
        self.manager.has_session(id).await
    }

    async fn close_session(&self, id: &SessionId) -> Result<(), Failure> {
        self.owners.lock().pop(id);
        self.manager.close_session(id).await
    }

    async fn create_stream(
        &self,
        id: &SessionId,
        mut message: ClientJsonRpcMessage,
    ) -> Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static, Failure> {
        let (notices, mut noticed) = mpsc::channel(notices::BUFFER);
        if let ClientJsonRpcMessage::Request(request) = &mut message {
            request.request.extensions_mut().insert(RequestStream(notices));
        }
        let mut events = Box::pin(self.manager.create_stream(id, message).await?);
        Ok(futures::stream::poll_fn(move |context| match noticed.poll_recv(context) {
            Poll::Ready(Some(notice)) => {
                Poll::Ready(Some(ServerSseMessage::from_message(ServerJsonRpcMessage::notification(notice))))
            }
            _ => events.poll_next_unpin(context),
        }))
    }

    async fn accept_message(&self, id: &SessionId, message: ClientJsonRpcMessage) -> Result<(), Failure> {
        self.manager.accept_message(id, message).await
    }

    async fn create_standalone_stream(
        &self,
        id: &SessionId,
    ) -> Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static, Failure> {
        self.manager.create_standalone_stream(id).await
    }

    async fn resume(
        &self,
        id: &SessionId,
        last_event_id: String,
    ) -> Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static, Failure> {
        self.manager.resume(id, last_event_id).await
    }
}

fn is_same(a: &Caller, b: &Caller) -> bool {
    (a.project(), a.instance(), a.user()) == (b.project(), b.instance(), b.user())
}
