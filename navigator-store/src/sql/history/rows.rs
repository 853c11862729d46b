//! The stored form of sessions and events, and the clauses that choose them.

use std::borrow::Cow;

use navigator_core::ports::HistoryFilter;
use navigator_core::{
    Caller, Digest, Event, EventId, EventKind, InstanceId, Outcome, ProjectId, Result, ServerName, SuggestedTools,
    UserId,
};
use serde::{Deserialize, Serialize};

use crate::analytics::{Counts, Session, period};
use crate::clock;
use crate::sql::database::{
    Columns, FromColumn, FromRow, Json, Link, Statement, Value, damaged, key, owner_key, sql, values,
};

pub(super) const SESSION: &str = "SELECT s.number, s.exploration, s.first_at, s.last_at, s.events, s.calls, s.errors,
    s.names, s.course, s.failed_requests";

pub(super) const EVENT: &str = "SELECT e.session, e.at, e.id, e.followed, e.body";

/// A session and the number that its events know it by.
pub(super) struct SessionRow {
    pub(super) number: i64,
    pub(super) session: Session,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Names {
    id: String,
    project: ProjectId,
    navigator: InstanceId,
    pub(super) user: Option<UserId>,
    conversation: Option<String>,
}

/// Finds a session by its id. Sessions that share a tag are told apart by their names.
pub(super) fn tag(project: &ProjectId, session: &str) -> i64 {
    let [a, b, c, d, e, f, g, h, ..] = *Digest::of([project.as_str(), session]).as_bytes();
    i64::from_le_bytes([a, b, c, d, e, f, g, h])
}

impl FromRow for SessionRow {
    fn from_row(row: &dyn Columns) -> Result<Self> {
        let (number, exploration, first_at, last_at, events, calls, errors, Json::<Names>(names), Json(course)) =
            <(_, i64, _, _, _, _, _, _, _)>::from_row(row)?;
        let mut caller = Caller::new(names.project, names.navigator);
        if let Some(user) = names.user {
            caller = caller.with_user(user);
        }
        if let Some(conversation) = names.conversation {
            caller = caller.with_conversation(conversation);
        }
        let failed_requests = i64::read(row, 9)?;
        let (counts, exploration) = (Counts { events, calls, errors, failed_requests, micros: 0 }, exploration != 0);
        Ok(Self { number, session: Session { id: names.id, caller, exploration, first_at, last_at, counts, course } })
    }
}

impl SessionRow {
    fn values(&self) -> [Value; 14] {
        let Session { id, caller, exploration, first_at, last_at, counts, course } = &self.session;
        let names = Names {
            id: id.clone(),
            project: caller.project().clone(),
            navigator: caller.instance().clone(),
            user: caller.user().cloned(),
            conversation: caller.conversation().map(str::to_owned),
        };
        values![
            self.number,
            tag(caller.project(), id),
            key(caller.project().as_str()),
            key(caller.instance().as_str()),
            owner_key(caller.user()),
            *exploration,
            *first_at,
            *last_at,
            counts.events,
            counts.calls,
            counts.errors,
            counts.failed_requests,
            Json(names),
            Json(course),
        ]
    }

    pub(super) async fn insert(link: &mut Link, rows: &[Self]) -> Result<()> {
        let insert = "INSERT INTO sessions
            (number, tag, project, navigator, owner, exploration, first_at, last_at, events, calls, errors,
            failed_requests, names, course) VALUES ROWS";
        link.execute_rows(insert, rows.iter().map(Self::values).collect()).await
    }

    /// Leaves each start as it is, since SQLite would rewrite two indexes for it.
    pub(super) async fn update(link: &mut Link, rows: &[Self]) -> Result<()> {
        let update =
            "UPDATE sessions SET last_at = v.column2, events = v.column3, calls = v.column4, errors = v.column5,
            failed_requests = v.column6, course = v.column7 FROM (VALUES ROWS) AS v WHERE number = v.column1";
        let row = |Self { number, session: Session { last_at, counts, course, .. } }: &Self| {
            values![*number, *last_at, counts.events, counts.calls, counts.errors, counts.failed_requests, Json(course)]
        };
        link.execute_rows(update, rows.iter().map(row).collect()).await
    }

    /// Takes each session's number and start.
    pub(super) async fn update_starts(link: &mut Link, starts: Vec<[Value; 2]>) -> Result<()> {
        let update = "UPDATE sessions SET first_at = v.column2 FROM (VALUES ROWS) AS v WHERE number = v.column1";
        link.execute_rows(update, starts).await
    }
}

/// What an event does not share with its session. Times are in microseconds.
#[derive(Serialize, Deserialize)]
struct Body<'a> {
    kind: EventKind,
    time: i64,
    #[serde(default, skip_serializing_if = "is_zero")]
    upstream: i64,
    /// Absent when it worked.
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    batch: Option<u128>,
    #[serde(skip_serializing_if = "Option::is_none")]
    server: Option<ServerName>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    intent: Option<Cow<'a, str>>,
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    suggestions: Cow<'a, [SuggestedTools]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    parameters: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    traceparent: Option<Cow<'a, str>>,
}

