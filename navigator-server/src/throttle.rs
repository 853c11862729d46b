//! Slows down whoever keeps sending wrong keys or tokens.

use std::net::{IpAddr, SocketAddr};
use std::num::NonZeroUsize;
use std::time::Duration;

use axum::extract::ConnectInfo;
use http::request::Parts;
use lru::LruCache;
use parking_lot::Mutex;
use tokio::time::Instant;

/// How many mistakes an address may make in a minute.
pub(crate) const MISTAKES: u32 = 10;
const WINDOW: Duration = Duration::from_secs(60);
const PENALTY: Duration = Duration::from_millis(250);
const ADDRESSES: NonZeroUsize = NonZeroUsize::new(10_000).unwrap();

/// Counts mistakes by address. A right key is never refused for others' mistakes, since behind a proxy everyone has
/// the same address.
pub(crate) struct Throttle(Mutex<LruCache<Option<IpAddr>, (Instant, u32)>>);

impl Default for Throttle {
    fn default() -> Self {
        Self(Mutex::new(LruCache::sparse(ADDRESSES)))
    }
}

impl Throttle {
    /// Counts one mistake. If there have been too many, it waits a little and says so.
    pub(crate) async fn penalize(&self, request: &Parts) -> bool {
        let exceeded = self.count(request.extensions.get::<ConnectInfo<SocketAddr>>().map(|peer| peer.ip())) > MISTAKES;
        if exceeded {
            tokio::time::sleep(PENALTY).await;
        }
        exceeded
    }

    fn count(&self, address: Option<IpAddr>) -> u32 {
        let mut addresses = self.0.lock();
        let (since, count) = addresses.get_or_insert_mut(address, || (Instant::now(), 0));
        if since.elapsed() > WINDOW {
            (*since, *count) = (Instant::now(), 0);
        }
        *count = count.saturating_add(1);
        *count
    }
}
