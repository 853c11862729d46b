//! Made-up data for every table. The checked-in databases hold it, so it may be added to but never changed.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use navigator_core::ports::{
    ApiKey, CardRecord, Embedding, Example, ExampleQuery, HistoryFilter, Lesson, LessonBounds, PageRequest,
    SessionQuery, StateEntry, Storage, ToolLessons, TraceEvent,
};
use navigator_core::{
    Account, Caller, Credential, Digest, Event, EventKind, OAuthGrant, Outcome, Owner, SuggestedTools, ToolErrorKind,
    UserId,
};
use serde_json::json;

const ADA: &str = "ada@example.com";

fn at(seconds: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(1_790_000_000 + seconds)
}

fn credentials() -> [(Account, Credential); 2] {
    let mut grant = OAuthGrant::new("made-up access token");
    (grant.refresh_token, grant.issuer) = (Some("made-up refresh token".into()), Some("made-up issuer".into()));
    (grant.issued_at, grant.expires_at, grant.scopes) = (at(0), Some(at(3600)), vec!["read".into()]);
    let mut own = Credential::new("https://wiki.example.com").with_oauth(grant);
    let mut shared = Credential::new("https://crm.example.com").with_field("Authorization", "made-up token");
    (own.id, shared.id) = ("own".into(), "shared".into());
    // A name this long has a hash in its key.
    let server = "crm ".repeat(60);
    [(Account::new("acme", server, Owner::Project), shared), (Account::user("acme", "Wiki", ADA), own)]
}

fn key() -> (Digest, ApiKey) {
    let mut key = ApiKey::new("acme", "support");
    (key.id, key.label, key.user) = ("0123456789ab".into(), Some("laptop".into()), Some(ADA.into()));
    (key.created_at, key.expires_at) = (at(0), Some(at(86_400)));
    (Digest::of(["made-up API key"]), key)
}

fn card() -> (Account, CardRecord) {
    let mut record = CardRecord::new(Some(json!({"title": "Team wiki"})), at(604_800));
    (record.failures, record.last_error) = (1, Some("a NUL \0 in a message".into()));
    (Account::user("acme", "Wiki", ADA), record)
}

fn vector() -> (Digest, Vec<f32>) {
    (Digest::of(["Search the wiki"]), vec![0.6, -0.8])
}

fn example() -> Example {
    let call = ExampleQuery::new("acme", "Wiki", "search", Some(ADA.into()));
    Example::new(call, json!({"query": "holidays", "after": u64::MAX}), "2 pages", at(10))
}

fn lesson() -> Lesson {
    let mut lesson = Lesson::new("acme", "Wiki", "search", Some(ADA.into()), "find a page");
    (lesson.at, lesson.embedding) = (at(10), Some(Embedding::new("made-up model", [0.8, 0.6])));
    lesson
}

fn event(kind: EventKind, session: &str, seconds: u64) -> Event {
    let caller = Caller::new("acme", "support");
    let caller = if session == "anonymous" { caller } else { caller.with_user(ADA).with_conversation("chat 1") };
    let mut event = Event::new(kind, caller, at(seconds));
    (event.id, event.session) = (u128::from(seconds + 1).into(), session.into());
    (event.duration, event.upstream_duration) = (Duration::from_millis(101), Duration::from_millis(100));
    if matches!(kind, EventKind::ToolCall | EventKind::Exploration) {
        (event.server, event.tool) = (Some("Wiki".into()), Some("search".into()));
    }
    event
}

