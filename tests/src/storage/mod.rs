//! The stores, through their ports.

mod compatibility;
mod failures;
mod key_use;
mod pooler;
mod postgres;
mod sample;
mod sample_records;
mod sqlite;
mod upgrade;

use std::path::PathBuf;
use std::time::{Duration, UNIX_EPOCH};

use futures::future::try_join_all;
use navigator_core::ports::{
    CredentialStore as _, EventSink as _, History as _, HistoryFilter, StateEntry, StateStore as _,
};
use navigator_core::{Account, Caller, Credential, ErrorKind, Event, EventKind, Result, Secret, contract};
use navigator_store::{Keyring, MemoryStore, SqlStore};
use sqlx::{AssertSqlSafe, Connection as _, SqliteConnection};
use tempfile::TempDir;

use self::failures::a_migration_finds_the_failures_that_recording_would_mark;
use self::key_use::a_use_is_kept_beside_fields_of_a_later_version;
use self::upgrade::{a_migration_that_is_killed_half_way_loses_nothing, what_operators_stored_is_served};
use crate::support::postgres::{Database, output, psql};

const KEY: &str = "a made-up key for the tests, and for nothing else";
const NEW_KEY: &str = "another made-up key, to which the tests rotate";

fn keyring(keys: &[&str]) -> Keyring {
    Keyring::new(keys.iter().copied().map(Secret::from)).unwrap()
}

fn token(value: &str) -> Credential {
    Credential::new("https://crm.example.com").with_field("token", value)
}

fn account(user: &str) -> Account {
    Account::user("acme", "crm", user)
}

async fn stored_token(store: &SqlStore, user: &str) -> Result<Option<String>> {
    Ok(store.credential(&account(user)).await?.map(|stored| stored.credential.fields["token"].expose().to_owned()))
}

/// Where a store lives.
enum Place {
    Sqlite(TempDir),
    Postgres(Database),
}

impl Place {
    fn sqlite() -> Self {
        Self::Sqlite(tempfile::tempdir().unwrap())
    }

    fn postgres() -> Self {
        Self::Postgres(Database::create())
    }

    fn file(&self) -> PathBuf {
        let Self::Sqlite(folder) = self else { panic!("only SQLite has a file") };
        folder.path().join("navigator.db")
    }

    fn url(&self) -> &str {
        let Self::Postgres(database) = self else { panic!("only PostgreSQL has a URL") };
        database.url.expose()
    }

    async fn open_with(&self, keys: &[&str]) -> Result<SqlStore> {
        match self {
            Self::Sqlite(_) => SqlStore::sqlite(self.file(), keyring(keys)).await,
            Self::Postgres(database) => SqlStore::postgres(&database.url, keyring(keys)).await,
        }
    }

    async fn open(&self) -> SqlStore {
        self.open_with(&[KEY]).await.unwrap()
    }

    async fn sqlite_connection(&self) -> SqliteConnection {
        SqliteConnection::connect(self.file().to_str().unwrap()).await.unwrap()
    }

    /// Runs SQL behind the store's back, and returns the first column of its rows, which has to be text.
    async fn query(&self, sql: &str) -> Vec<String> {
        if let Self::Postgres(_) = self {
            return output(psql(self.url()).args(["--quiet", "--command", sql])).lines().map(str::to_owned).collect();
        }
        let mut connection = self.sqlite_connection().await;
        let rows = sqlx::query_scalar(AssertSqlSafe(sql)).fetch_all(&mut connection).await.unwrap();
        connection.close().await.unwrap();
        rows
    }

    /// Each table's name and number of rows.
    async fn tables(&self) -> Vec<(String, u64)> {
        let list = match self {
            Self::Sqlite(_) => "SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY name",
            Self::Postgres(_) => "SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY tablename",
        };
        let names = self.query(list).await;
        let counts = names.iter().map(|table| format!("SELECT '{table} ' || COUNT(*) FROM {table}"));
        let rows = self.query(&format!("{} ORDER BY 1", Vec::from_iter(counts).join(" UNION "))).await;
        rows.iter()
            .flat_map(|row| row.split_once(' '))
            .map(|(name, rows)| (name.into(), rows.parse().unwrap()))
            .collect()
    }
}

/// Makes a test of each behaviour for each database.
macro_rules! on_both_databases {
    ($($behaviour:ident),* $(,)?) => {$(
        mod $behaviour {
            #[tokio::test]
            async fn on_sqlite() {
                super::$behaviour(super::Place::sqlite()).await;
            }

            #[tokio::test]
            #[ignore = "needs tests/run"]
            async fn on_postgres() {
                super::$behaviour(super::Place::postgres()).await;
            }
        }
    )*};
}

