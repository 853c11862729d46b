//! Gives each event its session: the caller's conversation, or else their activity until 30 idle minutes have passed.

use std::num::NonZeroUsize;
use std::time::Duration;

use lru::LruCache;
use tokio::time::Instant;

use crate::ports::{StateEntry, StateStore};
use crate::runtime::guard;
use crate::{Caller, Digest, Event, Result};

const IDLE: Duration = Duration::from_secs(30 * 60);
/// How often an active session's entry in the store is extended.
const SYNC: Duration = Duration::from_secs(120);
/// How long one batch may wait on the store. Callers after that get a session that only this replica knows at first.
const STORE_BUDGET: Duration = Duration::from_millis(400);
const CAPACITY: NonZeroUsize = NonZeroUsize::new(50_000).unwrap();

struct Session {
    id: u64,
    active: Instant,
    synced: Option<Instant>,
}

/// The open sessions. The store has them too, so that a session spans replicas and restarts.
pub(super) struct Sessions(LruCache<Digest, Session>);

impl Sessions {
    pub(super) fn new() -> Self {
        Self(LruCache::sparse(CAPACITY))
    }

    pub(super) async fn assign(&mut self, events: &mut [Event], store: &dyn StateStore) {
        let now = Instant::now();
        let mut previous: Option<(Caller, String)> = None;
        for event in events.iter_mut().filter(|event| event.session.is_empty()) {
            let (_, id) = match previous.take().filter(|(caller, _)| *caller == event.caller) {
                Some(same) => previous.insert(same),
                None => previous.insert((event.caller.clone(), self.session(&event.caller, now, store).await)),
            };
            event.session.clone_from(id);
        }
    }

    async fn session(&mut self, caller: &Caller, now: Instant, store: &dyn StateStore) -> String {
        let user = caller.user().map(|user| user.as_str());
        let key = Digest::of([caller.project().as_str(), caller.instance().as_str()].into_iter().chain(user));
        if let Some(conversation) = caller.conversation() {
            return format!("{:.16}", Digest::of([key.as_bytes(), conversation.as_bytes()]));
        }
        let fresh = || Session { id: rand::random(), active: now, synced: None };
        let session = self.0.get_or_insert_mut(key, fresh);
        if now - std::mem::replace(&mut session.active, now) >= IDLE {
            *session = fresh();
        }
        let budget = STORE_BUDGET.saturating_sub(now.elapsed());
        if session.synced.is_none_or(|synced| now - synced >= SYNC) && !budget.is_zero() {
            session.id = guard::with_deadline(budget, share(store, caller, key, session)).await.unwrap_or(session.id);
            session.synced = Some(now);
        }
        format!("{:016x}", session.id)
    }
}

/// Offers the caller's session, and returns the id that all replicas use.
async fn share(store: &dyn StateStore, caller: &Caller, key: Digest, session: &Session) -> Result<u64> {
    let id = session.id;
    let mut entry =
        StateEntry::new(format!("session/{key}"), id.to_string(), Some(IDLE)).about(caller.project(), caller.user());
    // One that was shared before is nearly always still there, and a claim that fails is a write too.
    if session.synced.is_none() && store.claim_state(&entry).await? {
        return Ok(id);
    }
    entry.value = store.state(&entry.key).await?.unwrap_or(entry.value);
    store.put_state(&entry).await?;
    Ok(entry.value.expose().parse().unwrap_or(id))
}
