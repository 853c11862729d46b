//! Times as servers write them.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde_json::Value;

use crate::context::words::{Vocabulary, split};

/// Whether a field tells when something happened. Deadlines and birthdays say nothing about coverage.
pub(in crate::context) fn is_time_key(key: &str) -> bool {
    let words = split(key);
    Vocabulary("ts timestamp date time datetime at created updated modified edited sent published")
        .find(&words)
        .is_some()
        && Vocabulary("due expires expiry expiration birth deadline end target next by").find(&words).is_none()
}

pub(in crate::context) fn parse(value: &Value) -> Option<Timestamp> {
    let text = value.as_str().unwrap_or_default().trim();
    if let Some(number) = value.as_f64().or_else(|| text.parse().ok()) {
        // Seconds or milliseconds since 1970, between the years 2001 and 2096. Other numbers are not times.
        let seconds = [number, number / 1000.0].into_iter().find(|seconds| (1e9..4e9).contains(seconds))?;
        return Timestamp::from_second(seconds as i64).ok();
    }
    let git = || jiff::fmt::strtime::parse("%a %b %e %H:%M:%S %Y %z", text).ok()?.to_timestamp().ok();
    let mail = || jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok();
    let civil = || TimeZone::UTC.to_timestamp(text.get(..10)?.parse::<DateTime>().ok()?).ok();
    let local = || TimeZone::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok();
    let dated = text.as_bytes().get(4) == Some(&b'-');
    if dated { text.parse().ok().or_else(local).or_else(civil) } else { git().or_else(mail) }
}
