//! The engine behind every tool. `call/mod.rs` is the path of one call.

mod access;
mod accounts;
mod builder;
pub(crate) mod call;
mod catalog;
mod challenges;
mod dispatch;
mod erase;
mod examples;
pub(crate) mod guard;
mod keys;
mod listing;
mod maintenance;
mod policy;
mod projects;
mod rate;
mod recorder;
mod recovery;
mod refresh;
pub(crate) mod server_state;
mod sessions;
mod status;
mod store_cache;
pub(crate) mod view;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

pub use accounts::Connection;
pub use builder::{IndexParts, NavigatorBuilder};
pub(crate) use catalog::Visible;
pub use dispatch::UpstreamService;
pub(crate) use listing::Patience;
use parking_lot::RwLock;
pub(crate) use recorder::OpenEvent;
pub use status::{Outage, ServerHealth, ServerStatus, Status};
use tokio::sync::broadcast;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use crate::ports::{
    ApiKeyStore, Authorizer, ContextCardStore, CredentialStore, Embedder, ExampleStore, History, LanguageModel,
    StateStore, ToolIndex, UpstreamConnector,
};
use crate::{Limits, ProjectId, Recording, UserId};

const DRAIN_TIME: Duration = Duration::from_secs(5);

/// The gateway's engine. Clones are cheap, and share one engine.
///
/// End it with [`shutdown`](Self::shutdown). Dropping the last clone stops its background work too, but does not wait
/// for events to be written or child processes to end.
#[derive(Clone)]
pub struct Navigator {
    pub(crate) engine: Arc<Engine>,
    _stop_on_drop: Arc<DropGuard>,
}

/// The adapters in use.
pub(crate) struct Ports {
    pub(crate) authorizer: Option<Arc<dyn Authorizer>>,
    pub(crate) cards: Arc<dyn ContextCardStore>,
    pub(crate) connector: Option<Arc<dyn UpstreamConnector>>,
    pub(crate) credentials: Arc<dyn CredentialStore>,
    pub(crate) embedder: Option<Arc<dyn Embedder>>,
    pub(crate) examples: Arc<dyn ExampleStore>,
    pub(crate) history: Arc<dyn History>,
    pub(crate) index: Arc<dyn ToolIndex>,
    pub(crate) keys: Arc<dyn ApiKeyStore>,
    pub(crate) language_model: Option<Arc<dyn LanguageModel>>,
    pub(crate) state: Arc<dyn StateStore>,
}

pub(crate) struct Engine {
    pub(crate) ports: Ports,
    pub(crate) limits: Limits,
    pub(crate) recording: Recording,
    /// Whether servers are listed, explored and cleaned up after without being asked for.
    pub(crate) background: bool,
    registry: RwLock<projects::Registry>,
    upstream_service: UpstreamService,
    credentials: store_cache::StoreCache<crate::Account, access::Access>,
    refreshes: refresh::Refreshes,
    keys: keys::KeyCache,
    rates: rate::Rates,
    examples: examples::PendingExamples,
    recorder: recorder::Recorder,
    pub(crate) covers: store_cache::StoreCache<crate::Account, Arc<crate::context::Cover>>,
    pub(crate) schedule: crate::context::Schedule,
    retired: catalog::Retirements,
    /// Says that `tools/list` may have changed for one user of a project, or for all of them.
    pub(crate) list_changes: broadcast::Sender<(ProjectId, Option<UserId>)>,
    /// Upstream calls in flight.
    calls: TaskTracker,
    pub(crate) tasks: TaskTracker,
    pub(crate) stop: CancellationToken,
}

impl Engine {
    /// Runs work until it ends or the engine stops.
    pub(crate) fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(self.stop.clone().run_until_cancelled_owned(work));
    }

    pub(crate) fn is_stopping(&self) -> bool {
        self.calls.is_closed()
    }

    pub(crate) fn announce_list_change(&self, project: &ProjectId, user: Option<&UserId>) {
        // An error only means that nobody listens.
        let _ = self.list_changes.send((project.clone(), user.cloned()));
    }
}

impl Navigator {
    /// Starts to assemble an engine.
    pub fn builder() -> NavigatorBuilder {
        NavigatorBuilder::default()
    }

    /// The recorded events, for analytics.
    pub fn history(&self) -> &dyn History {
        &*self.engine.ports.history
    }

    /// Waits until every sink has the events recorded so far. It gives up after five seconds, and says whether they do.
    pub async fn flush(&self) -> bool {
        tokio::time::timeout(DRAIN_TIME, self.engine.recorder.flush()).await.is_ok()
    }

    /// Refuses new calls, gives those in flight five seconds, writes what is buffered, and ends child processes.
    pub async fn shutdown(&self) {
        let engine = &self.engine;
        engine.calls.close();
        let _ = tokio::time::timeout(DRAIN_TIME, engine.calls.wait()).await;
        let upstreams = async {
            if let Some(connector) = &engine.ports.connector {
                guard::logged("closing connections", guard::contained(connector.shutdown()).await);
            }
        };
        let index = guard::prompt(async {
            engine.ports.index.shutdown().await;
            Ok(())
        });
        let examples = async {
            // Otherwise this would write back the examples of an account that another process has just revoked.
            let _ = tokio::time::timeout(DRAIN_TIME, engine.check_revocations()).await;
            engine.write_examples(true).await;
        };
        let ((), (), index, ()) = tokio::join!(upstreams, engine.refreshes.finish(), index, examples);
        guard::logged("stopping the index", index);
        engine.recorder.drain(DRAIN_TIME).await;
        engine.stop.cancel();
        engine.tasks.close();
        let _ = tokio::time::timeout(DRAIN_TIME, engine.tasks.wait()).await;
    }
}

impl fmt::Debug for Navigator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Navigator").field("projects", &self.project_ids()).finish_non_exhaustive()
    }
}
