use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use serde_json::Value;

use crate::{Account, ProjectId, Result, UserId};

/// Keeps context cards and their schedule, with a lease so that one replica refreshes each.
#[async_trait]
pub trait ContextCardStore: Send + Sync + 'static {
    /// One account's record.
    async fn card(&self, account: &Account) -> Result<Option<CardRecord>>;

    /// The project's shared records, and those of `user`. Never another user's.
    async fn cards(&self, project: &ProjectId, user: Option<&UserId>) -> Result<Vec<(Account, CardRecord)>>;

    /// When each account of the project that has a record is next due.
    async fn card_schedule(&self, project: &ProjectId) -> Result<Vec<(Account, SystemTime)>>;

    /// Takes or extends the lease on an account. False while another holder's lease runs. It makes no record.
    async fn lease_card(&self, account: &Account, holder: &str, duration: Duration) -> Result<bool>;

    /// Writes the record and ends the lease, but only if `holder` was the last to take it. Says whether it did.
    async fn save_card(&self, account: &Account, holder: &str, record: &CardRecord) -> Result<bool>;

    /// Ends the lease if `holder` has it, and leaves the record as it is.
    async fn release_card(&self, account: &Account, holder: &str) -> Result<()>;

    /// Removes the record and the lease, so that a run in flight can't bring the card back.
    async fn delete_card(&self, account: &Account) -> Result<()>;
}

/// A card, if one was ever written, and the state of its refresh.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct CardRecord {
    /// The card, in the engine's own JSON format.
    pub card: Option<Value>,
    /// When to explore next. A store keeps at least milliseconds.
    pub due_at: SystemTime,
    /// Failed runs since the last good one.
    pub failures: u32,
    /// Why the last run failed.
    pub last_error: Option<String>,
}

impl CardRecord {
    /// A record without failures.
    pub fn new(card: Option<Value>, due_at: SystemTime) -> Self {
        Self { card, due_at, failures: 0, last_error: None }
    }
}
