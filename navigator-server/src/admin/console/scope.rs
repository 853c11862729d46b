//! The period and the filters that the overview and the list of sessions share.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use maud::{Markup, html};
use navigator_core::ports::Timestamp;
use navigator_core::{Error, Result};

use super::format::clock;
use super::parts::{choice, hidden, tabs, user_field};
use super::visit::Visit;
use crate::admin::api::analytics::Filters;

const HOUR: u64 = 3600;
const DAY: u64 = 24 * HOUR;
/// Each with its length, and the step that the history reports it in.
const RANGES: [(&str, u64, u64); 5] =
    [("1h", HOUR, 300), ("6h", 6 * HOUR, 300), ("24h", DAY, HOUR), ("7d", 7 * DAY, DAY), ("30d", 30 * DAY, DAY)];

fn range(visit: &Visit) -> &str {
    visit.get("range").unwrap_or("24h")
}

fn time(visit: &Visit, name: &str) -> Result<Option<Timestamp>> {
    let parse = |text: &str| serde_json::from_value(text.into());
    visit.get(name).map(parse).transpose().map_err(|_| Error::invalid(format!("`{name}` is not an RFC 3339 time")))
}

pub(super) fn filters(visit: &Visit) -> Result<Filters> {
    let known = RANGES.into_iter().find(|(name, ..)| *name == range(visit));
    let (_, length, step) = known.ok_or_else(|| Error::invalid("`range` must be 1h, 6h, 24h, 7d or 30d"))?;
    // Starting on a step gives the charts a whole first column, and lets the store answer from its rollups.
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    let start = UNIX_EPOCH + Duration::from_secs((now - now % step + step).saturating_sub(length));
    Ok(Filters {
        navigator: visit.get("navigator").map(Into::into),
        server: visit.get("server").map(Into::into),
        user: visit.user()?,
        from: Some(time(visit, "from")?.unwrap_or(start.into())),
        to: time(visit, "to")?,
    })
}

pub(super) fn is_narrowed(visit: &Visit) -> bool {
    ["navigator", "server", "user"].into_iter().any(|name| visit.get(name).is_some())
}

pub(super) fn bar(visit: &Visit) -> Result<Markup> {
    let (project, from, to) = (visit.navigator().project(&visit.project)?, time(visit, "from")?, time(visit, "to")?);
    let ranges = RANGES.map(|(name, ..)| {
        (name, visit.here(&[("range", name), ("from", ""), ("to", "")]), from.is_none() && name == range(visit))
    });
    Ok(html! {
        .toolbar {
            form.filters action=(visit.page) {
                (hidden(visit, &["range", "from", "to", "show"]))
                (choice(visit, "navigator", Some("All navigators"), project.instances.iter().map(|it| it.id.as_str())))
                (choice(visit, "server", Some("All servers"), project.servers.iter().map(|it| it.name.as_str())))
                (user_field(visit, "All users"))
                button { "Filter" }
                @if is_narrowed(visit) {
                    a href=(visit.here(&[("navigator", ""), ("server", ""), ("user", "")])) { "Clear" }
                }
            }
            @if let Some(from) = from {
                span.badge {
                    (clock(from, "%b %-d, %R")) " to " (to.map_or("now".to_owned(), |to| clock(to, "%b %-d, %R")))
                }
            }
            (tabs("Period", ranges))
        }
    })
}
