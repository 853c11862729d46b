//! Earlier successful calls: keeping them, and showing each caller only what they may see.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::Instant;

use super::view::View;
use super::{Engine, guard};
use crate::parameters::Checker;
use crate::ports::{Example, ExampleQuery};
use crate::{CallExample, ProjectId, Result, ServerName, Tool, UserId};

const SHOWN: usize = 3;
const MAX_PENDING_TOOLS: usize = 10_000;
/// How long newer examples stay in memory once the store has a recent full set for their user and tool.
const REST: Duration = Duration::from_secs(60);

/// Examples on their way to the store. A busy tool costs a few rows a minute for each user, however many calls it gets.
#[derive(Default)]
pub(super) struct PendingExamples {
    newest: Mutex<HashMap<ExampleQuery, Pending>>,
    /// Held while writing or deleting, so that a write can't bring back what was just deleted.
    writing: tokio::sync::Mutex<()>,
    deletions: AtomicU64,
}

struct Pending {
    examples: Vec<Example>,
    /// How many have been written without a whole rest's pause in the calls.
    written: usize,
    rests_until: Instant,
}

impl PendingExamples {
    /// Takes what is due to be written, or `everything`.
    fn take(&self, everything: bool) -> Vec<Example> {
        let (mut newest, mut due, now) = (self.newest.lock(), Vec::new(), Instant::now());
        // Those that rest must leave room for new ones.
        let everything = everything || newest.len() > MAX_PENDING_TOOLS / 2;
        newest.retain(|_, pending| {
            let ready = everything || pending.written < Example::KEPT || pending.rests_until <= now;
            if ready && !pending.examples.is_empty() {
                (pending.written, pending.rests_until) = (pending.written + pending.examples.len(), now + REST);
                due.append(&mut pending.examples);
            }
            !everything && pending.rests_until > now
        });
        due
    }

    /// Read this before a call, and pass it to [`add`](Self::add) after.
    pub(super) fn epoch(&self) -> u64 {
        self.deletions.load(Ordering::Acquire)
    }

    /// Keeps an example, unless its call overlapped a revocation or an erasure.
    pub(super) fn add(&self, example: Example, epoch: u64) {
        let mut newest = self.newest.lock();
        if epoch != self.epoch() || newest.len() >= MAX_PENDING_TOOLS {
            return;
        }
        let new = || Pending { examples: Vec::new(), written: 0, rests_until: Instant::now() };
        let kept = &mut newest.entry(example.call.clone()).or_insert_with(new).examples;
        kept.retain(|old| old.parameters != example.parameters);
        if kept.len() == Example::KEPT {
            kept.remove(0);
        }
        kept.push(example);
    }
}

impl Engine {
    pub(super) async fn write_examples(&self, everything: bool) {
        let _writing = self.examples.writing.lock().await;
        let examples = self.examples.take(everything);
        if !examples.is_empty() {
            guard::logged("storing examples", guard::prompt(self.ports.examples.add_examples(&examples)).await);
        }
    }

    pub(super) async fn delete_examples(
        &self,
        project: &ProjectId,
        server: Option<&ServerName>,
        user: Option<&UserId>,
    ) -> Result<()> {
        let _writing = self.examples.writing.lock().await;
        self.examples.deletions.fetch_add(1, Ordering::Release);
        self.examples.newest.lock().retain(|call, _| {
            call.project != *project
                || server.is_some_and(|server| call.server != *server)
                || (user.is_some() && call.user.as_ref() != user)
        });
        guard::prompt(self.ports.examples.delete_examples(project, server, user)).await
    }

    /// Up to three earlier calls that still fit the schema: the caller's own in full, and others' as a shape unless
    /// the project shares them.
    pub(super) async fn examples_for(
        &self,
        view: &View,
        server: &ServerName,
        tool: &Tool,
        checker: &Checker,
    ) -> Vec<CallExample> {
        let user = view.caller.user();
        let query = ExampleQuery::new(view.caller.project(), server, tool.name(), user.cloned());
        let read = async {
            // Waits out a write in progress, whose examples are in neither place.
            drop(self.examples.writing.lock().await);
            let same_tool = |call: &ExampleQuery| {
                call.tool == query.tool && call.server == query.server && call.project == query.project
            };
            let pending = self
                .examples
                .newest
                .lock()
                .iter()
                .filter(|(call, _)| same_tool(call))
                .flat_map(|(_, pending)| pending.examples.clone())
                .collect();
            Ok([pending, self.ports.examples.examples(&query).await?].concat())
        };
        // Hints are not worth a long wait for a store in trouble.
        let mut found = guard::within(Duration::from_secs(2), read).await.unwrap_or_default();
        let is_own = |example: &Example| user.is_some() && example.call.user.as_ref() == user;
        found.sort_by_key(|example| std::cmp::Reverse((is_own(example), example.at)));
        let sharing = view.project.definition.share_examples && user.is_some();
        let mut shown: Vec<CallExample> = Vec::new();
        for example in
            found.into_iter().filter(|example| checker.fits_example(tool.input_schema(), &example.parameters))
        {
            let example = if is_own(&example) || (sharing && !example.private) {
                CallExample { parameters: example.parameters, result: Some(example.result) }
            } else {
                CallExample { parameters: shape(tool.input_schema(), &example.parameters), result: None }
            };
            if !shown.iter().any(|earlier| earlier.parameters == example.parameters) {
                shown.push(example);
            }
            if shown.len() == SHOWN {
                break;
            }
        }
        shown
    }
}

/// The types of a value's parts. Only names that the schema declares appear, since any other name is data.
fn shape(schema: &Value, value: &Value) -> Value {
    match value {
        Value::Object(fields) => {
            let declared = schema["properties"].as_object().into_iter().flatten();
            declared.filter_map(|(name, inner)| Some((name.clone(), shape(inner, fields.get(name)?)))).collect()
        }
        Value::Array(items) => items.iter().take(1).map(|item| shape(&schema["items"], item)).collect(),
        _ if schema["type"].is_string() => format!("<{}>", schema["type"].as_str().unwrap_or_default()).into(),
        Value::String(_) => "<string>".into(),
        Value::Number(_) => "<number>".into(),
        Value::Bool(_) => "<boolean>".into(),
        Value::Null => Value::Null,
    }
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_users_first_examples_are_written_at_once_and_newer_ones_after_a_rest_or_at_shutdown() {
        let pending = PendingExamples::default();
        let call = |number: usize| {
            let query = ExampleQuery::new("p", "s", "t", None);
            pending.add(Example::new(query, number.into(), "", SystemTime::now()), 0);
        };
        let written = |everything| Value::from_iter(pending.take(everything).into_iter().map(|it| it.parameters));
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
}
