use std::time::SystemTime;

use async_trait::async_trait;

use crate::{ProjectId, Result, UserId};

/// Reads recorded events back, and removes them.
#[async_trait]
pub trait History: Send + Sync + 'static {
    /// Removes every project's events from before a time.
    async fn purge_events(&self, before: SystemTime) -> Result<()>;

    /// Removes one user's events, and the user's id from whatever was derived from them.
    async fn erase_events(&self, project: &ProjectId, user: &UserId) -> Result<()>;
}
