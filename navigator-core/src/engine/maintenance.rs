//! The engine's own chores: keeping lists fresh, writing examples, and dropping what is old.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures::StreamExt;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::sleep;

use super::access::Miss;
use super::server_state::ServerState;
use super::{Engine, Patience, guard};
use crate::{Account, Owner, ProjectId, ToolSet};

const TICK: Duration = Duration::from_secs(1);
const REVOCATION_CHECK: Duration = Duration::from_secs(30);
const PURGE_EVERY: Duration = Duration::from_secs(600);
/// How long a user's tool list is kept after its last use.
const LISTING_IDLE: Duration = Duration::from_secs(3600);

impl Engine {
    pub(super) fn start_maintenance(self: &Arc<Self>, mut retired: UnboundedReceiver<(ProjectId, Arc<ToolSet>)>) {
        let index = self.ports.index.clone();
        self.spawn(async move {
            while let Some((project, tools)) = retired.recv().await {
                guard::logged(
                    "removing tools from the index",
                    guard::contained(index.remove(&project, &tools)).await.flatten(),
                );
            }
        });
        if let Some(mut changes) = self.ports.connector.as_ref().map(|connector| connector.list_changes()) {
            let engine = self.clone();
            self.spawn(async move {
                while let Some(account) = changes.next().await {
                    engine.list_changed(account).await;
                }
            });
        }
        if self.background {
            self.spawn(self.clone().keep_cards_fresh());
        }
        self.every(TICK, |engine| async move { engine.write_examples(false).await });
        self.every(TICK, |engine| async move {
            engine.rates.prune();
            engine.projects().iter().flat_map(|project| &project.servers).for_each(|server| engine.tend(server));
        });
        self.every(REVOCATION_CHECK, |engine| async move { engine.check_revocations().await });
        self.every(PURGE_EVERY, |engine| async move { engine.purge().await });
    }

    fn every<F: Future<Output = ()> + Send>(
        self: &Arc<Self>,
        period: Duration,
        chore: impl Fn(Arc<Self>) -> F + Send + 'static,
    ) {
        let engine = self.clone();
        self.spawn(async move {
            loop {
                let round = chore(engine.clone());
                guard::logged("a background chore", guard::contained(round).await);
                sleep(period).await;
            }
        });
    }

    /// Fetches a server's shared list when it is due, so that a server connects and comes back by itself.
    pub(super) fn tend(self: &Arc<Self>, server: &Arc<ServerState>) {
        let listing = server.listings.lock().peek(&Owner::Project).cloned();
        let due = listing.is_none_or(|listing| listing.is_due());
        if !(self.background && due) || server.definition.paused || server.is_user_level() {
            return;
        }
        let (engine, server) = (self.clone(), server.clone());
        self.spawn(async move {
            match engine.access(&server, Owner::Project).await {
                Ok(access) => drop(engine.catalog(&server, &access, Patience::Brief).await),
                Err(miss) => server.health.lock().awaits_credential = matches!(miss, Miss::NotConnected),
            }
        });
    }

    pub(super) async fn check_revocations(&self) {
        for project in self.projects() {
            guard::logged("checking for revoked credentials", self.hang_up_revoked(&project).await);
        }
    }

    async fn list_changed(self: &Arc<Self>, account: Account) {
        let Ok(server) = self.server(&account.project, &account.server) else { return };
        if server.listings.lock().contains(&account.owner)
            && let Ok(access) = self.access(&server, account.owner).await
        {
            self.relist(&server, &access);
        }
    }

    async fn purge(&self) {
        for server in self.projects().iter().flat_map(|project| &project.servers) {
            let users: Vec<_> =
                server.listings.lock().iter().map(|(owner, listing)| (owner.clone(), listing.clone())).collect();
            for (owner, listing) in users {
                if owner != Owner::Project && listing.state.lock().used.elapsed() > LISTING_IDLE {
                    server.listings.lock().pop(&owner);
                }
            }
            server.catalogs.lock().prune();
        }
        if !self.background {
            return;
        }
        guard::logged("purging expired state", self.ports.state.purge_state().await);
        let retention = self.recording.retention;
        if let Some(before) = SystemTime::now().checked_sub(retention).filter(|_| !retention.is_zero()) {
            guard::logged("purging old events", self.ports.history.purge_events(before).await);
            guard::logged("purging old examples", self.ports.examples.purge_examples(before).await);
        }
    }
}
