//! The call rate of each navigator instance and user.

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::Engine;
use crate::{Caller, InstanceId, ProjectId, ToolError, ToolErrorKind, UserId};

const BURST: Duration = Duration::from_secs(5);

type Spender = (ProjectId, InstanceId, Option<UserId>);

/// For each caller, the time up to which their allowance is spent. Entries in the past are pruned every second.
#[derive(Default)]
pub(super) struct Rates(Mutex<HashMap<Spender, Instant>>);

impl Rates {
    pub(super) fn prune(&self) {
        let now = Instant::now();
        self.0.lock().retain(|_, spent_until| *spent_until > now);
    }
}

impl Engine {
    /// Counts one call against a caller's rate, and refuses all calls once the engine is shutting down.
    pub(crate) fn admit(&self, caller: Option<&Caller>) -> Result<(), ToolError> {
        if self.calls.is_closed() {
            return Err(ToolError::new(ToolErrorKind::Unavailable, "Navigator is shutting down.").retryable(true));
        }
        let rate = self.limits.calls_per_second;
        let Some(caller) = caller.filter(|_| rate > 0) else { return Ok(()) };
        let now = Instant::now();
        let mut rates = self.rates.0.lock();
        let spent_until =
            rates.entry((caller.project().clone(), caller.instance().clone(), caller.user().cloned())).or_insert(now);
        let next = (*spent_until).max(now) + Duration::from_secs(1) / rate;
        if next > now + BURST {
            let message = format!("More than {rate} calls a second (limit `calls_per_second`).");
            return Err(ToolError::new(ToolErrorKind::RateLimit, message).retry_after(next - (now + BURST)));
        }
        *spent_until = next;
        Ok(())
    }
}
