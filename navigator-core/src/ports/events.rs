use async_trait::async_trait;

use crate::{Event, Result};

/// Takes every interaction, in batches, off the request path.
///
/// Each sink has a bounded buffer and a task of its own, so a slow one holds up neither calls nor other sinks.
#[async_trait]
pub trait EventSink: Send + Sync + 'static {
    /// Records a batch. After an error the engine sends the same events again, so ignore ids already seen.
    async fn record(&self, events: &[Event]) -> Result<()>;

    /// Whether this sink exports events as spans. If one does, upstreams get the call's
    /// [span](crate::EventId::span_id) as their parent, and otherwise the client's `traceparent` unchanged.
    fn exports_spans(&self) -> bool {
        false
    }
}
