//! Builds an overview from events, from rollups, or from both.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;
use std::time::SystemTime;

use navigator_core::ports::{HistoryFilter, Overview, SeriesPoint, ServerUsage, ToolUsage, Totals, Usage, UserUsage};
use navigator_core::{Event, EventKind, ServerName};

use super::tally::{Counts, Tally};
use super::{DAY, FOREVER, HOUR, SPANS, floor, period};
use crate::clock;

const MAX_POINTS: i64 = 1000;

pub(crate) struct Report {
    /// The period, ending now if it has no end.
    shown: Range<i64>,
    pub(crate) step: i64,
    steps: BTreeMap<i64, Step>,
    /// Sessions that began before the period and went on in it.
    pub(crate) carried_sessions: i64,
    tools: HashMap<(ServerName, String), Counts>,
    /// Each user's counts, and the number that stands for them in a step.
    users: HashMap<String, (usize, Counts)>,
}

#[derive(Default)]
struct Step {
    tally: Tally,
    users: HashSet<usize>,
}

impl Report {
    pub(crate) fn new(filter: &HistoryFilter) -> Self {
        let mut shown = period(filter);
        if shown.end == FOREVER {
            shown.end = clock::micros(SystemTime::now());
        }
        // "The last 6 hours" is a little longer than that by the time it is asked for.
        let step = match shown.end - shown.start - SPANS[0] {
            length if length <= 6 * HOUR => SPANS[0],
            length if length <= 3 * DAY => HOUR,
            _ => DAY,
        };
        Self { shown, step, steps: BTreeMap::new(), carried_sessions: 0, tools: HashMap::new(), users: HashMap::new() }
    }

    /// The tally of the step that holds a time.
    pub(crate) fn tally(&mut self, at: i64) -> &mut Tally {
        &mut self.steps.entry(floor(at, self.step)).or_default().tally
    }

    pub(crate) fn add_tool(&mut self, server: ServerName, tool: String, counts: Counts) {
        *self.tools.entry((server, tool)).or_default() += counts;
    }

    pub(crate) fn add_user(&mut self, at: i64, user: &str, counts: Counts) {
        let unused = self.users.len();
        let (number, held) = match self.users.get_mut(user) {
            Some(known) => known,
            None => self.users.entry(user.to_owned()).or_insert((unused, Counts::default())),
        };
        *held += counts;
        self.steps.entry(floor(at, self.step)).or_default().users.insert(*number);
    }

    pub(crate) fn add_event(&mut self, event: &Event, followed: i64) {
        let (at, counts) = (clock::micros(event.at), Counts::of(event, 1));
        self.tally(at).add(event, followed, 1);
        if let (EventKind::ToolCall, Some(server), Some(tool)) = (event.kind, &event.server, &event.tool) {
            self.add_tool(server.clone(), tool.clone(), counts);
        }
        if let Some(user) = event.caller.user() {
            self.add_user(at, user.as_str(), counts);
        }
    }

    pub(crate) fn finish(mut self) -> Overview {
        self.add_empty_steps();
        let mut overview = Overview::default();
        overview.totals = self.totals();
        overview.step_seconds = clock::span(self.step).as_secs();
        overview.series = self.steps.iter().map(|(&start, step)| step.point(start)).collect();
        let mut servers: HashMap<ServerName, Counts> = HashMap::new();
        for ((server, _), &counts) in &self.tools {
            *servers.entry(server.clone()).or_default() += counts;
        }
        overview.top_servers = top(servers).map(|(server, usage)| ServerUsage::new(server.as_str(), usage)).collect();
        overview.top_tools =
            top(self.tools).map(|((server, tool), usage)| ToolUsage::new(server.as_str(), tool, usage)).collect();
        let users = self.users.into_iter().map(|(user, (_, counts))| (user, counts));
        overview.top_users = top(users).map(|(user, usage)| UserUsage::new(user, usage)).collect();
        overview
    }

    fn add_empty_steps(&mut self) {
        let first = match self.shown.start {
            0 => self.steps.keys().next().copied().unwrap_or(self.shown.end),
            from => floor(from, self.step),
        };
        if !self.shown.is_empty() && self.shown.end - first <= MAX_POINTS * self.step {
            for start in (first..self.shown.end).step_by(self.step as usize) {
                self.tally(start);
            }
        }
    }

    fn totals(&self) -> Totals {
        let mut all = Tally::default();
        for step in self.steps.values() {
            all.merge(&step.tally);
        }
        let mut totals = Totals::default();
        totals.tool_calls = all.calls as u64;
        totals.error_kinds = all.error_kinds();
        totals.errors = totals.error_kinds.values().sum();
        totals.cancelled = all.cancelled();
        totals.sessions = (all.sessions + self.carried_sessions) as u64;
        totals.users = self.users.len() as u64;
        totals.latency = all.latency.percentiles();
        totals.overhead = all.overhead.percentiles();
        totals.suggestions.intents = all.intents as u64;
        totals.suggestions.followed = all.followed as u64;
        totals.suggestions.unmatched = all.unmatched as u64;
        totals
    }
}

impl Step {
    fn point(&self, start: i64) -> SeriesPoint {
        let mut point = SeriesPoint::default();
        point.start = clock::time(start).into();
        point.tool_calls = self.tally.calls as u64;
        point.error_kinds = self.tally.error_kinds();
        point.errors = point.error_kinds.values().sum();
        point.new_sessions = self.tally.sessions as u64;
        point.users = self.users.len() as u64;
        point.latency = self.tally.latency.percentiles();
        point
    }
}

/// Those with the most calls, and equals in the order of their names.
fn top<N: Ord>(all: impl IntoIterator<Item = (N, Counts)>) -> impl Iterator<Item = (N, Usage)> {
    let mut all: Vec<_> = all.into_iter().filter(|(_, counts)| counts.calls > 0).collect();
    all.sort_unstable_by(|(a, of_a), (b, of_b)| (Reverse(of_a.calls), a).cmp(&(Reverse(of_b.calls), b)));
    all.into_iter().take(Overview::TOP).map(|(name, counts)| (name, counts.usage()))
}
