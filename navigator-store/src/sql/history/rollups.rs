//! Gathers what a batch changes in the rollups, and writes each changed row once.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use navigator_core::{Caller, Event, EventKind, Result};

use super::rankings::{self, Facet, Ranked};
use crate::analytics::{Counts, SPANS, Session, Tally, floor};
use crate::clock;
use crate::sql::database::{Columns, FromColumn, Link, Value, damaged, key, optional_key, values};

/// One subject in one span of time.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Cell<'a, S> {
    pub(super) project: &'a str,
    span: i64,
    pub(super) start: i64,
    pub(super) navigator: &'a str,
    pub(super) subject: S,
}

impl<'a, S> Cell<'a, S> {
    fn new(caller: &'a Caller, at: i64, subject: S) -> Self {
        let (project, navigator) = (caller.project().as_str(), caller.instance().as_str());
        Self { project, span: SPANS[0], start: floor(at, SPANS[0]), navigator, subject }
    }
}

/// A server's name in lower case. Suggestions, and sessions as a whole, are tallied under none.
type Tallied<'a> = Option<Cow<'a, str>>;

/// When a session began, and when it first called each server.
#[derive(Default)]
pub(super) struct Beginnings(BTreeSet<(Option<String>, i64)>);

impl Beginnings {
    pub(super) fn of(session: &Session) -> Self {
        if session.exploration || session.counts.events == 0 {
            return Self::default();
        }
        let visits = session.course.visits.iter().map(|(server, (first, _))| (Some(server.clone()), *first));
        Self(visits.chain([(None, session.first_at)]).collect())
    }
}

/// Changes by the shortest span.
#[derive(Default)]
pub(super) struct Rollups<'a> {
    tallies: HashMap<Cell<'a, Tallied<'a>>, Tally>,
    rankings: HashMap<Cell<'a, Ranked<'a>>, Counts>,
}

impl<'a> Rollups<'a> {
    /// Counts an event, or with a sign of -1 takes it out.
    pub(super) fn add(&mut self, event: &'a Event, followed: i64, sign: i64) {
        let (caller, at, server) = (&event.caller, clock::micros(event.at), event.server.as_ref());
        match event.kind {
            EventKind::Exploration => return,
            EventKind::ToolCall | EventKind::SuggestTools => {
                self.tally(caller, at, server.map(|server| server.folded().into())).add(event, followed, sign);
            }
            _ => {}
        }
        let mut rank =
            |subject| *self.rankings.entry(Cell::new(caller, at, subject)).or_default() += Counts::of(event, sign);
        if let (EventKind::ToolCall, Some(_), Some(tool)) = (event.kind, server, &event.tool) {
            rank((Facet::Tool, server, tool));
        }
        if let Some(user) = caller.user() {
            rank((Facet::User, None, user.as_str()));
            if server.is_some() {
                rank((Facet::UserOfServer, server, user.as_str()));
            }
        }
    }

    pub(super) fn tally(&mut self, caller: &'a Caller, at: i64, server: Tallied<'a>) -> &mut Tally {
        self.tallies.entry(Cell::new(caller, at, server)).or_default()
    }

    /// A session is counted where it begins. That moves when an earlier event arrives late, or the first is purged.
    pub(super) fn move_session(&mut self, caller: &'a Caller, old: &Beginnings, new: &Beginnings) {
        for (moved, sign) in [(old.0.difference(&new.0), -1), (new.0.difference(&old.0), 1)] {
            for (server, at) in moved {
                self.tally(caller, *at, server.clone().map(Cow::Owned)).sessions += sign;
            }
        }
    }

    pub(super) async fn write(self, link: &mut Link) -> Result<()> {
        write_tallies(link, widen(self.tallies)).await?;
        rankings::write(link, self.rankings.into_iter().collect()).await
    }
}

/// Adds each change to the longer spans that hold it. The result is sorted, which keeps writes close together.
fn widen<'a>(changes: HashMap<Cell<'a, Tallied<'a>>, Tally>) -> Vec<(Cell<'a, Tallied<'a>>, Tally)> {
    let mut all = Vec::new();
    let mut shorter = changes;
    for &span in &SPANS[1..] {
        let mut longer = HashMap::<_, Tally>::new();
        for (cell, change) in &shorter {
            longer.entry(Cell { span, start: floor(cell.start, span), ..cell.clone() }).or_default().merge(change);
        }
        all.extend(std::mem::replace(&mut shorter, longer));
    }
    all.extend(shorter);
    all.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
    all
}

impl FromColumn for Tally {
    fn nullable(row: &dyn Columns, index: usize) -> Result<Option<Self>> {
        row.blob(index)?.map(|bytes| postcard::from_bytes(&bytes).map_err(|_| damaged("rollup"))).transpose()
    }
}

fn tally_key(cell: &Cell<'_, Tallied<'_>>) -> [Value; 5] {
    values![key(cell.project), cell.span, cell.start, key(cell.navigator), optional_key(cell.subject.as_deref())]
}

async fn write_tallies(link: &mut Link, changes: Vec<(Cell<'_, Tallied<'_>>, Tally)>) -> Result<()> {
    const KEY: &str = "project, span, start, navigator, server";
    let select = "SELECT v.column6, t.tally FROM (VALUES ROWS) AS v CROSS JOIN tallies t WHERE t.project = v.column1
        AND t.span = v.column2 AND t.start = v.column3 AND t.navigator = v.column4 AND t.server = v.column5";
    let key_and = |cell: &Cell<'_, Tallied<'_>>, last: Value| {
        let [project, span, start, navigator, server] = tally_key(cell);
        [project, span, start, navigator, server, last]
    };
    let wanted = (0_i64..).zip(&changes).map(|(place, (cell, _))| key_and(cell, place.into())).collect();
    let stored: BTreeMap<i64, Tally> = link.all_for_rows(select, wanted).await?.into_iter().collect();
    let (mut rows, mut emptied) = (Vec::new(), Vec::new());
    for (place, (cell, mut tally)) in (0..).zip(changes) {
        if let Some(stored) = stored.get(&place) {
            tally.merge(stored);
        }
        if tally == Tally::default() {
            emptied.push(tally_key(&cell));
        } else {
            rows.push(key_and(&cell, postcard::to_allocvec(&tally).ok().into()));
        }
    }
    let upsert = format!(
        "INSERT INTO tallies ({KEY}, tally) VALUES ROWS ON CONFLICT ({KEY}) DO UPDATE SET tally = excluded.tally"
    );
    link.execute_rows(&upsert, rows).await?;
    link.delete_rows("tallies", KEY, emptied).await
}
