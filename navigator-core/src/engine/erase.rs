//! Forgetting: what one user left behind, or what a project has learned.

use super::{Navigator, guard};
use crate::{Account, Error, ProjectId, Result, UserId};

impl Navigator {
    /// Forgets every intent that a project has learned.
    pub async fn reset_learning(&self, project: &ProjectId) -> Result<()> {
        self.engine.project(project)?;
        guard::contained(self.engine.ports.index.forget(project, None)).await?
    }

    /// Erases all that a project holds about a user: credentials, keys pinned to them, cards, examples, learned
    /// intents, links, sessions and events. After a failure, call it again.
    ///
    /// Sinks other than the storage are not reached, and a call that is still running is recorded afterwards.
    pub async fn erase_user(&self, project: &ProjectId, user: &UserId) -> Result<()> {
        let (engine, ports) = (&self.engine, &self.engine.ports);
        let servers = engine.project(project)?.servers.clone();
        for key in self.api_keys(project).await?.iter().filter(|key| key.user.as_ref() == Some(user)) {
            self.revoke_api_key(project, &key.id).await?;
        }
        // Servers that have left the project may still have credentials and cards.
        let mut accounts: std::collections::BTreeSet<_> =
            servers.iter().map(|server| Account::user(project, server.name(), user)).collect();
        accounts.extend(self.accounts(project).await?);
        accounts.extend(
            guard::prompt(ports.cards.cards(project, Some(user))).await?.into_iter().map(|(account, _)| account),
        );
        for account in accounts.iter().filter(|account| account.owner.user() == Some(user)) {
            engine.disconnect(account).await?;
        }
        engine.delete_examples(project, None, Some(user)).await?;
        guard::contained(ports.index.forget(project, Some(user))).await??;
        if !engine.recorder.flush_storage().await {
            return Err(Error::unavailable("recent events are not stored yet, so they can't be erased"));
        }
        guard::prompt(ports.state.erase_state(project, user)).await?;
        guard::contained(ports.history.erase_events(project, user)).await?
    }
}
