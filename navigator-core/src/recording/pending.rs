//! Examples that have yet to be stored.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::ports::{Example, ExampleQuery};

const MAX_PENDING_TOOLS: usize = 10_000;
/// How long newer examples stay in memory once the store has a recent full set for their user and tool.
const REST: Duration = Duration::from_secs(60);

/// Examples on their way to the store. A busy tool costs a few rows a minute for each user, however many calls it gets.
#[derive(Default)]
pub(super) struct PendingExamples {
    newest: Mutex<HashMap<ExampleQuery, Pending>>,
    deletions: AtomicU64,
}

struct Pending {
    examples: Vec<NewExample>,
    /// How many have been written without a whole rest's pause in the calls.
    written: usize,
    rests_until: Instant,
}

impl Pending {
    fn is_busy(&self) -> bool {
        self.written >= Example::KEPT
    }
}

/// An [`Example`] as it waits. Most give way to a newer one before anyone reads them, so it has no tree to free then.
pub(crate) struct NewExample {
    /// As JSON.
    pub(crate) parameters: String,
    pub(crate) result: String,
    pub(crate) private: bool,
    pub(crate) at: SystemTime,
}

impl NewExample {
    fn of(&self, call: &ExampleQuery) -> Option<Example> {
        let (parameters, result) = (serde_json::from_str(&self.parameters).ok()?, self.result.clone());
        Some(Example { call: call.clone(), parameters, result, private: self.private, at: self.at })
    }
}

impl PendingExamples {
    /// Takes what is due to be written, or `everything`.
    pub(super) fn take(&self, everything: bool) -> Vec<Example> {
        let (mut newest, mut due, now) = (self.newest.lock(), Vec::new(), Instant::now());
        // There has to be room for new ones. The busiest go last, since only their rest spares any writes.
        let is_crowded = newest.len() > MAX_PENDING_TOOLS / 2;
        let would_rest = |pending: &&Pending| pending.written + pending.examples.len() >= Example::KEPT;
        let everything = everything || is_crowded && newest.values().filter(would_rest).count() > MAX_PENDING_TOOLS / 2;
        newest.retain(|call, pending| {
            let ready = everything || !pending.is_busy() || pending.rests_until <= now;
            if ready && !pending.examples.is_empty() {
                (pending.written, pending.rests_until) = (pending.written + pending.examples.len(), now + REST);
                due.push((call.clone(), std::mem::take(&mut pending.examples)));
            }
            !everything && pending.rests_until > now && (!is_crowded || pending.is_busy())
        });
        drop(newest);
        due.iter().flat_map(|(call, examples)| examples.iter().filter_map(|example| example.of(call))).collect()
    }

    /// Read this before a call, and pass it to [`add`](Self::add) after.
    pub(super) fn epoch(&self) -> u64 {
        self.deletions.load(Ordering::Acquire)
    }

    /// Keeps an example, unless its call overlapped a revocation or an erasure.
    pub(super) fn add(&self, call: ExampleQuery, example: NewExample, epoch: u64) {
        let mut newest = self.newest.lock();
        if epoch != self.epoch() || newest.len() >= MAX_PENDING_TOOLS {
            return;
        }
        let new = || Pending { examples: Vec::new(), written: 0, rests_until: Instant::now() };
        let kept = &mut newest.entry(call).or_insert_with(new).examples;
        kept.retain(|old| old.parameters != example.parameters);
        if kept.len() == Example::KEPT {
            kept.remove(0);
        }
        kept.push(example);
    }

    /// Anyone's examples of the query's tool.
    pub(super) fn of_tool(&self, query: &ExampleQuery) -> Vec<Example> {
        let same_tool = |call: &ExampleQuery| {
            call.tool == query.tool && call.server == query.server && call.project == query.project
        };
        let newest = self.newest.lock();
        let of_tool = newest.iter().filter(|(call, _)| same_tool(call));
        of_tool.flat_map(|(call, pending)| pending.examples.iter().filter_map(|example| example.of(call))).collect()
    }

    /// Drops the examples that match, and those of calls that are still running.
    pub(super) fn delete(&self, matches: impl Fn(&ExampleQuery) -> bool) {
        self.deletions.fetch_add(1, Ordering::Release);
        self.newest.lock().retain(|call, _| !matches(call));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_users_first_examples_are_written_at_once_and_newer_ones_after_a_rest_or_at_shutdown() {
        let pending = PendingExamples::default();
        let call = |number: usize| {
            let query = ExampleQuery::new("p", "s", "t", None);
            let (parameters, result) = (number.to_string(), String::new());
            pending.add(query, NewExample { parameters, result, private: true, at: SystemTime::now() }, 0);
        };
        let written =
            |everything| serde_json::Value::from_iter(pending.take(everything).into_iter().map(|it| it.parameters));
        for number in 0..Example::KEPT {
            call(number);
            assert_eq!(written(false), serde_json::json!([number]));
        }
        (10..17).for_each(call);
        assert_eq!(written(false), serde_json::json!([]));
        tokio::time::advance(REST).await;
        assert_eq!(written(false), serde_json::json!([12, 13, 14, 15, 16]));
        call(20);
        assert_eq!(written(true), serde_json::json!([20]));
        assert!(pending.newest.lock().is_empty());
    }

    #[tokio::test(start_paused = true)]
    async fn a_crowd_ends_no_busy_tools_rest_unless_the_busy_ones_leave_no_room() {
        let (pending, crowd) = (PendingExamples::default(), MAX_PENDING_TOOLS / 2 + 1);
        let call = |tool: usize, times: usize| {
            for number in 0..times {
                let query = ExampleQuery::new("p", "s", tool.to_string(), None);
                let (parameters, result) = (number.to_string(), String::new());
                pending.add(query, NewExample { parameters, result, private: true, at: SystemTime::now() }, 0);
            }
        };
        call(0, Example::KEPT);
        assert_eq!(pending.take(false).len(), Example::KEPT);
        (0..=crowd).for_each(|tool| call(tool, 1));
        assert_eq!(pending.take(false).len(), crowd);
        assert_eq!(pending.newest.lock().len(), 1);

        (1..=crowd).for_each(|tool| call(tool, Example::KEPT));
        assert_eq!(pending.take(false).len(), crowd * Example::KEPT + 1);
        assert!(pending.newest.lock().is_empty());
    }
}
