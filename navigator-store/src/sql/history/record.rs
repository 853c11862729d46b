//! Writes a batch of events.

use std::collections::{BTreeSet, HashMap, HashSet};

use navigator_core::{Event, EventId, Result};

use super::SESSION_COUNTER;
use super::rollups::{Beginnings, Rollups};
use super::rows::{SESSION, SessionRow, event_values, tag};
use crate::analytics::{Session, by_session, unmatched};
use crate::clock;
use crate::sql::database::{Link, Value, key, owner_key, values};

pub(super) async fn record(link: &mut Link, events: &[Event]) -> Result<()> {
    let parts = with_sessions(link, by_session(events)).await?;
    let known = already_recorded(link, &parts).await?;
    let mut rollups = Rollups::default();
    let mut rows = Vec::with_capacity(events.len());
    let (mut new, mut continued, mut starts) = (Vec::new(), Vec::new(), Vec::new());
    let (mut misses, mut followed_now) = (Vec::new(), Vec::new());
    for (mut row, mut events) in parts {
        events.retain(|event| !known.contains(&event.id));
        let Some(caller) = events.first().map(|event| &event.caller) else { continue };
        let began = Beginnings::of(&row.session);
        let stored_start = (row.session.counts.events > 0).then_some(row.session.first_at);
        let mut followed = row.session.absorb(&events);
        if stored_start.is_some_and(|start| start != row.session.first_at) {
            starts.push(values![row.number, row.session.first_at]);
        }
        rollups.move_session(caller, &began, &Beginnings::of(&row.session));
        for event in events {
            let followed = followed.remove(&(clock::micros(event.at), event.id)).unwrap_or(0);
            rollups.add(event, followed, 1);
            rows.push(event_values(row.number, event, followed));
            misses.extend((0..).zip(unmatched(event)).map(|(place, intent)| miss(event, place, intent)));
        }
        // What is left concerns suggestions of earlier batches.
        for ((at, id), intents) in followed {
            rollups.tally(caller, at, None).followed += intents;
            followed_now.push(values![row.number, at, id, intents]);
        }
        if stored_start.is_some() { continued.push(row) } else { new.push(row) }
    }
    link.execute_rows("INSERT INTO events (session, at, id, server, followed, failed, body) VALUES ROWS", rows).await?;
    let follow = "UPDATE events SET followed = followed + v.column4 FROM (VALUES ROWS) AS v
        WHERE session = v.column1 AND at = v.column2 AND id = v.column3";
    link.execute_rows(follow, followed_now).await?;
    let insert = "INSERT INTO unmatched_intents (project, at, event, place, navigator, owner, intent) VALUES ROWS
        ON CONFLICT DO NOTHING";
    link.execute_rows(insert, misses).await?;
    SessionRow::insert(link, &new).await?;
    SessionRow::update(link, &continued).await?;
    SessionRow::update_starts(link, starts).await?;
    rollups.write(link).await
}

fn miss(event: &Event, place: i64, intent: &str) -> [Value; 7] {
    let (project, navigator) = (key(event.caller.project().as_str()), key(event.caller.instance().as_str()));
    values![project, clock::micros(event.at), event.id, place, navigator, owner_key(event.caller.user()), intent]
}

/// Pairs each session's events with its stored row, or with a new one.
async fn with_sessions<'a>(link: &mut Link, parts: Vec<Vec<&'a Event>>) -> Result<Vec<(SessionRow, Vec<&'a Event>)>> {
    let count = parts.len() as i64;
    let first_unused = link.advance(SESSION_COUNTER, count).await? - count + 1;
    let tags: Vec<_> = parts.iter().map(|events| tag(events[0].caller.project(), &events[0].session)).collect();
    let wanted = BTreeSet::from_iter(&tags).into_iter().map(|tag| values![*tag]).collect();
    let select = format!("{SESSION} FROM (VALUES ROWS) AS v CROSS JOIN sessions s WHERE s.tag = v.column1");
    let mut stored: HashMap<i64, Vec<SessionRow>> = HashMap::new();
    for row in link.all_for_rows::<SessionRow, 1>(&select, wanted).await? {
        stored.entry(tag(row.session.caller.project(), &row.session.id)).or_default().push(row);
    }
    let paired = parts.into_iter().zip(tags).zip(first_unused..).map(|((events, tag), number)| {
        let found = stored.get_mut(&tag).and_then(|rows| rows.extract_if(.., |row| row.session.owns(events[0])).next());
        (found.unwrap_or_else(|| SessionRow { number, session: Session::of(events[0]) }), events)
    });
    Ok(paired.collect())
}

/// An event later than its session's last is new, as nearly all are, so only the others are looked up.
async fn already_recorded(link: &mut Link, parts: &[(SessionRow, Vec<&Event>)]) -> Result<HashSet<EventId>> {
    let mut doubtful = Vec::new();
    for (row, events) in parts.iter().filter(|(row, _)| row.session.counts.events > 0) {
        for event in events.iter().take_while(|event| clock::micros(event.at) <= row.session.last_at) {
            doubtful.push(values![row.number, clock::micros(event.at), event.id]);
        }
    }
    let select = "SELECT e.id FROM (VALUES ROWS) AS v CROSS JOIN events e
        WHERE e.session = v.column1 AND e.at = v.column2 AND e.id = v.column3";
    Ok(link.all_for_rows(select, doubtful).await?.into_iter().map(|(id,)| id).collect())
}
