//! Adapters that fail, hang or panic.

use std::sync::Arc;
use std::time::Duration;

use navigator_core::ports::{
    CredentialStore, EventSink, IndexStatus, Lesson, Ranking, Search, StoredCredential, ToolIndex, async_trait,
};
use navigator_core::{
    Account, Auth, AuthField, Credential, Error, Event, JsonObject, LocalTool, Navigator, ProjectId, Result,
    ToolErrorKind, ToolSet, UserId,
};
use navigator_rank::HybridIndex;
use navigator_store::MemoryStore;
use parking_lot::Mutex;
use serde_json::json;

use super::{Recorded, builder, call, engine, failure, invoke, local, project, suggested, tracker, user};

#[derive(Clone, Copy, Debug)]
enum Fault {
    Error,
    Hang,
    Panic,
}

const FAULTS: [Fault; 3] = [Fault::Error, Fault::Hang, Fault::Panic];

/// A real adapter behind a switch.
struct Faulty<T>(T, Mutex<Option<Fault>>);

impl<T> Faulty<T> {
    fn new(adapter: T) -> Arc<Self> {
        Arc::new(Self(adapter, Mutex::default()))
    }

    fn set(&self, fault: Option<Fault>) {
        *self.1.lock() = fault;
    }

    async fn reach(&self) -> Result<&T> {
        let fault = *self.1.lock();
        match fault {
            None => Ok(&self.0),
            Some(Fault::Error) => Err(Error::unavailable("it is down")),
            Some(Fault::Hang) => std::future::pending().await,
            Some(Fault::Panic) => panic!("an adapter's bug"),
        }
    }
}

#[async_trait]
impl CredentialStore for Faulty<MemoryStore> {
    async fn credential(&self, account: &Account) -> Result<Option<StoredCredential>> {
        self.reach().await?.credential(account).await
    }

    async fn unchanged_credentials(&self, known: &[(Account, u64)]) -> Result<Vec<bool>> {
        self.reach().await?.unchanged_credentials(known).await
    }

    async fn put_credential(&self, account: &Account, credential: &Credential) -> Result<()> {
        self.reach().await?.put_credential(account, credential).await
    }

    async fn swap_credential(&self, account: &Account, expected: u64, credential: &Credential) -> Result<bool> {
        self.reach().await?.swap_credential(account, expected, credential).await
    }

    async fn delete_credential(&self, account: &Account) -> Result<bool> {
        self.reach().await?.delete_credential(account).await
    }

    async fn accounts(&self, project: &ProjectId) -> Result<Vec<Account>> {
        self.reach().await?.accounts(project).await
    }
}

#[async_trait]
impl EventSink for Faulty<Recorded> {
    async fn record(&self, events: &[Event]) -> Result<()> {
        self.reach().await?.record(events).await
    }
}

#[async_trait]
impl ToolIndex for Faulty<HybridIndex> {
    async fn add(&self, project: &ProjectId, tools: &Arc<ToolSet>) -> Result<()> {
        self.reach().await?.add(project, tools).await
    }

    async fn remove(&self, project: &ProjectId, tools: &Arc<ToolSet>) -> Result<()> {
        self.reach().await?.remove(project, tools).await
    }

    async fn search(&self, search: Search) -> Result<Ranking> {
        self.reach().await?.search(search).await
    }

    fn learn(&self, _: Lesson) {
        assert!(self.1.lock().is_none(), "an adapter's bug");
    }

    async fn forget(&self, project: &ProjectId, user: Option<&UserId>) -> Result<()> {
        self.reach().await?.forget(project, user).await
    }

    fn status(&self) -> IndexStatus {
        self.0.status()
    }
}

async fn works(navigator: &Navigator, name: &str, target: &str) -> bool {
    invoke(navigator, &user(name), target, json!({})).await.ok
}

#[tokio::test(start_paused = true)]
async fn a_broken_credential_store_stops_only_those_it_has_not_seen_lately() {
    for fault in FAULTS {
        let store = Faulty::new(MemoryStore::new());
        let mut private = tracker().auth(Auth::user().field(AuthField::bearer()));
        private.name = "private".into();
        let navigator =
            builder().credential_store(store.clone()).project(project([private, tracker()])).build().await.unwrap();
        for name in ["ada", "bob"] {
            navigator
                .set_credential_fields(
                    &Account::user("p", "private", name),
                    [("Authorization".into(), "x".into())].into(),
                )
                .await
                .unwrap();
        }
        assert!(works(&navigator, "ada", "private/list_issues").await);

        store.set(Some(fault));
        tokio::time::sleep(Duration::from_secs(10)).await;
        assert!(
            works(&navigator, "ada", "private/list_issues").await
                && works(&navigator, "bob", "tracker/list_issues").await
        );
        let error = failure(&navigator, &user("bob"), "private/list_issues", json!({})).await;
        assert_eq!((error.kind, error.retryable), (ToolErrorKind::Unavailable, true), "{fault:?}");
        tokio::time::sleep(Duration::from_secs(300)).await;
        assert!(!works(&navigator, "ada", "private/list_issues").await);
        store.set(None);
        assert!(works(&navigator, "bob", "private/list_issues").await);
    }
}

