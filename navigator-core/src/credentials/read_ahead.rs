//! Keeps many users' credentials trusted with one question to the store, so that their calls need not each ask.

use parking_lot::Mutex;
use tokio::time::Instant;

use super::Credentials;
use crate::runtime::{TRUSTED_FOR, guard};

/// With fewer reads than this while one is trusted, the next caller would come too late to gain anything.
const FIRST_STEP: usize = 16;
/// Comparing this many versions costs about as much as one read, so asking in vain at most doubles the work.
const VERSIONS_PER_READ: usize = 16;

/// When the present count of reads began, and the count.
#[derive(Default)]
pub(super) struct ReadAhead(Mutex<Option<(Instant, usize)>>);

impl ReadAhead {
    /// Counts a read. Each time the count has doubled, it says how many credentials are worth asking about.
    fn count(&self, now: Instant) -> Option<usize> {
        let mut counted = self.0.lock();
        let (since, reads) = counted.filter(|(since, _)| now < *since + TRUSTED_FOR).unwrap_or((now, 0));
        let (_, reads) = *counted.insert((since, reads + 1));
        (reads >= FIRST_STEP && reads.is_power_of_two()).then_some(reads * VERSIONS_PER_READ)
    }
}

impl Credentials {
    /// Call this after each credential that is read from the store.
    pub(super) fn read_ahead(&self) {
        let asked = Instant::now();
        let Some(most) = self.read_ahead.count(asked) else { return };
        let known = self.cache.aging(most, |held| held.version);
        if known.is_empty() {
            return;
        }
        let (store, cache, read) = (self.store.clone(), self.cache.clone(), self.next_read());
        self.tasks.spawn(async move {
            // Whatever is not confirmed is read by its next call, which reports a failure.
            let unchanged = guard::with_store_deadline(store.unchanged_credentials(&known)).await.unwrap_or_default();
            for ((account, version), _) in known.iter().zip(unchanged).filter(|(_, unchanged)| *unchanged) {
                cache.confirm(account, asked, |held| held.renew(*version, read));
            }
        });
    }
}
