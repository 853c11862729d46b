//! The event of an interaction that is still going on.

use std::ops::{Deref, DerefMut};
use std::time::SystemTime;

use serde_json::Value;
use tokio::time::Instant;

use super::recorder::Recorder;
use crate::runtime::Stopwatch;
use crate::secrets::Redactor;
use crate::secrets::mask;
use crate::{CallContext, Caller, Event, EventKind, JsonObject, Outcome, ToolErrorKind};

const ARGUMENT_BYTES: usize = 2000;

/// It is recorded when it is dropped: as cancelled, unless its outcome was set.
pub(crate) struct OpenEvent<'a> {
    recorder: &'a Recorder,
    /// Present until it is dropped.
    event: Option<Event>,
    began: Instant,
    /// The time that counts as the upstream's.
    pub(crate) upstream_time: Stopwatch,
}

impl Recorder {
    pub(crate) fn open(&self, kind: EventKind, caller: &Caller, context: &CallContext) -> OpenEvent<'_> {
        let mut event = Event::new(kind, caller.clone(), SystemTime::now());
        event.outcome = Outcome::Cancelled;
        event.traceparent = context.traceparent.clone().filter(|header| is_traceparent(header));
        OpenEvent { recorder: self, event: Some(event), began: Instant::now(), upstream_time: Stopwatch::default() }
    }
}

impl OpenEvent<'_> {
    /// Whether parameters and results belong in the event.
    pub(crate) fn keeps_payloads(&self) -> bool {
        self.recorder.keeps_payloads
    }

    pub(crate) fn fail(&mut self, kind: ToolErrorKind, message: &str) {
        self.outcome = Outcome::of_error(kind);
        self.error = Some(mask::excerpt(message, 500));
    }

    /// Keeps the arguments of a meta-tool's call that was refused, since they are often the cause.
    pub(crate) fn keep_arguments(&mut self, arguments: JsonObject) {
        if !self.keeps_payloads() {
            return;
        }
        let (arguments, mut secrets, mut redactor) = (Value::Object(arguments), Vec::new(), Redactor::default());
        mask::find_secrets(&arguments, false, &mut secrets);
        secrets.into_iter().for_each(|secret| redactor.add_whole(secret));
        let sample = mask::sample(&arguments, ARGUMENT_BYTES, &|text| redactor.start(text, 0));
        self.parameters = Some(sample);
    }

    /// Records nothing.
    pub(crate) fn discard(mut self) {
        self.event = None;
    }

    /// The client's trace context, with this event's span as the parent if spans are exported.
    pub(crate) fn traceparent_for_upstream(&self) -> Option<String> {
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
        if let Some(event) = self.event.take() {
            let (duration, upstream_duration) = (self.began.elapsed(), self.upstream_time.total());
            self.recorder.submit(Event { duration, upstream_duration, ..event });
        }
    }
}

/// Whether the text is `version-trace-parent-flags` in hexadecimal.
fn is_traceparent(text: &str) -> bool {
    text.split('-').map(str::len).eq([2, 32, 16, 2])
        && text.bytes().all(|byte| byte == b'-' || byte.is_ascii_hexdigit())
}
