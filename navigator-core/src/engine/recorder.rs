//! Carries events from requests to sinks, in batches and without making a request wait.

use std::collections::VecDeque;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout};

use super::sessions::Sessions;
use super::{Engine, guard};
use crate::ports::EventSink;
use crate::{CallContext, Caller, Event, EventKind, Outcome, ToolErrorKind, mask};

/// How long an event waits for company. With the time to write it, a crash loses less than a second.
const LINGER: Duration = Duration::from_millis(250);
const BATCH: usize = 2000;
const SINK_DEADLINE: Duration = Duration::from_secs(30);
const MAX_BACKOFF: Duration = Duration::from_secs(2);

pub(super) struct Recorder {
    intake: Mutex<Intake>,
    arrived: Notify,
    hurry: Notify,
    /// The storage comes first.
    outlets: Vec<Outlet>,
    capacity: usize,
    dropped: AtomicU64,
    exports_spans: bool,
}

#[derive(Default)]
struct Intake {
    events: Vec<Event>,
    /// How many events have been taken in, which numbers them.
    count: u64,
}

/// One sink, and the batches that wait for it.
struct Outlet {
    sink: Arc<dyn EventSink>,
    queue: Mutex<Queue>,
    filled: Notify,
    /// The number of the last event that this sink has, or that was dropped before an event that it has.
    settled: watch::Sender<u64>,
}

#[derive(Default)]
struct Queue {
    /// Each batch with the number up to which events are settled once it is written.
    batches: VecDeque<(Arc<Vec<Event>>, u64)>,
    events: usize,
}

impl Recorder {
    pub(super) fn new(sinks: impl Iterator<Item = Arc<dyn EventSink>>, capacity: usize) -> Self {
        let outlet =
            |sink| Outlet { sink, queue: Mutex::default(), filled: Notify::new(), settled: watch::Sender::new(0) };
        let outlets: Vec<_> = sinks.map(outlet).collect();
        Self {
            exports_spans: outlets.iter().any(|outlet| outlet.sink.exports_spans()),
            intake: Mutex::default(),
            arrived: Notify::new(),
            hurry: Notify::new(),
            outlets,
            capacity,
            dropped: AtomicU64::new(0),
        }
    }

    fn submit(&self, event: Event) {
        let mut intake = self.intake.lock();
        if intake.events.len() >= self.capacity {
            self.dropped.fetch_add(1, Ordering::Relaxed);
            return;
        }
        intake.events.push(event);
        intake.count += 1;
        match intake.events.len() {
            1 => self.arrived.notify_one(),
            BATCH => self.hurry.notify_one(),
            _ => {}
        }
    }

    /// Events that wait for the slowest sink.
    pub(super) fn buffered(&self) -> usize {
        let slowest = self.outlets.iter().map(|outlet| outlet.queue.lock().events).max();
        self.intake.lock().events.len() + slowest.unwrap_or_default()
    }

    /// Events that a sink never got, counted once for each such sink.
    pub(super) fn dropped(&self) -> u64 {
        self.dropped.load(Ordering::Relaxed)
    }

    pub(super) async fn flush(&self) {
        self.flush_to(&self.outlets).await;
    }

    pub(super) async fn flush_storage(&self) -> bool {
        timeout(SINK_DEADLINE, self.flush_to(&self.outlets[..1])).await.is_ok()
    }

    /// Flushes for as long as the sinks make headway within `patience`.
    pub(super) async fn drain(&self, patience: Duration) {
        let headway = || self.outlets.iter().map(|outlet| *outlet.settled.borrow()).sum::<u64>();
        loop {
            let before = headway();
            if timeout(patience, self.flush()).await.is_ok() {
                return;
            }
            if headway() == before {
                return tracing::warn!(events = self.buffered(), "a sink is down at shutdown, so its events are lost");
            }
        }
    }

    async fn flush_to(&self, outlets: &[Outlet]) {
        let count = self.intake.lock().count;
        self.hurry.notify_one();
        for outlet in outlets {
            let _ = outlet.settled.subscribe().wait_for(|settled| *settled >= count).await;
        }
    }

    fn distribute(&self, events: Vec<Event>, count: u64) {
        let batch = Arc::new(events);
        for outlet in &self.outlets {
            let mut queue = outlet.queue.lock();
            let full = queue.events + batch.len() > self.capacity;
            match queue.batches.back_mut().filter(|_| full) {
                Some((_, settles)) => {
                    *settles = count;
                    self.dropped.fetch_add(batch.len() as u64, Ordering::Relaxed);
                }
                None => {
                    queue.events += batch.len();
                    queue.batches.push_back((batch.clone(), count));
                    outlet.filled.notify_one();
                }
            }
        }
    }
}

