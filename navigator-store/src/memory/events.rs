use std::collections::BTreeMap;
use std::time::SystemTime;

use async_trait::async_trait;
use navigator_core::ports::{EventSink, History};
use navigator_core::{Event, EventId, ProjectId, Result, UserId};

use super::{CAPACITY, MemoryStore};

pub(super) type Events = BTreeMap<EventId, Event>;

#[async_trait]
impl EventSink for MemoryStore {
    async fn record(&self, events: &[Event]) -> Result<()> {
        let mut held = self.0.events.lock();
        for event in events {
            held.entry(event.id).or_insert_with(|| event.clone());
            if held.len() > CAPACITY {
                held.pop_first();
            }
        }
        Ok(())
    }
}

#[async_trait]
impl History for MemoryStore {
    async fn purge_events(&self, before: SystemTime) -> Result<()> {
        self.0.events.lock().retain(|_, event| event.at >= before);
        Ok(())
    }

    async fn erase_events(&self, project: &ProjectId, user: &UserId) -> Result<()> {
        self.0.events.lock().retain(|_, event| event.caller.project() != project || event.caller.user() != Some(user));
        Ok(())
    }
}
