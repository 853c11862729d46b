//! Removes events, and takes them out of their sessions and the rollups.

use navigator_core::{Event, Result};

use super::SESSION_COUNTER;
use super::rollups::{Beginnings, Rollups};
use super::rows::{EVENT, EventRow, SESSION, SessionRow};
use crate::analytics::{Counts, unmatched};
use crate::clock;
use crate::sql::CHUNK;
use crate::sql::database::{Link, Statement, key, sql, values};

/// The most sessions that one chunk touches.
const SESSIONS: usize = 200;

/// The keys of the projects that have events from before a time.
pub(super) async fn projects(link: &mut Link, before: i64) -> Result<Vec<String>> {
    let rows = link.all(sql("SELECT DISTINCT project FROM sessions WHERE first_at < ?", values![before])).await?;
    Ok(rows.into_iter().map(|(project,)| project).collect())
}

/// Removes a chunk of the chosen sessions' events from before a time, and says whether there may be more.
pub(super) async fn some(link: &mut Link, sessions: Statement, before: i64) -> Result<bool> {
    link.advance(SESSION_COUNTER, 0).await?;
    let (parts, more) = oldest(link, sessions, before).await?;
    let mut rollups = Rollups::default();
    let (mut events, mut misses) = (Vec::new(), Vec::new());
    let (mut shortened, mut emptied) = (Vec::new(), Vec::new());
    let (rows, removed): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
    for (row, removed) in rows.iter().zip(&removed) {
        for (event, followed) in removed {
            rollups.add(event, *followed, -1);
            events.push(values![row.number, clock::micros(event.at), event.id]);
            if unmatched(event).next().is_some() {
                misses.push(values![key(event.caller.project().as_str()), clock::micros(event.at), event.id]);
            }
        }
    }
    link.delete_rows("events", "session, at, id", events).await?;
    link.delete_rows("unmatched_intents", "project, at, event", misses).await?;
    for (mut row, removed) in rows.into_iter().zip(&removed) {
        let began = Beginnings::of(&row.session);
        shorten(link, &mut row, removed).await?;
        rollups.move_session(&removed[0].0.caller, &began, &Beginnings::of(&row.session));
        if row.session.counts.events > 0 { shortened.push(row) } else { emptied.push(values![row.number]) }
    }
    SessionRow::update(link, &shortened).await?;
    let starts = shortened.iter().map(|row| values![row.number, row.session.first_at]);
    SessionRow::update_starts(link, starts.collect()).await?;
    link.delete_rows("sessions", "number", emptied).await?;
    rollups.write(link).await?;
    Ok(more)
}

/// A session's earliest events, each with its number of followed intents.
type Earliest = Vec<(Event, i64)>;

async fn oldest(link: &mut Link, sessions: Statement, before: i64) -> Result<(Vec<(SessionRow, Earliest)>, bool)> {
    let select = sql(SESSION, []).then("FROM sessions s", []).with(sessions);
    let select = select.then("AND s.first_at < ? ORDER BY s.first_at LIMIT ?", values![before, SESSIONS as i64]);
    let rows: Vec<SessionRow> = link.all(select).await?;
    let more_sessions = rows.len() == SESSIONS;
    let (mut parts, mut room) = (Vec::new(), CHUNK);
    for row in rows {
        let select = "FROM events e WHERE e.session = ? AND e.at < ? ORDER BY e.at, e.id LIMIT ?";
        let mut removed = Vec::new();
        for stored in link.all::<EventRow>(sql(EVENT, []).then(select, values![row.number, before, room])).await? {
            let followed = stored.followed;
            removed.push((stored.into_event(&row.session.caller)?, followed));
        }
        room -= removed.len() as i64;
        if !removed.is_empty() {
            parts.push((row, removed));
        }
        if room == 0 {
            break;
        }
    }
    let more = room == 0 || (more_sessions && !parts.is_empty());
    Ok((parts, more))
}

/// Makes a session true to the events that it has left.
async fn shorten(link: &mut Link, SessionRow { number, session }: &mut SessionRow, removed: &Earliest) -> Result<()> {
    let mut until = (0, 0);
    for (event, _) in removed {
        session.counts += Counts::of(event, -1);
        until = (clock::micros(event.at), u128::from(event.id));
    }
    if session.counts.events == 0 {
        return Ok(());
    }
    session.course.offers.retain(|offer| (offer.at, offer.event) > until);
    session.first_at = first_event(link, *number, None).await?.unwrap_or(session.last_at);
    for (server, (first, last)) in std::mem::take(&mut session.course.visits) {
        let first = match (first > until.0, last < until.0) {
            (true, _) => Some(first),
            (_, true) => None,
            _ => first_event(link, *number, Some(&server)).await?,
        };
        session.course.visits.extend(first.map(|first| (server, (first, last))));
    }
    Ok(())
}

async fn first_event(link: &mut Link, session: i64, server: Option<&str>) -> Result<Option<i64>> {
    let select = sql("SELECT at FROM events WHERE session = ?", values![session]).and("server", server.map(key));
    Ok(link.one(select.then("ORDER BY at LIMIT 1", [])).await?.map(|(at,)| at))
}
