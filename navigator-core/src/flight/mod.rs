//! The one budget for the bytes that requests and results hold at once: `max_bytes_in_flight`.
//!
//! Half of it is for requests and half for servers' replies. A request holds its bytes while it waits for its replies,
//! so in one pool each could be waiting for the other. What is in the second pool waits for nothing in the first.
//!
//! It is public for `navigator-server` alone, and no part of the API.

mod long_text;
mod pool;
mod shape;
mod text;
mod trip;

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

pub use self::long_text::{LongText, Place};
use self::pool::Pool;
pub use self::pool::Reservation;
pub(crate) use self::shape::Size;
pub use self::shape::{DENSE, Shape};
pub use self::text::JsonText;
pub(crate) use self::text::{TextFields, outline, split};
pub use self::trip::{Arguments, Flight, Trip};

/// How long a request waits for its turn before it is refused.
const PATIENCE: Duration = Duration::from_secs(30);

pub(crate) struct Budget {
    limit: usize,
    requests: Arc<Pool>,
    replies: Arc<Pool>,
}

fn owner_of(owner: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(owner)
}

impl Budget {
    pub(crate) fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, requests: Pool::new(limit / 2), replies: Pool::new(limit / 2) })
    }

    /// An empty hold for one request of this caller.
    pub(crate) fn hold(self: &Arc<Self>, owner: impl Hash) -> Hold {
        let owner = owner_of(owner);
        let request = self.requests.reservation(owner);
        Hold(Arc::new(Held { budget: self.clone(), owner, request, state: Mutex::default() }))
    }
}

/// Why a request gets no memory. Nothing has run for it.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Shortage {
    /// Others hold it for now.
    #[error("too many large requests are in flight (limit `max_bytes_in_flight`)")]
    Busy,
    /// It needs more than there is.
    #[error("its JSON has too many values to be held in memory (limit `max_bytes_in_flight`)")]
    TooLarge,
}

/// The memory of one request and its results. Clones share it, and it goes back with the last one.
#[derive(Clone)]
pub struct Hold(Arc<Held>);

struct Held {
    budget: Arc<Budget>,
    owner: u64,
    request: Reservation,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    tree_bytes: usize,
    results: Vec<Reservation>,
}

impl Hold {
    pub(crate) fn limit(&self) -> usize {
        self.0.budget.limit
    }

    /// Waits for room for more of the request's text. It is held three times: as it was read, for a repeated trip, and
    /// as it is sent.
    pub async fn add_text(&self, bytes: usize) -> Result<(), Shortage> {
        self.add(bytes.saturating_mul(3)).await
    }

    /// Waits for room for a tree that is about to be built, and for its copy on a trip to the server.
    pub async fn add_tree(&self, bytes: usize) -> Result<(), Shortage> {
        {
            let mut state = self.0.state.lock();
            let all = state.tree_bytes.saturating_add(bytes);
            if all > (self.limit() / 2).max(2 * DENSE) {
                return Err(Shortage::TooLarge);
            }
            state.tree_bytes = all;
        }
        self.add(bytes * 2).await
    }

    async fn add(&self, bytes: usize) -> Result<(), Shortage> {
        let request = &self.0.request;
        if request.try_grow(bytes) {
            return Ok(());
        }
        Box::pin(tokio::time::timeout(PATIENCE, request.grow(bytes))).await.map_err(|_| Shortage::Busy)
    }

    /// How much more of trees the request may build before the rest counts as dense.
    pub(crate) fn room_for_trees(&self) -> usize {
        DENSE.saturating_sub(self.0.state.lock().tree_bytes)
    }

    /// An empty reservation for a server's reply.
    pub(crate) fn reply(&self) -> Reservation {
        self.0.budget.replies.reservation(self.0.owner)
    }

    /// Keeps a reply's bytes until the request is answered, which must then wait for no other reply.
    pub(crate) fn keep(&self, reply: Reservation) {
        if reply.is_counted() {
            self.0.state.lock().results.push(reply);
        }
    }

    /// Keeps `bytes` of a reply while the request waits for others, or says that there is no room for that.
    pub(crate) fn set_aside(&self, reply: Reservation, bytes: usize) -> bool {
        reply.shrink_to(bytes);
        if !reply.is_in_lane() {
            self.keep(reply);
            return true;
        }
        // The others may be waiting for the lane, so what is left of it counts as a part of the request.
        let request = &self.0.request;
        request.bytes().saturating_add(reply.bytes()) <= self.limit() && request.try_grow(reply.bytes())
    }

    /// Gives back the replies of a request that is paused, since their results have been stored.
    pub fn end_round(&self) {
        *self.0.state.lock() = State::default();
    }

    /// Gives back all but what an answer of this size needs while it is sent.
    pub fn shrink_to(&self, mut bytes: usize) {
        let state = self.0.state.lock();
        for reservation in state.results.iter().chain([&self.0.request]) {
            reservation.shrink_to(bytes);
            bytes -= reservation.bytes().min(bytes);
        }
    }
}

impl std::fmt::Debug for Hold {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Hold").field(&self.0.request.bytes()).finish()
    }
}
