//! What the counts mean. The memory store applies this to its events on each read, and the SQL store as it writes.

mod histogram;
mod paging;
mod report;
mod session;
mod tally;

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::Range;

use navigator_core::ports::{HistoryFilter, UnmatchedIntent};
use navigator_core::{Event, EventKind};
pub(crate) use paging::{Position, cut_page};
pub(crate) use report::Report;
pub(crate) use session::{Session, by_session};
#[cfg(any(feature = "sqlite", feature = "postgres"))]
pub(crate) use tally::{Counts, Tally};

use crate::clock;

const MINUTE: i64 = 60_000_000;
pub(crate) const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;

/// The lengths of a series' steps and of rollups, shortest first. Each divides the next.
pub(crate) const SPANS: [i64; 3] = [5 * MINUTE, HOUR, DAY];

/// The end of a period that has none. It is a whole number of days, so such a period has no ragged edge.
pub(crate) const FOREVER: i64 = (clock::LATEST / DAY + 1) * DAY;

pub(crate) fn period(filter: &HistoryFilter) -> Range<i64> {
    filter.from.map_or(0, clock::micros)..filter.to.map_or(FOREVER, clock::micros)
}

/// The start of the span that holds a time.
pub(crate) fn floor(at: i64, span: i64) -> i64 {
    at - at % span
}

/// The intents of an event for which nothing was found.
pub(crate) fn unmatched(event: &Event) -> impl Iterator<Item = &str> {
    let asked = event.suggestions.iter().filter(|_| event.kind == EventKind::SuggestTools);
    asked.filter(|suggested| suggested.tools.is_empty()).map(|suggested| suggested.intent.as_str())
}

/// Groups intents, given with their times, and puts the most frequent first.
pub(crate) fn most_frequent(intents: impl IntoIterator<Item = (String, i64)>, limit: usize) -> Vec<UnmatchedIntent> {
    let mut seen: HashMap<String, (u64, i64)> = HashMap::new();
    for (intent, at) in intents {
        let (count, last) = seen.entry(intent).or_default();
        (*count, *last) = (*count + 1, at.max(*last));
    }
    let mut seen: Vec<_> = seen.into_iter().map(|(intent, weight)| (Reverse(weight), intent)).collect();
    seen.sort_unstable();
    seen.truncate(limit);
    seen.into_iter()
        .map(|(Reverse((count, at)), intent)| UnmatchedIntent::new(intent, count, clock::time(at)))
        .collect()
}
