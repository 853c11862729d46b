//! Stored credentials and keys, remembered briefly so that most calls do not touch the store.

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use lru::LruCache;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::guard;
use crate::{ErrorKind, Result};

/// How long another process's change, such as a revocation, can go unnoticed.
pub(crate) const TRUSTED_FOR: Duration = Duration::from_secs(2);
/// How long what was last read or confirmed keeps working while the store is down.
const TRUSTED_IN_OUTAGE: Duration = Duration::from_secs(300);
/// How long confirmations may stand in for a read. An entry that nobody uses still has to leave.
const CONFIRMED_FOR: Duration = Duration::from_secs(60);

/// Entries leave by age, so this is reached only if so many are in use within that time.
const CAPACITY: NonZeroUsize = NonZeroUsize::new(200_000).unwrap();

/// Something read from a store, and when.
#[derive(Clone)]
struct Remembered<T> {
    value: T,
    read: Instant,
    /// When the store was last known to hold it.
    confirmed: Instant,
    tried: Instant,
}

/// A bounded cache in front of a store that other processes write to. Absence is never cached, so that what another
/// replica adds works at once.
pub(crate) struct StoreCache<K, V> {
    entries: Mutex<LruCache<K, Remembered<V>>>,
    /// Counts invalidations, so that a read that raced one is not kept.
    epoch: AtomicU64,
}

impl<K: std::hash::Hash + Eq, V> Default for StoreCache<K, V> {
    fn default() -> Self {
        Self { entries: Mutex::new(LruCache::sparse(CAPACITY)), epoch: AtomicU64::new(0) }
    }
}

impl<K: std::hash::Hash + Eq + Clone, V: Clone> StoreCache<K, V> {
    pub(crate) async fn get<F>(
        &self,
        key: &K,
        usable: impl Fn(&V) -> bool,
        read: impl FnOnce() -> F,
    ) -> Result<Option<V>>
    where
        F: Future<Output = Result<Option<V>>>,
    {
        let now = Instant::now();
        if let Some(entry) =
            self.entries.lock().get(key).filter(|entry| now < entry.tried + TRUSTED_FOR && usable(&entry.value))
        {
            return Ok(Some(entry.value.clone()));
        }
        let epoch = self.epoch.load(Ordering::Acquire);
        let found = Box::pin(guard::with_store_deadline(read())).await;
        let mut entries = self.entries.lock();
        match found {
            Ok(Some(value)) => {
                while entries.peek_lru().is_some_and(|(_, oldest)| oldest.confirmed + TRUSTED_IN_OUTAGE <= now) {
                    entries.pop_lru();
                }
                if epoch == self.epoch.load(Ordering::Acquire) {
                    entries
                        .put(key.clone(), Remembered { value: value.clone(), read: now, confirmed: now, tried: now });
                }
                Ok(Some(value))
            }
            Ok(None) => {
                entries.pop(key);
                Ok(None)
            }
            Err(error) => match entries.get_mut(key) {
                Some(entry)
                    if error.kind() == ErrorKind::Unavailable
                        && now < entry.confirmed + TRUSTED_IN_OUTAGE
                        && usable(&entry.value) =>
                {
                    entry.tried = Instant::now();
                    Ok(Some(entry.value.clone()))
                }
                _ => Err(error),
            },
        }
    }

    /// Of the `most` entries that were used last, those that are soon to be read again.
    pub(crate) fn aging<T>(&self, most: usize, part: impl Fn(&V) -> T) -> Vec<(K, T)> {
        let (entries, now) = (self.entries.lock(), Instant::now());
        let is_aging = |entry: &Remembered<V>| entry.tried + TRUSTED_FOR / 2 <= now && now < entry.read + CONFIRMED_FOR;
        let aging = entries.iter().take(most).filter(|(_, entry)| is_aging(entry));
        aging.map(|(key, entry)| (key.clone(), part(&entry.value))).collect()
    }

    /// Trusts an entry anew, if `renew` finds that it is what the store held when it was `asked`.
    pub(crate) fn confirm(&self, key: &K, asked: Instant, renew: impl FnOnce(&mut V) -> bool) {
        if let Some(entry) = self.entries.lock().peek_mut(key)
            && renew(&mut entry.value)
        {
            (entry.confirmed, entry.tried) = (entry.confirmed.max(asked), entry.tried.max(asked));
        }
    }

    /// Call this after the write that outdates the entry.
    pub(crate) fn invalidate(&self, key: &K) {
        let mut entries = self.entries.lock();
        self.epoch.fetch_add(1, Ordering::Release);
        entries.pop(key);
    }

    /// As [`invalidate`](Self::invalidate), where the key is not known.
    pub(crate) fn invalidate_where(&self, outdated: impl Fn(&V) -> bool) {
        let mut entries = self.entries.lock();
        self.epoch.fetch_add(1, Ordering::Release);
        entries.retain(|_, entry| !outdated(&entry.value));
    }
}
