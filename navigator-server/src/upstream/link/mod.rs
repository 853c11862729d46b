//! JSON-RPC with one server, over any transport.

mod memory;
mod pending;
mod watches;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use navigator_core::{Account, Progress, RelayedList};
use parking_lot::Mutex;
use rmcp::model::{
    ConstString, CreateMessageRequestMethod, ElicitationCreateRequestMethod, ErrorCode, ErrorData,
    ListRootsRequestMethod, PingRequestMethod, ProgressNotificationMethod, ProtocolVersion,
    SubscriptionsAcknowledgedNotificationMethod, ToolListChangedNotificationMethod,
};
use serde_json::{Value, json};
use tokio::sync::{Notify, Semaphore, mpsc};
use tokio_util::sync::CancellationToken;

pub(crate) use self::pending::Call;
use self::pending::Pending;
pub(crate) use self::watches::Watch;
use self::watches::Watches;
use crate::upstream::failure::Failure;
use crate::upstream::http::Endpoint;
use crate::upstream::message::{self, Incoming, Question, Request};
use crate::upstream::resources::Resources;

/// The most replies and cancellations on their way at once. A server that floods us with requests loses the rest.
const MAX_BACKGROUND_SENDS: usize = 256;
const SEND_TIMEOUT: Duration = Duration::from_secs(10);

/// Where messages to the server go.
pub(crate) enum Wire {
    /// Each request is a POST, and its answer is the response.
    Streamable(Endpoint),
    /// Each message is a POST, and all answers come on one event stream.
    Sse(Endpoint),
    /// Each message is a line.
    Child(mpsc::Sender<Vec<u8>>),
}

/// What the requests and the background tasks of one connection share.
pub(crate) struct Link {
    pub(crate) wire: Wire,
    pub(crate) account: Account,
    pub(crate) resources: Arc<Resources>,
    pub(crate) pending: Mutex<Pending>,
    /// Ends the link's tasks, and with them its session or process.
    pub(crate) stop: CancellationToken,
    /// Signalled when the server has accepted or declined to send notices.
    pub(crate) stream_settled: Notify,
    /// Whether the server may ask for input on a stream that is not open.
    pub(crate) needs_stream_for_calls: AtomicBool,
    /// Whether there was no room for a lasting stream, so that notices do not arrive.
    pub(crate) lacks_stream: AtomicBool,
    pub(crate) watches: Watches,
    next_id: AtomicU64,
    modern: AtomicBool,
    lost: AtomicBool,
    background_sends: Arc<Semaphore>,
}

impl Link {
    pub(crate) fn new(wire: Wire, account: &Account, resources: &Arc<Resources>) -> Arc<Self> {
        Arc::new(Self {
            wire,
            account: account.clone(),
            resources: resources.clone(),
            pending: Mutex::default(),
            stop: resources.stop.child_token(),
            stream_settled: Notify::new(),
            needs_stream_for_calls: AtomicBool::new(false),
            lacks_stream: AtomicBool::new(false),
            watches: Watches::default(),
            next_id: AtomicU64::new(1),
            modern: AtomicBool::new(false),
            lost: AtomicBool::new(false),
            background_sends: Arc::new(Semaphore::new(MAX_BACKGROUND_SENDS)),
        })
    }

    pub(crate) fn endpoint(&self) -> Option<&Endpoint> {
        match &self.wire {
            Wire::Streamable(endpoint) | Wire::Sse(endpoint) => Some(endpoint),
            Wire::Child(_) => None,
        }
    }

