//! One round of a tool call, through the app's layers.

use std::sync::Arc;

use futures::FutureExt;
use tokio::sync::Semaphore;
use tower::ServiceExt;

use super::{Health, Miss, Upstreams};
use crate::credentials::{Access, Request};
use crate::ports::{Upstream, UpstreamCall, UpstreamError};
use crate::registry::ServerEntry;
use crate::runtime::{Stopwatch, guard};
use crate::secrets::Redactor;
use crate::{BoxError, CallContext, CallOutcome, LogSink, ProgressSink, ToolError, ToolErrorKind};

/// A server's limit on calls in flight.
struct Slots(Arc<Semaphore>);

impl Upstreams {
    pub(super) fn slots<'a>(&self, server: &'a ServerEntry) -> &'a Arc<Semaphore> {
        let most = self.limits.max_concurrent_calls_per_server.min(Semaphore::MAX_PERMITS);
        &server.attachment(|| Slots(Semaphore::new(most).into())).0
    }

    /// Sends what `call` makes for each trip, and removes the account's secrets from all that comes back.
    pub(crate) async fn call_tool(
        &self,
        server: &Arc<ServerEntry>,
        access: &mut Access,
        waiting: &Stopwatch,
        call: impl Fn(Upstream) -> UpstreamCall,
    ) -> Result<CallOutcome, Miss> {
        let slots = self.slots(server);
        let trip = |access: Access| {
            let mut call = UpstreamCall { slots: Some(slots.clone()), ..call(access.upstream) };
            redact_reports(&mut call.context, &access.redactor);
            let lap = waiting.start();
            guard::catch_panic(self.service.clone().oneshot(call)).map(|answer| {
                drop(lap);
                let panicked = "Navigator failed during the call. The outcome is unknown: check before you repeat it.";
                answer.map_err(|_| panicked.into()).flatten().map_err(as_miss)
            })
        };
        let mut outcome = self.send(server, access, Request::Call, trip).await;
        match &mut outcome {
            Ok(outcome) => {
                access.redactor.outcome(outcome);
                Health::of(server).note_answered_call();
                // Many servers report a wrong credential as a tool's error.
                if access.is_unchecked() && matches!(outcome, CallOutcome::Complete(result) if !result.is_error) {
                    Box::pin(self.credentials.replace_remark(server, access, None)).await;
                }
            }
            Err(Miss::Upstream(error)) => Health::of(server).note_failed_call(access, error),
            Err(Miss::Stopped(error)) if error.kind == ToolErrorKind::Timeout => {
                Health::of(server).note_timeout(&error.message);
            }
            Err(_) => {}
        }
        outcome
    }
}

fn as_miss(error: BoxError) -> Miss {
    match error.downcast::<UpstreamError>().map_err(|other| other.downcast::<ToolError>()) {
        Ok(error) => Miss::Upstream(*error),
        Err(Ok(error)) => Miss::Stopped(error),
        Err(Err(other)) => Miss::Stopped(ToolError::new(ToolErrorKind::Execution, other.to_string()).into()),
    }
}

/// Progress and log messages reach the client before the result does, so they are redacted as they pass.
pub(super) fn redact_reports(context: &mut CallContext, redactor: &Arc<Redactor>) {
    if let Some(sink) = context.progress.take() {
        let redactor = redactor.clone();
        context.progress = Some(ProgressSink::new(move |mut progress| {
            progress.message.iter_mut().for_each(|message| redactor.string(message));
            sink.report(progress);
        }));
    }
    if let Some(sink) = context.log.take() {
        let redactor = redactor.clone();
        context.log = Some(LogSink::new(sink.level(), move |mut message| {
            message.logger.iter_mut().for_each(|logger| redactor.string(logger));
            redactor.value(&mut message.data);
            sink.report(message);
        }));
    }
}
