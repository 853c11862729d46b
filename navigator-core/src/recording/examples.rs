//! Earlier successful calls: keeping them, and finding them again.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tokio::sync::Mutex;

use super::pending::{NewExample, PendingExamples};
use crate::ports::{Example, ExampleQuery, ExampleStore};
use crate::runtime::guard;
use crate::{ProjectId, Result, ServerName, UserId};

/// Hints are not worth a long wait for a store in trouble.
const READ_DEADLINE: Duration = Duration::from_secs(2);

pub(crate) struct Examples {
    store: Arc<dyn ExampleStore>,
    pending: PendingExamples,
    /// Held while writing or deleting, so that a write can't bring back what was just deleted.
    writing: Mutex<()>,
}

impl Examples {
    pub(crate) fn new(store: Arc<dyn ExampleStore>) -> Self {
        Self { store, pending: PendingExamples::default(), writing: Mutex::default() }
    }

    /// Read this before a call, and pass it to [`add`](Self::add) after.
    pub(crate) fn epoch(&self) -> u64 {
        self.pending.epoch()
    }

    /// Keeps an example, unless its call overlapped a revocation or an erasure.
    pub(crate) fn add(&self, call: ExampleQuery, example: NewExample, epoch: u64) {
        self.pending.add(call, example, epoch);
    }

    /// The user's own examples of a tool, and some of anyone else's. None while the store is in trouble.
    pub(crate) async fn find(&self, query: &ExampleQuery) -> Vec<Example> {
        let read = async {
            // Waits out a write in progress, whose examples are in neither place.
            drop(self.writing.lock().await);
            Ok([self.pending.of_tool(query), self.store.examples(query).await?].concat())
        };
        guard::with_deadline(READ_DEADLINE, read).await.unwrap_or_default()
    }

    /// Stores those that are due, or `everything`.
    pub(crate) async fn write(&self, everything: bool) {
        let _writing = self.writing.lock().await;
        let examples = self.pending.take(everything);
        if !examples.is_empty() {
            guard::log_failure(
                "storing examples",
                guard::with_store_deadline(self.store.add_examples(&examples)).await,
            );
        }
    }

    pub(crate) async fn delete(
        &self,
        project: &ProjectId,
        server: Option<&ServerName>,
        user: Option<&UserId>,
    ) -> Result<()> {
        let _writing = self.writing.lock().await;
        self.pending.delete(|call| {
            call.project == *project
                && server.is_none_or(|server| call.server == *server)
                && (user.is_none() || call.user.as_ref() == user)
        });
        guard::with_store_deadline(self.store.delete_examples(project, server, user)).await
    }

    pub(crate) async fn purge(&self, before: SystemTime) -> Result<()> {
        self.store.purge_examples(before).await
    }
}
