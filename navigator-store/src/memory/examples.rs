use std::cmp::Reverse;
use std::time::SystemTime;

use async_trait::async_trait;
use lru::LruCache;
use navigator_core::ports::{Example, ExampleQuery, ExampleStore};
use navigator_core::{ProjectId, Result, ServerName, UserId};

use super::{CAPACITY, MemoryStore};

/// Each tool and user's examples, newest first.
pub(super) struct Examples(LruCache<ExampleQuery, Vec<Example>>);

impl Default for Examples {
    fn default() -> Self {
        Self(LruCache::unbounded())
    }
}

impl Examples {
    fn remove(&mut self, unwanted: impl Fn(&Example) -> bool) {
        let mut emptied = Vec::new();
        for (call, examples) in &mut self.0 {
            examples.retain(|example| !unwanted(example));
            if examples.is_empty() {
                emptied.push(call.clone());
            }
        }
        for call in emptied {
            self.0.pop(&call);
        }
    }
}

#[async_trait]
impl ExampleStore for MemoryStore {
    async fn add_examples(&self, examples: &[Example]) -> Result<()> {
        let Examples(held) = &mut *self.0.examples.lock();
        for example in examples {
            let own = held.get_or_insert_mut(example.call.clone(), Vec::new);
            own.retain(|older| older.parameters != example.parameters);
            own.insert(own.partition_point(|other| other.at > example.at), example.clone());
            own.truncate(Example::KEPT);
            if held.len() > CAPACITY / Example::KEPT {
                held.pop_lru();
            }
        }
        Ok(())
    }

    async fn examples(&self, query: &ExampleQuery) -> Result<Vec<Example>> {
        let Examples(held) = &*self.0.examples.lock();
        let same_tool = |call: &ExampleQuery| {
            call.tool == query.tool && call.server == query.server && call.project == query.project
        };
        let mut others: Vec<_> = held
            .iter()
            .filter(|(call, _)| same_tool(call) && call.user != query.user)
            .flat_map(|(_, own)| own)
            .collect();
        others.sort_by_key(|example| Reverse(example.at));
        others.truncate(Example::KEPT);
        Ok(held.peek(query).into_iter().flatten().chain(others).cloned().collect())
    }

    async fn delete_examples(
        &self,
        project: &ProjectId,
        server: Option<&ServerName>,
        user: Option<&UserId>,
    ) -> Result<()> {
        self.0.examples.lock().remove(|Example { call, .. }| {
            call.project == *project
                && server.is_none_or(|server| call.server == *server)
                && user.is_none_or(|user| call.user.as_ref() == Some(user))
        });
        Ok(())
    }

    async fn purge_examples(&self, before: SystemTime) -> Result<()> {
        self.0.examples.lock().remove(|example| example.at < before);
        Ok(())
    }
}
