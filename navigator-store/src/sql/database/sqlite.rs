//! A SQLite file.

use std::fs::{DirBuilder, OpenOptions};
use std::io;
use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;
use futures::future::BoxFuture;
use navigator_core::{Error, Result};
use parking_lot::Mutex;
use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions, SqliteRow, SqliteSynchronous};
use sqlx::{ConnectOptions as _, Connection as _, Executor as _, SqlitePool};
use tokio::time::{Instant, sleep};

use super::{Database, Dialect, Lane, Link, driver, failure, sql};

/// How long to wait for another process that is writing, and for a connection.
const WAIT: Duration = Duration::from_secs(20);
const DEADLINE: Duration = Duration::from_secs(60);
const RETRY: Duration = Duration::from_millis(25);

/// Rewriting the file holds up every write, so only one that takes a moment is rewritten.
const LARGEST_REWRITTEN: i64 = 64 << 20;

static DIALECT: Dialect = Dialect {
    now: "CAST(unixepoch('subsec') * 1000000 AS INTEGER)",
    // A transaction that reads first and asks for the write lock later would fail rather than wait.
    begin_write: "BEGIN IMMEDIATE",
    begin_read: "BEGIN",
    lock_schema: None,
    lock_tables: None,
    needs_transactions: false,
    is_sqlite: true,
};

driver!(sqlx::Sqlite, SqliteRow, std::convert::identity);

pub(crate) struct Sqlite {
    /// One connection, since SQLite has one writer at a time. Its queue is fair, which SQLite's own waiting is not.
    writer: SqlitePool,
    lookups: SqlitePool,
    scans: SqlitePool,
}

impl Sqlite {
    /// Boxed, or each crate that awaits it would compile the driver's generic code again.
    pub(crate) fn open(path: &Path) -> BoxFuture<'_, Result<Self>> {
        Box::pin(Self::connect(path))
    }

    async fn connect(path: &Path) -> Result<Self> {
        // SQLite gives a meaning of its own to some relative names, such as `:memory:`.
        let path = std::path::absolute(path).and_then(|path| create(&path).map(|()| path));
        let options = SqliteConnectOptions::new()
            .filename(path.map_err(|error| Error::unavailable(error.to_string()))?)
            .busy_timeout(WAIT)
            .synchronous(SqliteSynchronous::Full)
            .pragma("secure_delete", "ON")
            .pragma("temp_store", "MEMORY")
            .pragma("journal_size_limit", (32 << 20).to_string())
            // Each batch rewrites the same pages of rollups. A longer log copies them to the file less often.
            .pragma("wal_autocheckpoint", "4000")
            .statement_cache_capacity(200)
            .row_buffer_size(1024)
            .disable_statement_logging();
        let pool = |connections, cache_kib: i32| {
            let options = options.clone().pragma("cache_size", (-cache_kib).to_string());
            let pool = SqlitePoolOptions::new().max_connections(connections).acquire_timeout(WAIT);
            pool.test_before_acquire(false).idle_timeout(None).max_lifetime(None).connect_lazy_with(options)
        };
        let database = Self { writer: pool(1, 16_384), lookups: pool(4, 512), scans: pool(2, 2048) };
        database.use_write_ahead_log().await?;
        Ok(database)
    }

    /// The switch does not wait for others as writes do, so processes that start together take turns here.
    async fn use_write_ahead_log(&self) -> Result<()> {
        let give_up = Instant::now() + WAIT;
        loop {
            match self.writer.execute("PRAGMA journal_mode = WAL").await {
                Err(error) if is_busy(&error) && Instant::now() < give_up => sleep(RETRY).await,
                done => return done.map(drop).map_err(failure),
            }
        }
    }

    /// Moves the log into the file and empties it, unless a reader is in the way. Says whether it did.
    async fn empty_log(&self) -> Result<bool> {
        let mut link = self.link(Lane::Write).await?;
        // Waiting for a reader here would make every write wait for it.
        link.unsettled = true;
        link.execute(sql("PRAGMA busy_timeout = 0", [])).await?;
        let busy = link.one::<(i64,)>(sql("PRAGMA wal_checkpoint(TRUNCATE)", [])).await?;
        link.execute(sql(format!("PRAGMA busy_timeout = {}", WAIT.as_millis()), [])).await?;
        link.unsettled = false;
        Ok(busy == Some((0,)))
    }
}

fn is_busy(error: &sqlx::Error) -> bool {
    error.as_database_error().and_then(|error| error.code()).as_deref() == Some("5")
}

/// Fails if any connection, of any process, has the file open. Otherwise it folds the log into the file, unless that
/// is too damaged.
pub(crate) async fn release(path: &Path) -> Result<()> {
    let options = SqliteConnectOptions::new().filename(path).busy_timeout(Duration::from_secs(1));
    let mut connection = options.disable_statement_logging().connect().await.map_err(failure)?;
    // In WAL mode even an idle connection holds a shared lock.
    let locked = connection.execute("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT").await;
    connection.close().await.map_err(failure)?;
    match locked {
        Err(error) if is_busy(&error) => Err(Error::unavailable("it is in use. Stop every process that has it open")),
        _ => Ok(()),
    }
}

/// Makes the file for its owner alone. SQLite gives the log and its index the same permissions.
pub(crate) fn create(path: &Path) -> io::Result<()> {
    // Closing any descriptor of a file drops the whole process's locks on it, so nobody here may open it meanwhile.
    static CREATING: Mutex<()> = Mutex::new(());
    let _turn = CREATING.lock();
    let (mut folder, mut file) = (DirBuilder::new(), OpenOptions::new());
    #[cfg(unix)]
    {
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        std::os::unix::fs::OpenOptionsExt::mode(&mut file, 0o600);
    }
    folder.recursive(true).create(path.parent().unwrap_or(path))?;
    match file.write(true).create_new(true).open(path) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

#[async_trait]
impl Database for Sqlite {
    async fn link(&self, lane: Lane) -> Result<Link> {
        let pool = match lane {
            Lane::Lookup => &self.lookups,
            Lane::Write | Lane::Batch => &self.writer,
            Lane::Scan => &self.scans,
        };
        Ok(Link::new(pool.acquire().await.map_err(failure)?, &DIALECT, DEADLINE))
    }

    async fn scrub(&self) {
        // The deletion stands either way, and a later checkpoint overwrites the log.
        let _ = self.empty_log().await;
    }

    async fn scrub_thoroughly(&self) -> Result<()> {
        let mut link = self.link(Lane::Write).await?;
        let size = sql("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size", []);
        // `secure_delete` misses what a row left in the gaps of pages when it was moved, earlier in its life.
        if link.one(size).await?.is_some_and(|(bytes,): (i64,)| bytes <= LARGEST_REWRITTEN) {
            link.execute(sql("VACUUM", [])).await?;
        }
        drop(link);
        let give_up = Instant::now() + Duration::from_secs(5);
        while !self.empty_log().await? && Instant::now() < give_up {
            sleep(RETRY).await;
        }
        Ok(())
    }

    async fn close(&self) {
        // One after another: the last connection to close folds the log into the file.
        for pool in [&self.scans, &self.lookups, &self.writer] {
            pool.close().await;
        }
    }
}