#[tokio::test(start_paused = true)]
async fn a_broken_index_stops_search_but_no_call_and_catches_up() {
    for fault in FAULTS {
        let index = Faulty::new(HybridIndex::builder().build());
        index.set(Some(fault));
        let navigator = builder().index(index.clone()).project(project([tracker()])).build().await.unwrap();
        let taught = call("tracker/list_issues", json!({})).intent("list issues");
        assert!(navigator.invoke_tools(&user("ada"), [taught]).await.unwrap().results[0].ok, "{fault:?}");
        let answer = navigator.suggest_tools(&user("ada"), ["list issues"], 1).await.unwrap().results.remove(0);
        assert_eq!(answer.error.unwrap().kind, ToolErrorKind::Unavailable);

        index.set(None);
        tokio::time::sleep(Duration::from_secs(60)).await;
        assert_eq!(suggested(&navigator, &user("ada"), "list open issues").await[0], "Tracker/list_issues");
    }
}

#[tokio::test(start_paused = true)]
async fn a_broken_sink_holds_up_neither_calls_nor_other_sinks() {
    for fault in FAULTS {
        let (broken, healthy) = (Faulty::new(Recorded::default()), Arc::new(Recorded::default()));
        broken.set(Some(fault));
        let navigator = builder()
            .event_sink(broken.clone())
            .event_sink(healthy.clone())
            .project(project([tracker()]))
            .build()
            .await
            .unwrap();
        assert!(works(&navigator, "ada", "tracker/list_issues").await);
        assert!(!navigator.flush().await);
        assert_eq!((healthy.0.lock().len(), navigator.status().events_buffered), (2, 2));

        broken.set(None);
        tokio::time::sleep(Duration::from_secs(60)).await;
        assert_eq!(*broken.0.0.lock(), *healthy.0.lock(), "{fault:?}");
    }
}

#[tokio::test]
async fn a_panicking_tool_fails_alone() {
    let bomb = LocalTool::new("explode", "", async |input: JsonObject, _| Ok(input["absent"].to_string()));
    let navigator = engine([local("bomb", [bomb]), tracker()]).await;
    let reports = navigator
        .invoke_tools(&user("ada"), [call("bomb/explode", json!({})), call("tracker/list_issues", json!({}))])
        .await
        .unwrap()
        .results;
    assert!(reports[0].error.as_ref().unwrap().message.contains("outcome is unknown") && reports[1].ok);
}

/// An engine whose `s/ping` needs each user's credential, and the store that holds them.
async fn personal_ping() -> (Arc<Faulty<MemoryStore>>, Navigator) {
    let store = Faulty::new(MemoryStore::new());
    let tool = LocalTool::new("ping", "Ping", async |_: JsonObject, _| Ok("pong"));
    let server = local("s", [tool]).auth(Auth::user().field(AuthField::bearer()));
    let navigator = builder().credential_store(store.clone()).project(project([server])).build().await.unwrap();
    (store, navigator)
}

#[tokio::test(start_paused = true)]
async fn thousands_of_credentials_outlast_an_outage_of_their_store() {
    let (store, navigator) = personal_ping().await;
    let names: Vec<_> = (0..2000).map(|number| format!("user-{number}")).collect();
    for name in &names {
        super::credentials::connect(&navigator, name).await;
        assert!(navigator.connection(&Account::user("p", "s", &**name)).await.unwrap().connected);
    }
    store.set(Some(Fault::Error));
    tokio::time::advance(Duration::from_secs(200)).await;
    for name in names.iter().step_by(100) {
        assert!(invoke(&navigator, &user(name), "s/ping", json!({})).await.ok, "{name}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_crowd_needs_few_reads_and_a_revocation_elsewhere_still_holds_in_two_seconds() {
    let (store, navigator) = personal_ping().await;
    let names: Vec<_> = (0..100).map(|number| format!("user-{number}")).collect();
    for name in &names {
        super::credentials::connect(&navigator, name).await;
        assert!(works(&navigator, name, "s/ping").await);
    }
    let revoke_elsewhere = async |name| assert!(store.delete_credential(&Account::user("p", "s", name)).await.unwrap());
    revoke_elsewhere("user-98").await;
    tokio::time::sleep(Duration::from_secs(2)).await;
    for name in &names[..16] {
        assert!(works(&navigator, name, "s/ping").await);
    }
    let asked = tokio::time::Instant::now();
    tokio::time::sleep(Duration::from_millis(10)).await;
    assert!(!works(&navigator, "user-98", "s/ping").await);
    revoke_elsewhere("user-99").await;

    store.set(Some(Fault::Hang));
    for name in &names[16..98] {
        assert!(works(&navigator, name, "s/ping").await);
    }
    assert!(asked.elapsed() < Duration::from_secs(1), "on the paused clock, no call waited for the store");
    store.set(None);
    tokio::time::sleep_until(asked + Duration::from_secs(2)).await;
    assert!(!works(&navigator, "user-99", "s/ping").await);
}
