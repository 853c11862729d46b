//! Events, the sessions that they belong to, and the rollups that keep an overview from reading them all.

mod browse;
mod forget;
mod overview;
mod rankings;
mod record;
mod rollups;
mod rows;

use std::time::SystemTime;

use async_trait::async_trait;
use navigator_core::ports::{
    EventSink, History, HistoryFilter, Overview, PageRequest, SessionPage, SessionQuery, SessionTrace, TracedFailure,
    UnmatchedIntent, UserActivity, UserPage,
};
use navigator_core::{Event, ProjectId, Result, UserId};

use super::database::{Statement, key, owner_key, sql, values};
use super::{SqlStore, give_way};
use crate::analytics::FOREVER;
use crate::clock;

/// Numbers the sessions. Every change to the history holds it, since each reads sessions and rollups to rewrite them.
const SESSION_COUNTER: &str = "sessions";

impl SqlStore {
    /// Removes the chosen sessions' events from before a time, a chunk in each transaction.
    async fn forget(&self, sessions: Statement, before: i64) -> Result<()> {
        loop {
            let mut link = self.batch().await?;
            let more = forget::some(&mut link, sessions.clone(), before).await?;
            link.commit().await?;
            if !more {
                return Ok(());
            }
            give_way().await;
        }
    }
}

/// Runs a read in a transaction of its own.
macro_rules! scanning {
    ($store:expr, $read:path, $($argument:expr),*) => {{
        let mut link = $store.scan().await?;
        let found = $read(&mut link, $($argument),*).await?;
        link.commit().await.map(|()| found)
    }};
}

#[async_trait]
impl EventSink for SqlStore {
    async fn record(&self, events: &[Event]) -> Result<()> {
        let mut link = self.batch().await?;
        record::record(&mut link, events).await?;
        link.commit().await
    }
}

#[async_trait]
impl History for SqlStore {
    async fn overview(&self, filter: &HistoryFilter) -> Result<Overview> {
        scanning!(self, overview::overview, filter)
    }

    async fn unmatched_intents(&self, filter: &HistoryFilter, limit: usize) -> Result<Vec<UnmatchedIntent>> {
        scanning!(self, browse::unmatched_intents, filter, limit)
    }

    async fn sessions(&self, query: &SessionQuery, page: &PageRequest) -> Result<SessionPage> {
        scanning!(self, browse::sessions, query, page)
    }

    async fn trace(&self, project: &ProjectId, session: &str, page: &PageRequest) -> Result<Option<SessionTrace>> {
        scanning!(self, browse::trace, project, session, page)
    }

    async fn latest_failures(&self, project: &ProjectId, session: &str, limit: usize) -> Result<Vec<TracedFailure>> {
        scanning!(self, browse::latest_failures, project, session, limit)
    }

    async fn users(&self, project: &ProjectId, page: &PageRequest) -> Result<UserPage> {
        scanning!(self, browse::users, project, page)
    }

    async fn find_users(&self, project: &ProjectId, part: &str, limit: usize) -> Result<Vec<UserActivity>> {
        scanning!(self, browse::find_users, project, part, limit)
    }

    async fn purge_events(&self, before: SystemTime) -> Result<()> {
        let before = clock::micros(before);
        for project in scanning!(self, forget::projects, before)? {
            self.forget(sql("WHERE s.project = ?", values![project]), before).await?;
        }
        Ok(())
    }

    async fn erase_events(&self, project: &ProjectId, user: &UserId) -> Result<()> {
        let sessions = values![key(project.as_str()), owner_key(Some(user))];
        self.forget(sql("WHERE s.project = ? AND s.owner = ?", sessions), FOREVER).await?;
        self.database.scrub_thoroughly().await
    }
}
