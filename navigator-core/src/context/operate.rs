//! Context maps for operators: a dry run, a refresh on demand, and the state of a project's cards.

use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use tokio::time::{Instant, sleep};

use super::refresh::{EXPLORER, Refresh};
use super::{ContextCard, ContextMap, ExplorationPlan};
use crate::engine::{Patience, guard};
use crate::{Account, Error, Navigator, ProjectId, Result, ServerName, UserId};

const LEASE_PATIENCE: Duration = Duration::from_secs(120);
const POLL: Duration = Duration::from_millis(200);

/// Where the exploration of one account stands.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ExplorationStatus {
    /// The server, and whose card it is.
    pub account: Account,
    /// When the next run is due. `None` before the first has ended.
    pub due_at: Option<SystemTime>,
    /// Failed runs since the last good one.
    pub failures: u32,
    /// Why the last run failed.
    pub last_error: Option<String>,
}

/// Context maps. A card's account is a user's when the server is user-level or has a `user_header`, and otherwise the
/// project's; [`card_account`](Self::card_account) says which.
impl Navigator {
    /// The account whose card of a server a user gets. It fails when the server needs a user and there is none.
    pub async fn card_account(
        &self,
        project: &ProjectId,
        server: &ServerName,
        user: Option<&UserId>,
    ) -> Result<Account> {
        let (engine, server) = (&self.engine, self.engine.server(project, server)?);
        if !server.is_user_level() && !server.definition.paused {
            // It may yet turn out to want OAuth.
            drop(engine.reach(&engine.unrestricted_view(project, EXPLORER, None)?, &server, Patience::Brief).await);
        }
        let owner = server.card_owner(user);
        let needs_user = || Error::invalid(format!("server `{}` has a card for each user, so name one", server.name()));
        Ok(server.account(owner.ok_or_else(needs_user)?))
    }

    /// Which tools exploration would use, and why. It calls no tool, and works while extraction is still off.
    pub async fn plan_exploration(&self, account: &Account) -> Result<ExplorationPlan> {
        let refresh = Refresh::of(&self.engine, account).await?;
        let tools = refresh.tools(Patience::Fresh).await?;
        Ok(ExplorationPlan::new(&refresh.server.definition, tools.tools(), Timestamp::now()))
    }

    /// Explores now, after any run that is under way, and returns the new card. After a failure the old card stays.
    pub async fn refresh_context_card(&self, account: &Account) -> Result<ContextCard> {
        let refresh = Refresh::of(&self.engine, account).await?;
        let name = refresh.server.name();
        if !refresh.server.is_explored() {
            return Err(Error::invalid(format!("server `{name}` is not explored: set `extraction.enabled`")));
        }
        let deadline = Instant::now() + LEASE_PATIENCE;
        let lease = loop {
            match refresh.lease().await? {
                Some(lease) => break lease,
                None if Instant::now() < deadline => sleep(POLL).await,
                None => return Err(Error::unavailable(format!("server `{name}` is being explored already"))),
            }
        };
        let (card, _) = refresh.run(lease).await?;
        self.engine.schedule.rescan();
        Ok(card?.shown(name, Timestamp::now()))
    }

    /// A project's shared cards and those of `user`, without any navigator's rules. It records no event.
    pub async fn project_context_map(&self, project: &ProjectId, user: Option<&UserId>) -> Result<ContextMap> {
        self.engine.context_map(&self.engine.unrestricted_view(project, EXPLORER, user)?).await
    }

    /// The state of each explored server's shared card, or of the one that belongs to `user`.
    pub async fn exploration_status(
        &self,
        project: &ProjectId,
        user: Option<&UserId>,
    ) -> Result<Vec<ExplorationStatus>> {
        let state = self.engine.project(project)?;
        let records = guard::prompt(self.engine.ports.cards.cards(project, user)).await?;
        let servers = state.servers.iter().filter(|server| server.is_explored());
        let status = |account: Account| {
            let record = records.iter().find(|(known, _)| *known == account).map(|(_, record)| record);
            ExplorationStatus {
                account,
                due_at: record.map(|record| record.due_at),
                failures: record.map_or(0, |record| record.failures),
                last_error: record.and_then(|record| record.last_error.clone()),
            }
        };
        Ok(servers.filter_map(|server| Some(status(server.account(server.card_owner(user)?)))).collect())
    }
}
