//! Covers a period with the longest rollups that fit in it, and reads only its ragged edges from the events.

use std::collections::HashMap;
use std::ops::Range;

use navigator_core::Result;
use navigator_core::ports::{HistoryFilter, Overview};

use super::rankings::{Facet, RECENT};
use super::rows::{EVENT, EventRow, SESSION, SessionRow, and_active, navigator_key, of_callers, server_key};
use crate::analytics::{Counts, HOUR, Report, SPANS, Tally, floor, period};
use crate::sql::database::{Link, Statement, key, optional_key, sql, values};

pub(super) async fn overview(link: &mut Link, filter: &HistoryFilter) -> Result<Overview> {
    let mut report = Report::new(filter);
    let mut uncovered = vec![period(filter)];
    // Rollups can't tell one user's tools and times from another's.
    let longest = if filter.user.is_none() { report.step } else { 0 };
    for span in SPANS.into_iter().rev() {
        for range in std::mem::take(&mut uncovered) {
            let whole = floor(range.start + span - 1, span)..floor(range.end, span);
            if span > longest || whole.is_empty() {
                uncovered.push(range);
            } else {
                uncovered.extend([range.start..whole.start, whole.end..range.end]);
                add_tallies(link, &mut report, filter, span, &whole).await?;
                add_rankings(link, &mut report, filter, span, &whole).await?;
                add_rankings(link, &mut report, filter, RECENT, &whole).await?;
            }
        }
    }
    for range in uncovered {
        if !range.is_empty() {
            add_events(link, &mut report, filter, range).await?;
        }
    }
    report.carried_sessions = carried_sessions(link, filter).await?;
    Ok(report.finish())
}

/// Chooses the filter's rollups of one span.
fn cells(select: &str, filter: &HistoryFilter, span: i64) -> Statement {
    let cells = sql(select, []).then("WHERE project = ? AND span = ?", values![key(filter.project.as_str()), span]);
    cells.and("navigator", navigator_key(filter))
}

fn and_start_in(range: &Range<i64>) -> Statement {
    sql("AND start >= ? AND start < ?", values![range.start, range.end])
}

async fn add_tallies(
    link: &mut Link,
    report: &mut Report,
    filter: &HistoryFilter,
    span: i64,
    range: &Range<i64>,
) -> Result<()> {
    let server = filter.server.as_ref().map(|server| optional_key(Some(server.folded())));
    let tallies =
        cells("SELECT start, server, tally FROM tallies", filter, span).with(and_start_in(range)).and("server", server);
    let add_tally = |(start, server, mut tally): (i64, String, Tally)| {
        // A session is tallied once as a whole, and once more for each of its servers.
        if filter.server.is_none() && !server.is_empty() {
            tally.sessions = 0;
        }
        report.tally(start).merge(&tally);
        Ok(())
    };
    link.each(tallies, add_tally).await
}

async fn add_rankings(
    link: &mut Link,
    report: &mut Report,
    filter: &HistoryFilter,
    span: i64,
    range: &Range<i64>,
) -> Result<()> {
    let ranked = |select, facet: Facet| {
        let ranked = cells(select, filter, span).and("facet", Some(facet as i64));
        let Some(server) = server_key(filter) else { return ranked.with(and_start_in(range)) };
        // Given each start, the database can jump to the server's rows instead of reading past all the others.
        let starts = "AND start IN (WITH RECURSIVE starts (at) AS (SELECT CAST(? AS BIGINT) UNION ALL SELECT (
            SELECT MIN(start) FROM rankings WHERE project = ? AND span = ? AND facet = ? AND start > starts.at AND start < ?
        ) FROM starts WHERE at IS NOT NULL) SELECT at FROM starts)";
        let within = values![range.start, key(filter.project.as_str()), span, facet as i64, range.end];
        ranked.and("server", Some(server)).then(starts, within)
    };
    let tools = "SELECT COALESCE(MAX(exact_server), server), COALESCE(MAX(exact_name), name),
        CAST(SUM(calls) AS BIGINT), CAST(SUM(errors) AS BIGINT), CAST(SUM(micros) AS BIGINT) FROM rankings";
    let add_tool = |(server, tool, calls, errors, micros): (String, _, _, _, _)| {
        report.add_tool(server.into(), tool, Counts { events: calls, calls, errors, micros, ..Counts::default() });
        Ok(())
    };
    link.each(ranked(tools, Facet::Tool).then("GROUP BY server, name", []), add_tool).await?;

    let users = "SELECT start, COALESCE(exact_name, name), calls, errors, micros FROM rankings";
    let add_user = |(start, user, calls, errors, micros): (_, String, _, _, _)| {
        report.add_user(start, &user, Counts { events: calls, calls, errors, micros, ..Counts::default() });
        Ok(())
    };
    link.each(ranked(users, if filter.server.is_some() { Facet::UserOfServer } else { Facet::User }), add_user).await
}

/// Chooses the sessions `s` that began before a range's end and lasted until its start, in two parts.
///
/// One that lasted up to an hour began at most an hour before the range. The few longer ones have an index of their
/// own, whose condition has to be spelled out here, and `+ 0` keeps the planner from the other.
fn overlapping(filter: &HistoryFilter, range: &Range<i64>) -> [Statement; 2] {
    let sessions = of_callers(filter).then("AND s.exploration = 0 AND s.last_at >= ?", values![range.start]);
    let short = format!("AND s.last_at - s.first_at <= {HOUR} AND s.first_at >= ? AND s.first_at < ?");
    let long = format!("AND s.last_at - s.first_at > {HOUR} AND s.first_at + 0 < ?");
    [sessions.clone().then(&short, values![range.start - HOUR, range.end]), sessions.then(&long, values![range.end])]
}

async fn add_events(link: &mut Link, report: &mut Report, filter: &HistoryFilter, range: Range<i64>) -> Result<()> {
    for sessions in overlapping(filter, &range) {
        let mut callers = HashMap::new();
        let add_session = |SessionRow { number, session }| {
            if let Some((first, _)) = session.extent(filter.server.as_ref()).filter(|(first, _)| range.contains(first))
            {
                report.tally(first).sessions += 1;
            }
            callers.insert(number, session.caller);
            Ok(())
        };
        link.each(sql(SESSION, []).then("FROM sessions s", []).with(sessions.clone()), add_session).await?;
        let events = sql(EVENT, [])
            .then("FROM sessions s CROSS JOIN events e", [])
            .with(sessions)
            .then("AND e.session = s.number AND e.at >= ? AND e.at < ?", values![range.start, range.end])
            .and("e.server", server_key(filter));
        let add_event = |row: EventRow| {
            let (Some(caller), followed) = (callers.get(&row.session), row.followed) else { return Ok(()) };
            row.into_event(caller).map(|event| report.add_event(&event, followed))
        };
        link.each(events, add_event).await?;
    }
    Ok(())
}

/// Counts the sessions that began before the period and have an event in it. The others are counted where they begin.
async fn carried_sessions(link: &mut Link, filter: &HistoryFilter) -> Result<i64> {
    let from = period(filter).start;
    let mut carried = 0;
    for sessions in overlapping(filter, &(from..from)) {
        let count = |SessionRow { session, .. }| {
            carried += i64::from(session.extent(filter.server.as_ref()).is_some_and(|(first, _)| first < from));
            Ok(())
        };
        link.each(sql(SESSION, []).then("FROM sessions s", []).with(sessions).with(and_active(filter)), count).await?;
    }
    Ok(carried)
}