on_both_databases!(
    keeps_every_contract,
    confirms_each_unchanged_credential,
    a_servers_overview_counts_a_user_who_only_reads_resources,
    many_open_a_new_database_at_once,
    refuses_a_database_from_a_newer_version,
    refuses_the_wrong_key_and_destroys_nothing,
    a_secret_does_not_open_in_another_row,
    rotation_frees_the_old_key,
    takes_a_whole_copy_or_nothing,
    a_dropped_write_leaves_the_store_usable,
    a_use_is_kept_beside_fields_of_a_later_version,
    a_migration_finds_the_failures_that_recording_would_mark,
    a_migration_that_is_killed_half_way_loses_nothing,
    what_operators_stored_is_served,
);

#[tokio::test]
async fn the_memory_store_keeps_every_contract() {
    contract::storage(&MemoryStore::new()).await;
}

#[tokio::test]
async fn a_full_memory_store_refuses_a_new_credential_and_keeps_the_old() {
    let (store, credential) = (MemoryStore::new(), token("value"));
    for user in 0..100_000 {
        store.put_credential(&account(&user.to_string()), &credential).await.unwrap();
    }
    let refusal = store.put_credential(&account("one too many"), &credential).await.unwrap_err();
    assert!(refusal.to_string().contains("at most 100000 credentials"), "{refusal}");
    assert!(store.credential(&account("0")).await.unwrap().is_some());
    store.put_credential(&account("0"), &token("replaced")).await.unwrap();
}

#[test]
fn a_keyring_refuses_a_short_key_without_showing_it() {
    let refusal = Keyring::new([KEY.into(), "hunter2".into()]).unwrap_err().to_string();
    assert!(refusal.contains("key 2 is too short") && !refusal.contains("hunter2"), "{refusal}");
    assert_eq!(Keyring::new([]).unwrap_err().kind(), ErrorKind::InvalidInput);
}

async fn keeps_every_contract(place: Place) {
    contract::storage(&place.open().await).await;
}

/// The contract lets a store confirm none.
async fn confirms_each_unchanged_credential(place: Place) {
    let store = place.open().await;
    store.put_credential(&account("ada"), &token("value")).await.unwrap();
    let version = store.credential(&account("ada")).await.unwrap().unwrap().version;
    // More than one statement takes.
    let known = Vec::from_iter((0..300).map(|number| (account("ada"), version + number % 3)));
    assert_eq!(store.unchanged_credentials(&known).await.unwrap(), [true, false, false].repeat(100));
}

async fn a_servers_overview_counts_a_user_who_only_reads_resources(place: Place) {
    let (store, day) = (place.open().await, |number: u64| UNIX_EPOCH + Duration::from_secs(86_400 * (20_000 + number)));
    let mut second_day = HistoryFilter::new("acme");
    (second_day.server, second_day.from, second_day.to) = (Some("crm".into()), Some(day(1)), Some(day(2)));
    for (number, users) in [(0, 0), (1, 1), (2, 1)] {
        let mut read = Event::new(EventKind::Relay, Caller::new("acme", "support").with_user("ada"), day(number));
        (read.server, read.session) = (Some("crm".into()), "session".into());
        store.record(&[read]).await.unwrap();
        assert_eq!(store.overview(&second_day).await.unwrap().totals.users, users, "after day {number}");
    }
}

async fn many_open_a_new_database_at_once(place: Place) {
    let stores = try_join_all((0..6).map(|_| place.open_with(&[KEY]))).await.unwrap();
    stores[0].put_credential(&account("ada"), &token("shared")).await.unwrap();
    for store in &stores {
        assert_eq!(stored_token(store, "ada").await.unwrap().as_deref(), Some("shared"));
        store.close().await;
        assert_eq!(stored_token(store, "ada").await.unwrap_err().kind(), ErrorKind::Unavailable);
    }
}

async fn refuses_a_database_from_a_newer_version(place: Place) {
    place.open().await.close().await;
    place.query("INSERT INTO migrations (version, applied_at) VALUES (9999, 0)").await;
    let refusal = place.open_with(&[KEY]).await.unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::Unreadable);
    assert!(refusal.to_string().contains("newer version of Navigator"), "{refusal}");
}

async fn refuses_the_wrong_key_and_destroys_nothing(place: Place) {
    let store = place.open().await;
    assert!(place.open_with(&[NEW_KEY]).await.is_err(), "even before a secret is stored");
    store.put_credential(&account("ada"), &token("kept")).await.unwrap();
    // The new key has written here, but the credential is still under the old.
    place.open_with(&[NEW_KEY, KEY]).await.unwrap();
    let before = place.tables().await;
    let refusal = place.open_with(&[NEW_KEY]).await.unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::Unreadable);
    assert!(refusal.to_string().contains("not among the encryption keys"), "{refusal}");
    assert_eq!(place.tables().await, before);
    assert_eq!(stored_token(&place.open().await, "ada").await.unwrap().as_deref(), Some("kept"));
}

