//! Lists of sessions, events, users and intents.

use navigator_core::ports::{
    HistoryFilter, PageRequest, SessionPage, SessionQuery, SessionTrace, UnmatchedIntent, UserActivity, UserPage,
};
use navigator_core::{EventId, ProjectId, Result};

use super::rows::{EVENT, EventRow, Names, SESSION, SessionRow, and_active, of_callers, tag};
use crate::analytics::{FOREVER, Position, cut_page, most_frequent, period};
use crate::clock;
use crate::sql::database::{Json, Link, Value, key, sql, values};

/// A time and a session's number, below which a page of a descending list starts.
fn below(page: &PageRequest) -> Result<(i64, i64)> {
    Ok(Position::of(page)?.map_or((FOREVER, 0), |last| (last.at, last.tie as i64)))
}

/// One more than fits, to learn whether there is a next page.
fn limit(page: &PageRequest) -> [Value; 1] {
    values![page.limit() as i64 + 1]
}

pub(super) async fn sessions(link: &mut Link, query: &SessionQuery, page: &PageRequest) -> Result<SessionPage> {
    let (period, (at, number)) = (period(&query.filter), below(page)?);
    let select = sql(SESSION, [])
        .then("FROM sessions s", [])
        .with(of_callers(&query.filter))
        .and("s.exploration", Some(query.exploration))
        .then("AND s.errors >= ? AND s.last_at >= ?", values![query.with_errors, period.start])
        .then("AND s.first_at <= ? AND (s.first_at < ? OR s.number < ?)", values![at.min(period.end), at, number])
        .with(and_active(&query.filter))
        .then("ORDER BY s.first_at DESC, s.number DESC LIMIT ?", limit(page));
    let found = link.all(select).await?.into_iter().map(|SessionRow { number, session }| {
        (Position { at: session.first_at, tie: number as u128 }, session.summary())
    });
    let mut listed = SessionPage::default();
    (listed.sessions, listed.next) = cut_page(found, page);
    Ok(listed)
}

pub(super) async fn trace(
    link: &mut Link,
    project: &ProjectId,
    id: &str,
    page: &PageRequest,
) -> Result<Option<SessionTrace>> {
    let after = Position::of(page)?.unwrap_or(Position { at: -1, tie: 0 });
    let select = sql(SESSION, []).then("FROM sessions s WHERE s.tag = ?", values![tag(project, id)]);
    let tagged: Vec<SessionRow> = link.all(select).await?;
    let named = tagged.into_iter().filter(|row| row.session.id == id && row.session.caller.project() == project);
    let Some(SessionRow { number, session }) = named.min_by_key(|row| row.session.first_at) else { return Ok(None) };
    let select = sql(EVENT, [])
        .then("FROM events e WHERE e.session = ?", values![number])
        .then("AND (e.at, e.id) > (?, ?)", values![after.at, EventId::from(after.tie)])
        .then("ORDER BY e.at, e.id LIMIT ?", limit(page));
    let mut found = Vec::new();
    for row in link.all::<EventRow>(select).await? {
        found.push((Position { at: row.at, tie: row.id.into() }, row.into_event(&session.caller)?));
    }
    let (events, next) = cut_page(found, page);
    Ok(Some(SessionTrace::new(session.summary(), &events, next)))
}

pub(super) async fn users(link: &mut Link, project: &ProjectId, page: &PageRequest) -> Result<UserPage> {
    let select = "SELECT u.last_at, u.number, u.sessions, u.calls, u.errors, s.names FROM (
            SELECT MAX(last_at) AS last_at, MAX(number) AS number, COUNT(*) AS sessions,
                CAST(SUM(calls) AS BIGINT) AS calls, CAST(SUM(errors) AS BIGINT) AS errors
            FROM sessions WHERE project = ? AND owner > '' AND exploration = 0 GROUP BY owner
        ) AS u CROSS JOIN sessions s WHERE s.number = u.number AND (u.last_at, u.number) < (?, ?)
        ORDER BY u.last_at DESC, u.number DESC";
    let (at, number) = below(page)?;
    let select = sql(select, values![key(project.as_str()), at, number]).then("LIMIT ?", limit(page));
    let rows: Vec<(i64, i64, i64, i64, i64, Json<Names>)> = link.all(select).await?;
    let found = rows.into_iter().filter_map(|(at, number, sessions, calls, errors, Json(names))| {
        let mut activity = UserActivity::new(names.user?, clock::time(at));
        (activity.sessions, activity.tool_calls, activity.errors) = (sessions as u64, calls as u64, errors as u64);
        Some((Position { at, tie: number as u128 }, activity))
    });
    let mut listed = UserPage::default();
    (listed.users, listed.next) = cut_page(found, page);
    Ok(listed)
}

pub(super) async fn unmatched_intents(
    link: &mut Link,
    filter: &HistoryFilter,
    limit: usize,
) -> Result<Vec<UnmatchedIntent>> {
    if filter.server.is_some() {
        return Ok(Vec::new());
    }
    let period = period(filter);
    let select = sql("SELECT s.intent, s.at FROM unmatched_intents s", []).with(of_callers(filter)).then(
        "AND s.at >= ? AND s.at < ? ORDER BY s.at DESC LIMIT ?",
        values![period.start, period.end, UnmatchedIntent::CONSIDERED as i64],
    );
    Ok(most_frequent(link.all(select).await?, limit))
}
