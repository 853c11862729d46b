//! A PostgreSQL database.

use std::fmt::Write as _;
use std::time::Duration;

use async_trait::async_trait;
use navigator_core::{Error, Result, Secret};
use sqlx::postgres::{PgConnectOptions, PgPoolOptions, PgRow};
use sqlx::{ConnectOptions as _, Connection as _, Executor as _, PgPool};
use tokio::time::timeout;

use super::{Database, Dialect, Lane, Link, driver, failure};

/// How long to try for a connection. It is short, so that requests fail quickly while the server is down.
const CONNECT: Duration = Duration::from_secs(3);

const SETTINGS: &str = concat!(
    // Frees the locks of a replica that froze.
    "SET idle_in_transaction_session_timeout = '20s';",
    // A plan kept from when a table was empty would read all of it.
    "SET plan_cache_mode = force_custom_plan;",
    // Compiling a query takes longer than any of ours runs.
    "SET jit = off",
);

static DIALECT: Dialect = Dialect {
    now: "CAST(extract(epoch FROM statement_timestamp()) * 1000000 AS BIGINT)",
    // A writer that waited for a lock has to see what its holder wrote, whatever the server's default level is.
    begin_write: "BEGIN ISOLATION LEVEL READ COMMITTED",
    begin_read: "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
    lock_schema: Some("SELECT pg_advisory_xact_lock(hashtext('navigator ' || current_schema()))"),
    lock_tables: Some("LOCK TABLE TABLES IN EXCLUSIVE MODE"),
    types: &[(" INTEGER", " BIGINT"), (" BLOB", " BYTEA"), (" TEXT", " TEXT COLLATE \"C\""), (" WITHOUT ROWID", "")],
    is_sqlite: false,
};

driver!(sqlx::Postgres, PgRow, number_placeholders);

fn number_placeholders(text: String) -> String {
    let mut parts = text.split('?');
    let mut numbered = parts.next().unwrap_or_default().to_owned();
    for (number, part) in (1..).zip(parts) {
        let _ = write!(numbered, "${number}{part}");
    }
    numbered
}

pub(crate) struct Postgres {
    requests: PgPool,
    batches: PgPool,
    scans: PgPool,
}

impl Postgres {
    pub(crate) async fn open(url: &Secret) -> Result<Self> {
        // The parser's own message may quote the URL.
        let options = Some(url.expose())
            .filter(|url| url.starts_with("postgres://") || url.starts_with("postgresql://"))
            .and_then(|url| url.parse::<PgConnectOptions>().ok())
            .ok_or_else(|| {
                Error::invalid(
                    "the URL is not of the form postgres://user:password@host:port/database, with special \
                     characters percent-encoded",
                )
            })?
            .statement_cache_capacity(200)
            .disable_statement_logging();
        // A pool hides why it can't connect.
        let first = timeout(CONNECT * 2, options.connect()).await;
        let first = first.map_err(|_| Error::unavailable("the server did not answer"))?.map_err(failure)?;
        first.close().await.map_err(failure)?;
        let pool = |connections| {
            PgPoolOptions::new()
                .max_connections(connections)
                .acquire_timeout(CONNECT)
                .after_connect(|connection, _| Box::pin(async move { connection.execute(SETTINGS).await.map(drop) }))
                .connect_lazy_with(options.clone())
        };
        Ok(Self { requests: pool(8), batches: pool(4), scans: pool(4) })
    }
}

#[async_trait]
impl Database for Postgres {
    async fn link(&self, lane: Lane) -> Result<Link> {
        let (pool, seconds) = match lane {
            Lane::Lookup | Lane::Write => (&self.requests, 5),
            Lane::Batch => (&self.batches, 30),
            Lane::Scan => (&self.scans, 60),
        };
        Ok(Link::new(pool.acquire().await.map_err(failure)?, &DIALECT, Duration::from_secs(seconds)))
    }

    async fn close(&self) {
        let closing = futures::future::join3(self.requests.close(), self.batches.close(), self.scans.close());
        // A server that is gone must not hold up a shutdown.
        let _ = timeout(CONNECT, closing).await;
    }
}
