use std::time::Duration;

use futures::TryFutureExt as _;

use super::{BRIEF, LASTING, awkward_names, eventually, new_project, sole_winner, unique};
use crate::UserId;
use crate::ports::{StateEntry, StateStore};

/// The suite of [`StateStore`].
pub async fn state_store(store: &dyn StateStore) {
    keeps_entries_apart(store).await;
    lets_one_claim_and_one_take(store).await;
    treats_the_expired_as_absent(store).await;
    erases_one_users_entries(store).await;
}

async fn read(store: &dyn StateStore, key: &str) -> Option<String> {
    store.state(key).await.unwrap().map(|value| value.expose().to_owned())
}

async fn keeps_entries_apart(store: &dyn StateStore) {
    let prefix = unique("link/");
    for (name, lifetime) in awkward_names().into_iter().zip([None, Some(LASTING), Some(Duration::MAX)].iter().cycle()) {
        let key = format!("{prefix}{name}");
        assert_eq!(read(store, &key).await, None);
        store.put_state(&StateEntry::new(&key, "replaced", Some(LASTING))).await.unwrap();
        store.put_state(&StateEntry::new(&key, name, *lifetime)).await.unwrap();
    }
    store.purge_state().await.unwrap();
    for name in awkward_names() {
        assert_eq!(read(store, &format!("{prefix}{name}")).await, Some(name), "a purge leaves what has not expired");
    }
}

async fn lets_one_claim_and_one_take(store: &dyn StateStore) {
    let key = unique("lease/");
    let entries: Vec<_> = (0..8).map(|number| StateEntry::new(&key, number.to_string(), Some(LASTING))).collect();
    let winner = sole_winner("claims", |number| store.claim_state(&entries[number])).await;
    assert_eq!(read(store, &key).await, Some(winner.to_string()), "a lost claim changes nothing");
    let value = Some(&entries[winner].value);
    sole_winner("takes", |_| store.take_state(&key).map_ok(|taken| taken.as_ref() == value)).await;
    assert_eq!(read(store, &key).await, None);
    assert!(store.claim_state(&entries[0]).await.unwrap(), "a taken key is free");
}

async fn treats_the_expired_as_absent(store: &dyn StateStore) {
    let (taken, claimed) = (unique("link/"), unique("lease/"));
    for key in [&taken, &claimed] {
        store.put_state(&StateEntry::new(key, "old", None)).await.unwrap();
        store.put_state(&StateEntry::new(key, "old", Some(BRIEF))).await.unwrap();
        eventually("an entry expires", || async { read(store, key).await.is_none() }).await;
    }
    assert_eq!(store.take_state(&taken).await.unwrap(), None, "an expired entry can't be taken");
    let entry = StateEntry::new(&claimed, "new", Some(LASTING));
    sole_winner("claims of an expired key", |_| store.claim_state(&entry)).await;
    assert_eq!(read(store, &claimed).await.as_deref(), Some("new"));
}

async fn erases_one_users_entries(store: &dyn StateStore) {
    let (project, other, ada, namesake) = (new_project(), new_project(), UserId::new("ada"), UserId::new("Ada"));
    let subjects = [(&project, Some(&ada)), (&project, Some(&namesake)), (&project, None), (&other, Some(&ada))];
    let entries = subjects.map(|(project, user)| StateEntry::new(unique("link/"), "value", None).about(project, user));
    for entry in &entries {
        store.put_state(entry).await.unwrap();
    }
    store.erase_state(&project, &ada).await.unwrap();
    for (number, entry) in entries.iter().enumerate() {
        assert_eq!(read(store, &entry.key).await.is_some(), number > 0, "only that user's entries are erased");
    }
}
