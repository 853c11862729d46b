use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use navigator_core::ports::{CardRecord, ContextCardStore};
use navigator_core::{Account, ProjectId, Result, UserId};

use super::{Deadline, MemoryStore, ensure_room};

pub(super) type Cards = BTreeMap<Account, Slot>;

#[derive(Default)]
pub(super) struct Slot {
    record: Option<CardRecord>,
    lease: Option<(String, Deadline)>,
}

impl Slot {
    /// Ends the lease if `holder` was the last to take it, and says whether it did.
    fn release(&mut self, holder: &str) -> bool {
        self.lease.take_if(|(last, _)| last == holder).is_some()
    }
}

fn records<'a>(cards: &'a Cards, project: &'a ProjectId) -> impl Iterator<Item = (&'a Account, &'a CardRecord)> {
    let slots = cards.iter().filter(move |(account, _)| account.project == *project);
    slots.filter_map(|(account, slot)| Some((account, slot.record.as_ref()?)))
}

#[async_trait]
impl ContextCardStore for MemoryStore {
    async fn card(&self, account: &Account) -> Result<Option<CardRecord>> {
        Ok(self.0.cards.lock().get(account).and_then(|slot| slot.record.clone()))
    }

    async fn cards(&self, project: &ProjectId, user: Option<&UserId>) -> Result<Vec<(Account, CardRecord)>> {
        Ok(records(&self.0.cards.lock(), project)
            .filter(|(account, _)| account.owner.user().is_none_or(|owner| Some(owner) == user))
            .map(|(account, record)| (account.clone(), record.clone()))
            .collect())
    }

    async fn card_schedule(&self, project: &ProjectId) -> Result<Vec<(Account, SystemTime)>> {
        Ok(records(&self.0.cards.lock(), project).map(|(account, record)| (account.clone(), record.due_at)).collect())
    }

    async fn lease_card(&self, account: &Account, holder: &str, duration: Duration) -> Result<bool> {
        let mut cards = self.0.cards.lock();
        if !cards.contains_key(account) {
            ensure_room(cards.len(), "cards")?;
        }
        let slot = cards.entry(account.clone()).or_default();
        let free = slot.lease.as_ref().is_none_or(|(last, end)| last == holder || end.has_passed());
        if free {
            slot.lease = Some((holder.to_owned(), Deadline::after(Some(duration))));
        }
        Ok(free)
    }

    async fn save_card(&self, account: &Account, holder: &str, record: &CardRecord) -> Result<bool> {
        let mut cards = self.0.cards.lock();
        let Some(slot) = cards.get_mut(account) else { return Ok(false) };
        let held = slot.release(holder);
        if held {
            slot.record = Some(record.clone());
        }
        Ok(held)
    }

    async fn release_card(&self, account: &Account, holder: &str) -> Result<()> {
        let mut cards = self.0.cards.lock();
        if cards.get_mut(account).is_some_and(|slot| slot.release(holder) && slot.record.is_none()) {
            cards.remove(account);
        }
        Ok(())
    }

    async fn delete_card(&self, account: &Account) -> Result<()> {
        self.0.cards.lock().remove(account);
        Ok(())
    }
}
