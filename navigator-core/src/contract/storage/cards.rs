use serde_json::json;

use super::{BRIEF, LASTING, awkward_names, eventually, moment, new_project, sole_winner};
use crate::ports::{CardRecord, ContextCardStore};
use crate::{Account, Owner};

/// The suite of [`ContextCardStore`].
pub async fn context_card_store(store: &dyn ContextCardStore) {
    shows_a_user_only_shared_cards_and_their_own(store).await;
    lets_only_the_lease_holder_save(store).await;
    passes_on_a_lease_that_ran_out(store).await;
}

fn record(title: &str) -> CardRecord {
    CardRecord::new(Some(json!({"title": title, "id": u64::MAX})), moment(1234))
}

async fn write(store: &dyn ContextCardStore, account: &Account, record: &CardRecord) {
    assert!(store.lease_card(account, "writer", LASTING).await.unwrap(), "a save ends the lease");
    assert!(store.save_card(account, "writer", record).await.unwrap());
}

async fn shows_a_user_only_shared_cards_and_their_own(store: &dyn ContextCardStore) {
    let project = new_project();
    let mut failed = CardRecord::new(None, moment(5));
    (failed.failures, failed.last_error) = (u32::MAX, Some("a\0b".into()));
    let shared = (Account::new(&project, "Wiki", Owner::Project), failed);
    write(store, &shared.0, &record("replaced")).await;
    write(store, &shared.0, &shared.1).await;
    write(store, &Account::new(new_project(), "Wiki", Owner::Project), &record("foreign")).await;
    let own = |name: &String| (Account::user(&project, "Chat", name.as_str()), record(name));
    let own: Vec<_> = awkward_names().iter().map(own).collect();
    for (account, record) in &own {
        write(store, account, record).await;
    }
    for card in &own {
        let mut seen = store.cards(&project, card.0.owner.user()).await.unwrap();
        seen.sort_by(|a, b| a.0.cmp(&b.0));
        assert_eq!(seen, [card.clone(), shared.clone()]);
        assert_eq!(seen[0].0.server.as_str(), "Chat", "a server's name keeps its spelling");
    }
    assert_eq!(store.cards(&project, None).await.unwrap(), std::slice::from_ref(&shared));
    let mut due: Vec<_> = own.into_iter().chain([shared]).map(|(account, record)| (account, record.due_at)).collect();
    let mut schedule = store.card_schedule(&project).await.unwrap();
    due.sort();
    schedule.sort();
    assert_eq!(schedule, due);
}

async fn lets_only_the_lease_holder_save(store: &dyn ContextCardStore) {
    let account = Account::user(new_project(), "chat", "ada");
    assert!(!store.save_card(&account, "nobody", &record("unleased")).await.unwrap());
    let holders: Vec<_> = (0..8).map(|number| format!("replica {number}")).collect();
    let holder = &holders[sole_winner("leases", |number| store.lease_card(&account, &holders[number], LASTING)).await];
    assert!(store.lease_card(&account, holder, LASTING).await.unwrap(), "the holder may extend its lease");
    assert_eq!(store.card(&account).await.unwrap(), None, "a lease makes no record");
    assert_eq!(store.card_schedule(&account.project).await.unwrap(), []);
    assert_eq!(store.cards(&account.project, account.owner.user()).await.unwrap(), []);

    store.release_card(&account, "rival").await.unwrap();
    assert!(!store.lease_card(&account, "rival", LASTING).await.unwrap(), "only the holder ends a lease");
    assert!(!store.save_card(&account, "rival", &record("rival")).await.unwrap());
    store.release_card(&account, holder).await.unwrap();
    let kept = record("kept");
    write(store, &account, &kept).await;
    assert!(!store.save_card(&account, "writer", &record("twice")).await.unwrap(), "a lease saves once");
    assert!(store.lease_card(&account, "rival", LASTING).await.unwrap());
    store.release_card(&account, "rival").await.unwrap();
    assert_eq!(store.card(&account).await.unwrap(), Some(kept), "a release leaves the record");

    assert!(store.lease_card(&account, holder, LASTING).await.unwrap());
    store.delete_card(&account).await.unwrap();
    assert!(!store.save_card(&account, holder, &record("revived")).await.unwrap(), "a deleted card stays deleted");
    assert_eq!(store.card(&account).await.unwrap(), None);
}

async fn passes_on_a_lease_that_ran_out(store: &dyn ContextCardStore) {
    let project = new_project();
    let (unwanted, wanted) = (Account::user(&project, "chat", "ada"), Account::user(&project, "chat", "bob"));
    for account in [&unwanted, &wanted] {
        assert!(store.lease_card(account, "slow", BRIEF).await.unwrap());
    }
    eventually("a lease runs out", || async { store.lease_card(&wanted, "next", LASTING).await.unwrap() }).await;
    assert!(!store.save_card(&wanted, "slow", &record("stale")).await.unwrap(), "the lease has moved on");
    assert!(store.save_card(&unwanted, "slow", &record("late")).await.unwrap(), "nobody else took this one");
}