async fn a_secret_does_not_open_in_another_row(place: Place) {
    let store = place.open().await;
    let others = [account("eve"), Account::user("other", "crm", "ada"), Account::user("acme", "wiki", "ada")];
    for account in others.iter().chain([&account("ada")]) {
        store.put_credential(account, &token("secret")).await.unwrap();
    }
    store
        .put_state(&StateEntry::new("link/ada", "secret", None).about(&"acme".into(), Some(&"ada".into())))
        .await
        .unwrap();
    store.put_state(&StateEntry::new("link/eve", "other", None)).await.unwrap();
    let adas = "SELECT sealed FROM credentials WHERE project = 'acme' AND server = 'crm' AND owner = '=ada'";
    place.query(&format!("UPDATE credentials SET sealed = ({adas})")).await;
    place.query("UPDATE state SET sealed = (SELECT sealed FROM state WHERE owner = '=ada')").await;
    for other in &others {
        assert_eq!(store.credential(other).await.unwrap_err().kind(), ErrorKind::Unreadable);
    }
    assert_eq!(store.state("link/eve").await.unwrap_err().kind(), ErrorKind::Unreadable);
    assert_eq!(stored_token(&store, "ada").await.unwrap().as_deref(), Some("secret"));
}

async fn rotation_frees_the_old_key(place: Place) {
    let store = place.open().await;
    for user in 0..210 {
        store.put_credential(&account(&user.to_string()), &token(&format!("token {user}"))).await.unwrap();
    }
    store.put_state(&StateEntry::new("client/crm", "registered", None)).await.unwrap();
    sample_records::write(&store).await;
    let refreshing = store.credential(&account("0")).await.unwrap().unwrap();

    let store = place.open_with(&[NEW_KEY, KEY]).await.unwrap();
    assert_eq!(store.rotate_keys().await.unwrap(), 217);
    assert_eq!(store.rotate_keys().await.unwrap(), 0);
    let store = place.open_with(&[NEW_KEY]).await.unwrap();
    for user in 0..210 {
        assert_eq!(stored_token(&store, &user.to_string()).await.unwrap(), Some(format!("token {user}")));
    }
    assert_eq!(store.state("client/crm").await.unwrap(), Some("registered".into()));
    assert!(store.swap_credential(&account("0"), refreshing.version, &token("refreshed")).await.unwrap());
    sample_records::check(&store).await;
    assert!(place.open_with(&[KEY]).await.is_err());
}

async fn takes_a_whole_copy_or_nothing(place: Place) {
    let origin = Place::sqlite();
    let source = origin.open().await;
    sample::write(&source).await;
    sample_records::write(&source).await;
    // Enough rows for the copy to take several steps.
    contract::vector_store(&source).await;

    let unable = place.open_with(&[NEW_KEY]).await.unwrap();
    let empty = place.tables().await;
    assert_eq!(source.copy_to(&unable).await.unwrap_err().kind(), ErrorKind::Unreadable);
    assert_eq!(place.tables().await, empty, "a failed copy leaves nothing behind");

    let target = place.open_with(&[NEW_KEY, KEY]).await.unwrap();
    let mut expected = origin.tables().await;
    expected.retain(|(table, _)| table != "migrations" && table != "encryption_keys");
    assert_eq!(source.copy_to(&target).await.unwrap(), expected);
    let refusal = source.copy_to(&target).await.unwrap_err();
    assert!(refusal.to_string().contains("not empty"), "{refusal}");
    sample::check(&target).await;
    sample_records::check(&target).await;
}

async fn a_dropped_write_leaves_the_store_usable(place: Place) {
    use navigator_core::ports::{EventSink as _, History as _, HistoryFilter};

    let store = place.open().await;
    let events = sample::events();
    // Each attempt is dropped one step later than the one before, until one gets through.
    for steps in 1.. {
        let (mut recording, mut left) = (store.record(&events), steps);
        let attempt = std::future::poll_fn(|context| {
            left -= 1;
            if left < 0 { std::task::Poll::Ready(None) } else { recording.as_mut().poll(context).map(Some) }
        });
        let recorded = attempt.await.transpose().unwrap();
        drop(recording);
        store.put_credential(&account("ada"), &token("value")).await.unwrap();
        let calls = store.overview(&HistoryFilter::new("acme")).await.unwrap().totals.tool_calls;
        assert!(calls == 3 || (calls == 0 && recorded.is_none()), "{calls} calls after {steps} steps");
        if recorded.is_some() {
            break;
        }
    }
}
