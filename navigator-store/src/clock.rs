//! Times as stores keep them: whole microseconds since 1970.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// Near the end of the year 9999. Everything is held below it, so that adding two values can't overflow.
pub(crate) const LATEST: i64 = 253_400_000_000_000_000;

pub(crate) fn length(span: Duration) -> i64 {
    span.as_micros().min(LATEST as u128) as i64
}

pub(crate) fn micros(time: SystemTime) -> i64 {
    length(time.duration_since(UNIX_EPOCH).unwrap_or_default())
}

pub(crate) fn span(micros: i64) -> Duration {
    Duration::from_micros(micros.clamp(0, LATEST) as u64)
}

pub(crate) fn time(micros: i64) -> SystemTime {
    UNIX_EPOCH + span(micros)
}
