//! Carries events from requests to sinks, in batches and without making a request wait.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};

use super::sessions::Sessions;
use crate::ports::{EventSink, StateStore};
use crate::runtime::{Tasks, guard};
use crate::{Event, Recording};

/// An event waits for company at least twice this long.
const LINGER: Duration = Duration::from_millis(125);
/// How many times it waits so long while events stream in. Each write also rewrites the sums of every user and tool in
/// it, so fewer cost less. With the time to write, a crash loses less than a second.
const MAX_LINGERS: usize = 6;
/// This many events in one wait are a stream.
const STREAM: usize = 10;
const BATCH: usize = 12_000;
const SINK_DEADLINE: Duration = Duration::from_secs(30);
const FIRST_BACKOFF: Duration = Duration::from_millis(125);
const MAX_BACKOFF: Duration = Duration::from_secs(2);

pub(crate) struct Recorder {
    intake: Mutex<Intake>,
    arrived: Notify,
    hurry: Notify,
    /// The storage comes first.
    outlets: Vec<Outlet>,
    capacity: usize,
    dropped: AtomicU64,
    pub(super) exports_spans: bool,
    pub(super) keeps_payloads: bool,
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
    /// Starts to deliver events to the sinks, of which the storage comes first. Replicas share sessions through `state`.
    pub(crate) fn start(
        sinks: impl Iterator<Item = Arc<dyn EventSink>>,
        state: Arc<dyn StateStore>,
        settings: &Recording,
        tasks: &Tasks,
    ) -> Arc<Self> {
        let outlet =
            |sink| Outlet { sink, queue: Mutex::default(), filled: Notify::new(), settled: watch::Sender::new(0) };
        let outlets: Vec<_> = sinks.map(outlet).collect();
        let recorder = Arc::new(Self {
            exports_spans: outlets.iter().any(|outlet| outlet.sink.exports_spans()),
            keeps_payloads: settings.payloads,
            intake: Mutex::default(),
            arrived: Notify::new(),
            hurry: Notify::new(),
            outlets,
            capacity: settings.buffer,
            dropped: AtomicU64::new(0),
        });
        tasks.spawn(recorder.clone().gather(state));
        for position in 0..recorder.outlets.len() {
            let recorder = recorder.clone();
            tasks.spawn(async move { recorder.outlets[position].deliver().await });
        }
        recorder
    }

    async fn gather(self: Arc<Self>, state: Arc<dyn StateStore>) {
        let mut sessions = Sessions::new();
        loop {
            self.arrived.notified().await;
            self.linger().await;
            let (mut events, count) = {
                let mut intake = self.intake.lock();
                (std::mem::take(&mut intake.events), intake.count)
            };
            sessions.assign(&mut events, &*state).await;
            self.distribute(events, count);
        }
    }

    async fn linger(&self) {
        let mut waiting = 0;
        for turn in 0..MAX_LINGERS {
            let is_hurried = timeout(LINGER, self.hurry.notified()).await.is_ok();
            let before = std::mem::replace(&mut waiting, self.intake.lock().events.len());
            if is_hurried || turn > 0 && (waiting < before + STREAM || waiting > self.capacity / 4) {
                return;
            }
        }
    }

    pub(super) fn submit(&self, event: Event) {
        let mut intake = self.intake.lock();
        if intake.events.len() >= self.capacity {
            self.dropped.fetch_add(1, Ordering::Relaxed);
            return;
        }
        intake.events.push(event);
        intake.count += 1;
        match intake.events.len() {
            1 => self.arrived.notify_one(),
            waiting if waiting == BATCH.min(self.capacity / 2) => self.hurry.notify_one(),
            _ => {}
        }
    }

    /// Events that wait for the slowest sink.
    pub(crate) fn buffered(&self) -> usize {
        let slowest = self.outlets.iter().map(|outlet| outlet.queue.lock().events).max();
        self.intake.lock().events.len() + slowest.unwrap_or_default()
    }

    /// Events that a sink never got, counted once for each such sink.
    pub(crate) fn dropped(&self) -> u64 {
        self.dropped.load(Ordering::Relaxed)
    }

    pub(crate) async fn flush(&self) {
        self.flush_to(&self.outlets).await;
    }

    pub(crate) async fn flush_storage(&self) -> bool {
        timeout(SINK_DEADLINE, self.flush_to(&self.outlets[..1])).await.is_ok()
    }

    /// Flushes for as long as the sinks make headway within `patience`.
    pub(crate) async fn drain(&self, patience: Duration) {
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
                while let Err(error) = guard::with_deadline(SINK_DEADLINE, self.sink.record(events)).await {
                    if backoff.is_none() {
                        tracing::warn!(%error, "an event sink failed; its events are buffered until it is back");
                    }
                    sleep(*backoff.insert(backoff.map_or(FIRST_BACKOFF, |last: Duration| MAX_BACKOFF.min(last * 2))))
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
