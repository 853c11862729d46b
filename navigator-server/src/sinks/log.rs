//! Events as log lines.

use async_trait::async_trait;
use navigator_core::ports::EventSink;
use navigator_core::{Event, Result, ServerName, UserId};

/// Logs each event through `tracing`, at the info level and with the target `navigator::events`.
///
/// It leaves out parameters and results, since erasing a user can't reach a log.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TracingSink {}

impl TracingSink {
    /// A sink for whichever subscriber the app has installed.
    pub fn new() -> Self {
        Self {}
    }
}

#[async_trait]
impl EventSink for TracingSink {
    async fn record(&self, events: &[Event]) -> Result<()> {
        for event in events {
            tracing::info!(
                target: "navigator::events",
                id = %event.id,
                at = %humantime::format_rfc3339_micros(event.at),
                project = event.caller.project().as_str(),
                navigator = event.caller.instance().as_str(),
                user = event.caller.user().map(UserId::as_str),
                session = event.session,
                batch = event.batch.map(tracing::field::display),
                server = event.server.as_ref().map(ServerName::as_str),
                tool = event.tool,
                intent = event.intent,
                outcome = event.outcome.as_str(),
                error = event.error,
                duration_us = event.duration.as_micros() as u64,
                upstream_us = event.upstream_duration.as_micros() as u64,
                traceparent = event.traceparent,
                "{}",
                event.kind.as_str(),
            );
            // A subscriber may write synchronously, and a batch has thousands of events.
            tokio::task::coop::consume_budget().await;
        }
        Ok(())
    }
}