impl Outlet {
    async fn deliver(&self) {
        loop {
            let next = self.queue.lock().batches.front().map(|(batch, _)| batch.clone());
            let Some(batch) = next else {
                self.filled.notified().await;
                continue;
            };
            for events in batch.chunks(BATCH * 2) {
                let mut backoff = None;
                while let Err(error) = guard::within(SINK_DEADLINE, self.sink.record(events)).await {
                    if backoff.is_none() {
                        tracing::warn!(%error, "an event sink failed; its events are buffered until it is back");
                    }
                    sleep(*backoff.insert(backoff.map_or(LINGER / 2, |last: Duration| MAX_BACKOFF.min(last * 2))))
                        .await;
                }
            }
            let mut queue = self.queue.lock();
            queue.events -= batch.len();
            if let Some((_, settled)) = queue.batches.pop_front() {
                self.settled.send_replace(settled);
            }
        }
    }
}

impl Engine {
    pub(super) fn start_recording(self: &Arc<Self>) {
        let engine = self.clone();
        self.spawn(async move {
            let (recorder, mut sessions) = (&engine.recorder, Sessions::new());
            loop {
                recorder.arrived.notified().await;
                let _ = timeout(LINGER, recorder.hurry.notified()).await;
                let (mut events, count) = {
                    let mut intake = recorder.intake.lock();
                    (std::mem::take(&mut intake.events), intake.count)
                };
                sessions.assign(&mut events, &*engine.ports.state).await;
                recorder.distribute(events, count);
            }
        });
        for position in 0..self.recorder.outlets.len() {
            let engine = self.clone();
            self.spawn(async move { engine.recorder.outlets[position].deliver().await });
        }
    }

    /// Begins an event, which is recorded when it is dropped: as cancelled, unless its outcome was set.
    pub(crate) fn open_event(&self, kind: EventKind, caller: &Caller, context: &CallContext) -> OpenEvent<'_> {
        let mut event = Event::new(kind, caller.clone(), SystemTime::now());
        event.outcome = Outcome::Cancelled;
        event.traceparent = context.traceparent.clone().filter(|header| is_traceparent(header));
        OpenEvent { recorder: &self.recorder, event: Some(event), began: Instant::now(), waiting_since: None }
    }
}

/// An interaction that is still going on.
pub(crate) struct OpenEvent<'a> {
    recorder: &'a Recorder,
    /// Present until it is dropped.
    event: Option<Event>,
    began: Instant,
    /// Set while the time counts as the upstream's.
    pub(crate) waiting_since: Option<Instant>,
}

impl OpenEvent<'_> {
    pub(crate) fn fail(&mut self, kind: ToolErrorKind, message: &str) {
        self.outcome = Outcome::Error(kind);
        self.error = Some(mask::excerpt(message, 500));
    }

    pub(crate) fn stop_waiting(&mut self) {
        if let Some(since) = self.waiting_since.take() {
            self.upstream_duration += since.elapsed();
        }
    }

    /// The client's trace context, with this event's span as the parent if spans are exported.
    pub(super) fn traceparent_for_upstream(&self) -> Option<String> {
        let client = self.traceparent.as_ref()?;
        if !self.recorder.exports_spans {
            return Some(client.clone());
        }
        Some(format!("{}{:016x}{}", &client[..36], self.id.span_id(), &client[52..]))
    }
}

impl Deref for OpenEvent<'_> {
    type Target = Event;

    fn deref(&self) -> &Event {
        self.event.as_ref().expect("the event is taken only on drop")
    }
}

impl DerefMut for OpenEvent<'_> {
    fn deref_mut(&mut self) -> &mut Event {
        self.event.as_mut().expect("the event is taken only on drop")
    }
}

impl Drop for OpenEvent<'_> {
    fn drop(&mut self) {
        self.stop_waiting();
        if let Some(event) = self.event.take() {
            self.recorder.submit(Event { duration: self.began.elapsed(), ..event });
        }
    }
}

/// Whether the text is `version-trace-parent-flags` in hexadecimal.
fn is_traceparent(text: &str) -> bool {
    text.split('-').map(str::len).eq([2, 32, 16, 2])
        && text.bytes().all(|byte| byte == b'-' || byte.is_ascii_hexdigit())
}
