//! Writes the rollups that rank tools and users.
//!
//! There is a row for each active user, so a batch writes it once, as a recent change. Those join the rollups of every span
//! when a later span begins.

use std::collections::BTreeMap;

use navigator_core::{Result, ServerName};

use super::rollups::Cell;
use crate::analytics::{Counts, FOREVER, SPANS};
use crate::sql::database::{Link, key, sql, values};

/// The stored `span` of recent changes. Their `start` is that of the shortest span, and a reader adds them to any span.
pub(super) const RECENT: i64 = 0;

const KEY: &str = "project, span, facet, start, navigator, server, name";
const COUNTS: &str = "exact_server, exact_name, events, calls, errors, micros";
const ADD: &str = "DO UPDATE SET events = rankings.events + excluded.events, calls = rankings.calls + excluded.calls,
    errors = rankings.errors + excluded.errors, micros = rankings.micros + excluded.micros";

/// What a row of `rankings` counts. The numbers are stored.
///
/// Tools and users are counted apart: there would be about as many pairs of them as there are events.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Facet {
    Tool = 0,
    User = 1,
    UserOfServer = 2,
}

/// With every facet named, the database can jump to a start.
const ANY_FACET: &str = "facet IN (0, 1, 2)";

pub(super) type Ranked<'a> = (Facet, Option<&'a ServerName>, &'a str);

/// Stores changes by the shortest span.
pub(super) async fn write(link: &mut Link, mut changes: Vec<(Cell<'_, Ranked<'_>>, Counts)>) -> Result<()> {
    // This keeps writes close together.
    changes.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
    let (mut rows, mut ends) = (Vec::new(), BTreeMap::new());
    for (Cell { project, start, navigator, subject: (facet, server, name), .. }, counts) in changes {
        let (server_key, name_key) = (key(server.map_or("", ServerName::folded)), key(name));
        let exact_server = server.map(ServerName::as_str).filter(|exact| facet == Facet::Tool && *exact != server_key);
        let exact_name = Some(name).filter(|exact| *exact != name_key);
        let cell = values![key(project), RECENT, facet as i64, start, key(navigator), server_key, name_key];
        let Counts { events, calls, errors, micros, .. } = counts;
        rows.push(cell.into_iter().chain(values![exact_server, exact_name, events, calls, errors, micros]));
        // What is taken out can't wait, since an erased user's name must go.
        let end = ends.entry(project).or_insert(start);
        *end = if events < 0 { FOREVER } else { start.max(*end) };
    }
    let upsert = format!("INSERT INTO rankings ({KEY}, {COUNTS}) VALUES ROWS ON CONFLICT ({KEY}) {ADD}");
    link.execute_rows(&upsert, rows).await?;
    let due = format!(
        "SELECT v.column1, v.column2 FROM (VALUES ROWS) AS v WHERE EXISTS (SELECT 1 FROM rankings
        WHERE project = v.column1 AND span = {RECENT} AND {ANY_FACET} AND start < v.column2)"
    );
    let ends = ends.into_iter().map(|(project, end)| values![key(project), end]).collect();
    for (project, end) in link.all_for_rows::<(String, i64), 2>(&due, ends).await? {
        fold(link, &project, end).await?;
    }
    Ok(())
}

/// Moves a project's recent changes from before `end` into the rollups, and removes those that they leave empty.
async fn fold(link: &mut Link, project: &str, end: i64) -> Result<()> {
    let recent = format!("FROM rankings WHERE project = ? AND span = {RECENT} AND {ANY_FACET} AND start < ?");
    for span in SPANS {
        let cell = format!("project, CAST({span} AS BIGINT), facet, start - start % {span}, navigator, server, name");
        let add = format!(
            "INSERT INTO rankings ({KEY}, {COUNTS})
            SELECT {cell}, MAX(exact_server), MAX(exact_name), SUM(events), SUM(calls), SUM(errors), SUM(micros)
            {recent} GROUP BY {cell} ON CONFLICT ({KEY}) {ADD}"
        );
        let sweep = format!("DELETE FROM rankings WHERE events = 0 AND ({KEY}) IN (SELECT {cell} {recent})");
        for statement in [add, sweep] {
            link.execute(sql(statement, values![project, end])).await?;
        }
    }
    link.execute(sql(format!("DELETE {recent}"), values![project, end])).await.map(drop)
}