/// Ada's session of four events, an anonymous call and an exploration.
pub(super) fn events() -> [Event; 6] {
    let mut asked = event(EventKind::SuggestTools, "ada's", 0);
    asked.suggestions = [("find a page", &["Wiki/search"][..]), ("add a page", &["Wiki/create"]), ("order lunch", &[])]
        .map(|(intent, tools)| SuggestedTools::new(intent, tools.iter().map(ToString::to_string).collect()))
        .into();
    let batch = event(EventKind::InvokeTools, "ada's", 9);
    let mut worked = event(EventKind::ToolCall, "ada's", 10);
    (worked.batch, worked.intent) = (Some(batch.id), Some("find a page".into()));
    (worked.parameters, worked.result) = (Some(r#"{"query":"holidays"}"#.into()), Some("2 pages".into()));
    worked.traceparent = Some("00-0123456789abcdef0123456789abcdef-0123456789abcdef-01".into());
    let mut failed = event(EventKind::ToolCall, "ada's", 7200);
    (failed.outcome, failed.error) = (Outcome::Error(ToolErrorKind::Timeout), Some("no answer".into()));
    [
        asked,
        batch,
        worked,
        failed,
        event(EventKind::ToolCall, "anonymous", 20),
        event(EventKind::Exploration, "run", 30),
    ]
}

pub(super) async fn write(store: &dyn Storage) {
    for (account, credential) in credentials() {
        store.put_credential(&account, &credential).await.unwrap();
    }
    store.add_key(key().0, &key().1).await.unwrap();
    let entry = StateEntry::new("client/wiki", "made-up registration", None).about(&"acme".into(), Some(&ADA.into()));
    store.put_state(&entry).await.unwrap();
    assert!(store.lease_card(&card().0, "writer", Duration::from_secs(600)).await.unwrap());
    assert!(store.save_card(&card().0, "writer", &card().1).await.unwrap());
    store.put_vectors("made-up model", &[vector()]).await.unwrap();
    store.add_examples(&[example()]).await.unwrap();
    store.add_lessons(&[lesson()], LessonBounds::new(10, 10)).await.unwrap();
    store.record(&events()).await.unwrap();
}

/// Reads all of the sample, then builds on it and erases from it.
pub(super) async fn check(store: &dyn Storage) {
    let (project, ada) = (&"acme".into(), &UserId::new(ADA));
    for (account, credential) in credentials() {
        let stored = store.credential(&account).await.unwrap().unwrap();
        assert_eq!(stored.credential, credential);
        assert!(store.swap_credential(&account, stored.version, &credential).await.unwrap());
    }
    assert_eq!(store.accounts(project).await.unwrap(), credentials().map(|(account, _)| account));
    assert_eq!(store.find_key(key().0).await.unwrap(), Some(key().1));
    assert_eq!(store.keys(project).await.unwrap(), [key().1]);
    assert_eq!(store.state("client/wiki").await.unwrap(), Some("made-up registration".into()));
    assert_eq!(store.cards(project, Some(ada)).await.unwrap(), [card()]);
    assert_eq!(store.vectors("made-up model", &[vector().0]).await.unwrap(), [Some(vector().1)]);
    store.add_examples(&[example()]).await.unwrap();
    assert_eq!(store.examples(&example().call).await.unwrap(), [example()]);

    let learned = store.changes(project, 0).await.unwrap();
    assert_eq!(learned.tools, [ToolLessons::new("Wiki", "search", vec![lesson()])]);
    store.delete_lessons(project, Some(ada)).await.unwrap();
    assert_eq!(
        store.changes(project, learned.revision).await.unwrap().tools,
        [ToolLessons::new("Wiki", "search", vec![])]
    );
    store.erase_state(project, ada).await.unwrap();
    assert_eq!(store.state("client/wiki").await.unwrap(), None);
    check_history(store).await;
}

async fn check_history(store: &dyn Storage) {
    let (all, page) = (HistoryFilter::new("acme"), PageRequest::default());
    let counts = async || {
        let totals = store.overview(&all).await.unwrap().totals;
        [totals.tool_calls, totals.errors, totals.sessions, totals.users, totals.suggestions.followed]
    };
    assert_eq!(counts().await, [3, 1, 2, 1, 1]);
    let overview = store.overview(&all).await.unwrap();
    assert!((overview.totals.latency.unwrap().p50_ms - 101.0).abs() < 4.0);
    assert_eq!((&*overview.top_tools[0].server, overview.top_users[0].user.as_str()), ("Wiki", ADA));
    assert_eq!(store.unmatched_intents(&all, 9).await.unwrap()[0].intent, "order lunch");
    assert_eq!(store.users(&all.project, &page).await.unwrap().users[0].last_active_at, at(7200).into());
    let sessions = store.sessions(&SessionQuery::new(all.clone()), &page).await.unwrap().sessions;
    assert_eq!(Vec::from_iter(sessions.iter().map(|session| &session.id)), ["anonymous", "ada's"]);
    for session in events().chunk_by(|a, b| a.session == b.session) {
        let trace = store.trace(&all.project, &session[0].session, &page).await.unwrap().unwrap();
        assert_eq!(trace.events, Vec::from_iter(session.iter().map(TraceEvent::from)));
    }

    let mut follows = event(EventKind::ToolCall, "ada's", 7300);
    follows.tool = Some("create".into());
    store.record(&[&events()[..], &[follows, event(EventKind::ToolCall, "new", 7400)]].concat()).await.unwrap();
    assert_eq!(counts().await, [5, 1, 3, 1, 2], "old sessions go on, and old events are known");
    store.erase_events(&all.project, &ADA.into()).await.unwrap();
    assert_eq!(counts().await, [1, 0, 1, 0, 0]);
}