fn is_zero(time: &i64) -> bool {
    *time == 0
}

impl From<EventId> for Value {
    fn from(id: EventId) -> Self {
        u128::from(id).to_be_bytes().to_vec().into()
    }
}

impl FromColumn for EventId {
    fn nullable(row: &dyn Columns, index: usize) -> Result<Option<Self>> {
        let id = |bytes: Vec<u8>| Ok(u128::from_be_bytes(bytes.try_into().map_err(|_| damaged("event"))?).into());
        row.blob(index)?.map(id).transpose()
    }
}

/// The columns `session`, `at`, `id`, `server`, `followed`, `failed` and `body`.
pub(super) fn event_values(session: i64, event: &Event, followed: i64) -> [Value; 7] {
    let body = Body {
        kind: event.kind,
        time: clock::length(event.duration),
        upstream: clock::length(event.upstream_duration),
        outcome: (event.outcome != Outcome::Ok).then(|| event.outcome.as_str().into()),
        batch: event.batch.map(u128::from),
        server: event.server.clone(),
        tool: event.tool.as_ref().map(Cow::from),
        intent: event.intent.as_ref().map(Cow::from),
        suggestions: Cow::from(&event.suggestions),
        error: event.error.as_ref().map(Cow::from),
        parameters: event.parameters.as_ref().map(Cow::from),
        result: event.result.as_ref().map(Cow::from),
        traceparent: event.traceparent.as_ref().map(Cow::from),
    };
    let server = event.server.as_ref().map(|server| key(server.folded()));
    values![session, clock::micros(event.at), event.id, server, followed, event.is_failure(), Json(body)]
}

pub(super) struct EventRow {
    pub(super) session: i64,
    pub(super) at: i64,
    pub(super) id: EventId,
    /// How many of its intents led to a call.
    pub(super) followed: i64,
    body: Body<'static>,
}

impl FromRow for EventRow {
    fn from_row(row: &dyn Columns) -> Result<Self> {
        let (session, at, id, followed, Json(body)) = FromRow::from_row(row)?;
        Ok(Self { session, at, id, followed, body })
    }
}

impl EventRow {
    /// The event, but for its session's id, which no reader of rows needs.
    pub(super) fn into_event(self, caller: &Caller) -> Result<Event> {
        let body = self.body;
        let mut event = Event::new(body.kind, caller.clone(), clock::time(self.at));
        event.id = self.id;
        event.duration = clock::span(body.time);
        event.upstream_duration = clock::span(body.upstream);
        event.outcome = body.outcome.map_or(Ok(Outcome::Ok), |name| name.parse()).map_err(|_| damaged("event"))?;
        event.batch = body.batch.map(EventId::from);
        event.server = body.server;
        event.tool = body.tool.map(Cow::into_owned);
        event.intent = body.intent.map(Cow::into_owned);
        event.suggestions = body.suggestions.into_owned();
        event.error = body.error.map(Cow::into_owned);
        event.parameters = body.parameters.map(Cow::into_owned);
        event.result = body.result.map(Cow::into_owned);
        event.traceparent = body.traceparent.map(Cow::into_owned);
        Ok(event)
    }
}

pub(super) fn navigator_key(filter: &HistoryFilter) -> Option<Cow<'_, str>> {
    filter.navigator.as_ref().map(|navigator| key(navigator.as_str()))
}

pub(super) fn server_key(filter: &HistoryFilter) -> Option<Cow<'_, str>> {
    filter.server.as_ref().map(|server| key(server.folded()))
}

/// Chooses the rows `s` of the filter's project, navigator and user.
pub(super) fn of_callers(filter: &HistoryFilter) -> Statement {
    sql("WHERE s.project = ?", values![key(filter.project.as_str())])
        .and("s.navigator", navigator_key(filter))
        .and("s.owner", filter.user.as_ref().map(|user| owner_key(Some(user))))
}

/// Keeps the sessions `s` that have an event in the filter's period and for its server.
pub(super) fn and_active(filter: &HistoryFilter) -> Statement {
    and_event(filter, "")
}

/// Keeps those where one such event is a failure. The index of failures is used only with its condition spelled out.
pub(super) fn and_failed(filter: &HistoryFilter) -> Statement {
    sql("AND s.errors + s.failed_requests > 0", []).with(and_event(filter, "AND e.failed = 1"))
}

fn and_event(filter: &HistoryFilter, condition: &str) -> Statement {
    let period = period(filter);
    let exists = "AND EXISTS (SELECT 1 FROM events e WHERE e.session = s.number AND e.at >= ? AND e.at < ?";
    sql(exists, values![period.start, period.end]).and("e.server", server_key(filter)).then(condition, []).then(")", [])
}