    /// A request with the next id.
    pub(crate) fn request<'a>(&self, method: &'a str) -> Request<'a> {
        Request { id: self.next_id.fetch_add(1, Ordering::Relaxed), method, token: None, call: None, name: None }
    }

    /// Sets the revision that messages are sent under. There is none while `initialize` is under way.
    pub(crate) fn set_revision(&self, version: Option<&ProtocolVersion>) {
        self.modern.store(version.is_some_and(|version| !version.has_initialize()), Ordering::Relaxed);
        if let Some(endpoint) = self.endpoint() {
            endpoint.set_revision(version);
        }
    }

    pub(crate) fn is_modern(&self) -> bool {
        self.modern.load(Ordering::Relaxed)
    }

    /// Whether calls carry `Mcp-Param-*` headers.
    pub(crate) fn mirrors_parameters(&self) -> bool {
        self.is_modern() && self.endpoint().is_some()
    }

    /// Whether new requests need a new connection.
    pub(crate) fn is_lost(&self) -> bool {
        self.lost.load(Ordering::Acquire)
    }

    /// Takes the link out of use. Requests in flight may still be answered.
    pub(crate) fn mark_lost(&self) {
        self.lost.store(true, Ordering::Release);
    }

    /// Takes the link out of use, and fails the requests in flight.
    pub(crate) fn end(&self, failure: Failure) {
        let mut pending = self.pending.lock();
        self.mark_lost();
        pending.end(failure);
    }

    pub(crate) fn report_change(&self) {
        self.resources.changes.report(self.account.clone());
    }

    /// After a time in which notices could not arrive, any list may have changed.
    pub(crate) fn report_gap(&self) {
        self.report_change();
        [RelayedList::Resources, RelayedList::Prompts].into_iter().for_each(|list| self.report_relayed_change(list));
    }

    fn report_relayed_change(&self, list: RelayedList) {
        self.resources.relayed_changes.report((self.account.clone(), list));
    }

    /// Sends a message that has no answer.
    pub(crate) async fn send(&self, message: Vec<u8>) -> Result<(), Failure> {
        match &self.wire {
            Wire::Streamable(endpoint) | Wire::Sse(endpoint) => endpoint.post(message, None).deliver().await,
            Wire::Child(input) => {
                // A process that has closed its input is ending, and its supervisor will say why.
                let _ = input.send(message).await;
                Ok(())
            }
        }
    }

    /// Sends a message in the background, on a best-effort basis.
    pub(crate) fn send_in_background(self: &Arc<Self>, message: Vec<u8>) {
        let link = self.clone();
        self.in_background(SEND_TIMEOUT, async move { drop(link.send(message).await) });
    }

    /// Gives up on `work` after `limit`, when the link stops, or at once if too much is under way.
    pub(crate) fn in_background(&self, limit: Duration, work: impl Future<Output = ()> + Send + 'static) {
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
        let Ok(permit) = self.background_sends.clone().try_acquire_owned() else { return };
        let work = async move {
            let _ = tokio::time::timeout(limit, work).await;
            drop(permit);
        };
        self.resources.tasks.spawn_on(self.stop.clone().run_until_cancelled_owned(work), &runtime);
    }

    /// Routes a message. `stream` is the request on whose response it arrived.
    pub(crate) fn receive(self: &Arc<Self>, message: Incoming, stream: Option<u64>) {
        match message {
            Incoming::Answer { id: Some(id), answer } => self.pending.lock().answer(id, answer),
            Incoming::Answer { id: None, answer: Err(failure) } => self.pending.lock().fail_only_request(failure),
            Incoming::Answer { .. } => {}
            Incoming::Question(question) => self.receive_question(question, stream),
            Incoming::Notification { method, params } => match method.as_str() {
                ProgressNotificationMethod::VALUE => self.receive_progress(&params).unwrap_or_default(),
                "notifications/message" => self.receive_log(params, stream).unwrap_or_default(),
                ToolListChangedNotificationMethod::VALUE => self.report_change(),
                "notifications/resources/list_changed" => self.report_relayed_change(RelayedList::Resources),
                "notifications/prompts/list_changed" => self.report_relayed_change(RelayedList::Prompts),
                "notifications/resources/updated" => self.watches.receive_update(&params),
                SubscriptionsAcknowledgedNotificationMethod::VALUE
                    if !self.watches.receive_acknowledgement(&params, stream) =>
                {
                    self.stream_settled.notify_one()
                }
                _ => {}
            },
        }
    }

    fn receive_progress(&self, params: &Value) -> Option<()> {
        let sink = self.pending.lock().call(message::read_id(&params["progressToken"])?)?.progress.clone()?;
        let message = params["message"].as_str().map(str::to_owned);
        sink.report(Progress::new(params["progress"].as_f64()?, params["total"].as_f64(), message));
        Some(())
    }

    fn receive_log(&self, params: Value, stream: Option<u64>) -> Option<()> {
        let sink = self.pending.lock().log_sink(stream)?;
        sink.report(serde_json::from_value(params).ok()?);
        Some(())
    }

    fn receive_question(self: &Arc<Self>, question: Question, stream: Option<u64>) {
        let id = question.id.clone();
        let relay = |question, capability| self.pending.lock().relay(question, capability, stream);
        let relayed = match question.method.as_str() {
            PingRequestMethod::VALUE => return self.send_in_background(message::encode_reply(&id, Ok(&json!({})))),
            ElicitationCreateRequestMethod::VALUE => relay(question, "elicitation"),
            CreateMessageRequestMethod::VALUE => relay(question, "sampling"),
            ListRootsRequestMethod::VALUE => relay(question, "roots"),
            _ => Err("Method not found".to_owned()),
        };
        if let Err(reason) = relayed {
            self.send_in_background(message::encode_reply(
                &id,
                Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, reason, None)),
            ));
        }
    }
}
