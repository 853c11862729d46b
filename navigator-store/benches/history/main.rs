//! What recording costs in SQLite, and how reading grows with the history: `cargo bench -p navigator-store`.

mod traffic;

use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use cpu_time::ProcessTime;
use navigator_core::ports::{
    CredentialStore as _, EventSink as _, History as _, HistoryFilter, PageRequest, SessionQuery,
};
use navigator_core::{Account, BoxError, Credential, Event, EventKind, Result, Secret};
use navigator_store::{Keyring, SqlStore};
use traffic::{PROJECT, Traffic};

const DAY: Duration = Duration::from_secs(86_400);
const BATCH: usize = 2000;

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let folder = tempfile::tempdir()?;
    let now = SystemTime::now();
    println!("Recording in batches of {BATCH}, CPU time per event");
    let (burst, busy) = (Traffic::new().burst(400_000, now), Traffic::new().sessions(400_000, now, DAY / 24));
    filled(&folder.path().join("32 busy sessions"), burst).await?.close().await;
    filled(&folder.path().join("a busy hour"), busy).await?.close().await;
    let month = |events| Traffic::new().sessions(events, now - DAY * 30, DAY * 30);
    let small = filled(&folder.path().join("a month of 100,000"), month(100_000)).await?;
    let large = filled(&folder.path().join("a month of 1,000,000"), month(1_000_000)).await?;

    println!("\nReading, least time of 9 {:>14}{:>12}{:>8}", "100,000", "1,000,000", "ratio");
    let stores = [&small, &large];
    let last = |days| {
        let mut filter = HistoryFilter::new(PROJECT);
        filter.from = Some(now - DAY * days);
        filter
    };
    let (mut of_server, mut of_user) = (last(30), last(30));
    (of_server.server, of_user.user) = (Some("Server3".into()), Some("user40@example.com".into()));
    let overviews =
        [("all time", HistoryFilter::new(PROJECT)), ("30 days", last(30)), ("7 days", last(7)), ("a day", last(1))];
    for (name, filter) in overviews.into_iter().chain([("a server", of_server), ("a user", of_user)]) {
        compare(&format!("overview of {name}"), stores, async |store| store.overview(&filter).await).await?;
    }
    let (sessions, page) = (SessionQuery::new(last(30)), PageRequest::default());
    compare("a page of sessions", stores, async |store| store.sessions(&sessions, &page).await).await?;
    compare("a page of users", stores, async |store| store.users(&PROJECT.into(), &page).await).await?;
    compare("unmatched intents", stores, async |store| store.unmatched_intents(&last(30), 20).await).await?;

    println!("\nA credential's lookup and write, median");
    credential_times("idle", &large).await?;
    let (filter, reading) = (last(30), large.clone());
    let reader = tokio::spawn(async move { while reading.overview(&filter).await.is_ok() {} });
    credential_times("during overviews", &large).await?;
    reader.abort();

    let start = ProcessTime::now();
    small.purge_events(now + DAY).await?;
    println!("\nPurging, CPU time per event: {:.1?}", start.elapsed() / 100_000);
    small.close().await;

    let start = Instant::now();
    for user in 1..=20 {
        large.erase_events(&PROJECT.into(), &format!("user{user}@example.com").into()).await?;
    }
    println!("Erasing one of the 20 busiest users but the first: {:.1?}", start.elapsed() / 20);
    large.close().await;
    let bytes = std::fs::read(folder.path().join("a month of 1,000,000"))?;
    let text = String::from_utf8_lossy(&bytes);
    let left: usize = (1..=20).map(|user| text.matches(&format!("user{user}@")).count()).sum();
    println!("Copies of their ids left in the file: {left}");
    Ok(())
}

async fn filled(path: &Path, events: Vec<Event>) -> Result<SqlStore, BoxError> {
    let store = SqlStore::sqlite(path, Keyring::new([Secret::generate()])?).await?;
    let start = ProcessTime::now();
    for batch in events.chunks(BATCH) {
        store.record(batch).await?;
    }
    let (each, bytes) = (start.elapsed() / events.len() as u32, path.metadata()?.len() / events.len() as u64);
    println!("  {:<24}{each:>8.1?}  {bytes} bytes", path.file_name().unwrap_or_default().to_string_lossy());
    let calls = events.iter().filter(|event| event.kind == EventKind::ToolCall).count() as u64;
    assert_eq!(store.overview(&HistoryFilter::new(PROJECT)).await?.totals.tool_calls, calls);
    Ok(store)
}

/// Times a read on both stores in turn, so that other load on the machine falls on both.
async fn compare<T>(name: &str, stores: [&SqlStore; 2], read: impl AsyncFn(&SqlStore) -> Result<T>) -> Result<()> {
    let mut least = [Duration::MAX; 2];
    for _ in 0..9 {
        for (store, least) in stores.into_iter().zip(&mut least) {
            let start = Instant::now();
            read(store).await?;
            *least = start.elapsed().min(*least);
        }
    }
    let [small, large] = least;
    println!("  {name:<26}{small:>11.1?}{large:>12.1?}{:>8.1}", large.div_duration_f64(small));
    Ok(())
}

async fn credential_times(name: &str, store: &SqlStore) -> Result<()> {
    let (account, credential) = (Account::user(PROJECT, "crm", "ada"), Credential::new("https://crm.example.com"));
    let (mut lookups, mut writes) = (Vec::new(), Vec::new());
    for _ in 0..501 {
        let start = Instant::now();
        store.put_credential(&account, &credential).await?;
        writes.push(start.elapsed());
        let start = Instant::now();
        store.credential(&account).await?;
        lookups.push(start.elapsed());
    }
    lookups.sort();
    writes.sort();
    println!("  {name:<26}{:>11.1?}{:>12.1?}", lookups[250], writes[250]);
    Ok(())
}
