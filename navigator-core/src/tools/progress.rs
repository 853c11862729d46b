//! Merges the progress of a batch's calls into the one rising figure that MCP allows for a request.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::{Progress, ProgressSink};

#[derive(Clone)]
pub(super) struct BatchProgress {
    client: ProgressSink,
    /// How far each call is, from 0 to 1.
    shares: Arc<Mutex<Vec<f64>>>,
    single: bool,
}

impl BatchProgress {
    pub(super) fn new(client: ProgressSink, calls: usize) -> Self {
        Self { client, shares: Arc::new(Mutex::new(vec![0.0; calls])), single: calls == 1 }
    }

    /// The sink for one call. A batch of one passes its call's reports on unchanged.
    pub(super) fn sink(&self, position: usize, tool: &str) -> ProgressSink {
        if self.single {
            return self.client.clone();
        }
        let (batch, tool) = (self.clone(), crate::text::shorten(tool, 100));
        ProgressSink::new(move |report| {
            let done = report.progress.max(0.0);
            let share = report.total.filter(|total| *total > 0.0).map_or(done / (done + 1.0), |total| done / total);
            let message = report.message.map_or_else(|| tool.clone(), |message| format!("{tool}: {message}"));
            // The floor makes a first report of zero count as a step, so that its message gets through.
            batch.advance(position, share.clamp(1e-6, 1.0), Some(message));
        })
    }

    pub(super) fn finish(&self, position: usize) {
        if !self.single {
            self.advance(position, 1.0, None);
        }
    }

    fn advance(&self, position: usize, share: f64, message: Option<String>) {
        // The lock is held while reporting, so that reports leave in rising order.
        let mut shares = self.shares.lock();
        if share > shares[position] {
            shares[position] = share;
            self.client.report(Progress::new(shares.iter().sum(), Some(shares.len() as f64), message));
        }
    }
}
