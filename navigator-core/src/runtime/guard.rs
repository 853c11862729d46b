//! Keeps a broken adapter from taking a request or a background task down with it.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures::{FutureExt, TryFutureExt};

use crate::{Error, Result};

const STORE_DEADLINE: Duration = Duration::from_secs(8);

/// Turns a panic into an error. The panic's text is left out, since it could hold anything.
pub(crate) fn catch_panic<T>(work: impl Future<Output = T>) -> impl Future<Output = Result<T>> {
    // As an `async fn` it would hold the work twice.
    AssertUnwindSafe(work).catch_unwind().map_err(|_| Error::unavailable("an adapter panicked"))
}

/// As [`catch_panic`], with a deadline.
pub(crate) async fn with_deadline<T>(deadline: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    let late = |_| Error::unavailable(format!("an adapter gave no answer in {} s", deadline.as_secs()));
    tokio::time::timeout(deadline, catch_panic(work)).await.map_err(late)??
}

/// As [`catch_panic`], with a deadline fit for a store that a request waits on.
pub(crate) async fn with_store_deadline<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    with_deadline(STORE_DEADLINE, work).await
}

/// Logs a failure that nobody else can act on.
pub(crate) fn log_failure<T>(doing: &str, result: Result<T>) -> Option<T> {
    result.inspect_err(|error| tracing::warn!(%error, "{doing} failed")).ok()
}
