//! Keeps each account's tool list current: one fetch at a time, debounced, and with backoff after failures.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until, timeout, timeout_at};

use super::access::{Access, Miss};
use super::catalog::Catalog;
use super::server_state::ServerState;
use super::{Engine, guard};
use crate::ports::{ListRequest, ToolList, UpstreamError, UpstreamErrorKind};
use crate::{Owner, Transport};

/// The least time between two fetches of one list.
const DEBOUNCE: Duration = Duration::from_millis(250);
const MIN_FRESH: Duration = Duration::from_secs(30);
const MAX_FRESH: Duration = Duration::from_secs(300);
const MAX_BACKOFF: Duration = Duration::from_secs(30);
/// Long enough for a package runner to download a server on its first start.
const FETCH_DEADLINE: Duration = Duration::from_secs(180);
/// How long after its first fetch began a list is waited for by requests that can do without it.
const FIRST_WAIT: Duration = Duration::from_secs(10);
const STALE_WAIT: Duration = Duration::from_secs(5);

/// How much a request needs a list.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Patience {
    /// It can do without: wait only for a first fetch, and briefly.
    Brief,
    /// It needs some list, and a stale one will do.
    Any,
    /// It needs some list, and waits briefly for a stale one to be replaced.
    Fresh,
    /// It needs a list fetched after now, because a tool was missing from the last.
    Refetch,
}

pub(super) struct Listing {
    /// The credential that the list belongs to.
    pub(super) credential: Option<String>,
    created: Instant,
    pub(super) state: Mutex<State>,
    fetched: Notify,
}

pub(super) struct State {
    pub(super) catalog: Option<Arc<Catalog>>,
    /// Why the last fetch failed.
    error: Option<Box<Miss>>,
    /// Whether the server refused the credential when it was last used.
    pub(super) refused: bool,
    pub(super) used: Instant,
    /// When the list goes stale, or the next attempt after a failure is due.
    due: Instant,
    /// When the last finished fetch began.
    began: Option<Instant>,
    failures: u8,
    fetching: bool,
    /// Whether someone wants a fetch that begins after the one that is running.
    again: bool,
}

impl Listing {
    pub(super) fn is_due(&self) -> bool {
        let state = self.state.lock();
        !state.fetching && state.due <= Instant::now()
    }
}

impl ServerState {
    /// The listing of an account. Another credential gets another listing, since it may see other tools.
    pub(super) fn listing(&self, access: &Access) -> Arc<Listing> {
        let owner = &access.upstream.account.owner;
        let credential = access.upstream.credential.as_ref().map(|credential| &credential.id);
        let mut listings = self.listings.lock();
        if let Some(listing) = listings.get(owner).filter(|listing| listing.credential.as_ref() == credential) {
            return listing.clone();
        }
        let now = Instant::now();
        let state = State {
            catalog: None,
            error: None,
            refused: false,
            used: now,
            due: now,
            began: None,
            failures: 0,
            fetching: false,
            again: false,
        };
        let listing =
            Listing { credential: credential.cloned(), created: now, state: state.into(), fetched: Notify::new() };
        let listing = Arc::new(listing);
        listings.put(owner.clone(), listing.clone());
        listing
    }

    /// Whether the server refused this credential when it was last used here.
    pub(super) fn refuses(&self, owner: &Owner, credential: &str) -> bool {
        let listing = self.listings.lock().peek(owner).cloned();
        listing.is_some_and(|listing| listing.credential.as_deref() == Some(credential) && listing.state.lock().refused)
    }
}

impl Engine {
    /// An account's catalog. A stale one is replaced in the background, and outlasts an outage of its server.
    pub(super) async fn catalog(
        self: &Arc<Self>,
        server: &Arc<ServerState>,
        access: &Access,
        patience: Patience,
    ) -> Result<Arc<Catalog>, Miss> {
        let listing = server.listing(access);
        let now = Instant::now();
        let deadline = {
            let mut state = listing.state.lock();
            state.used = now;
            let (stale, missing) = (state.due <= now, state.catalog.is_none());
            let wait = match patience {
                Patience::Brief if state.began.is_none() => {
                    (listing.created + FIRST_WAIT).saturating_duration_since(now)
                }
                Patience::Brief => Duration::ZERO,
                _ if missing => server.definition.timeout,
                Patience::Refetch => server.definition.timeout.min(STALE_WAIT),
                Patience::Fresh if (stale || state.again) && state.error.is_none() => STALE_WAIT,
                _ => Duration::ZERO,
            };
            if patience == Patience::Refetch || (!state.fetching && (stale || !wait.is_zero())) {
                self.request_fetch(server, access, &listing, &mut state);
            }
            if wait.is_zero() {
                return answer(&state, patience);
            }
            now.checked_add(wait).unwrap_or(now + FETCH_DEADLINE)
        };
        loop {
            let fetched = listing.fetched.notified();
            let arrived = timeout_at(deadline, fetched);
            let waiting = listing.state.lock().fetching && arrived.await.is_ok();
            let state = listing.state.lock();
            if !waiting || patience != Patience::Refetch || state.began >= Some(now) {
                return answer(&state, patience);
            }
        }
    }

    /// Fetches an account's list again, as after a change notice.
    pub(super) fn relist(self: &Arc<Self>, server: &Arc<ServerState>, access: &Access) {
        let listing = server.listing(access);
        self.request_fetch(server, access, &listing, &mut listing.state.lock());
    }

    fn request_fetch(
        self: &Arc<Self>,
        server: &Arc<ServerState>,
        access: &Access,
        listing: &Arc<Listing>,
        state: &mut State,
    ) {
        state.again = true;
        if std::mem::replace(&mut state.fetching, true) {
            return;
        }
        let (engine, server, access, listing) = (self.clone(), server.clone(), access.clone(), listing.clone());
        self.spawn(async move { while engine.fetch(&server, &access, &listing).await {} });
    }

    /// Fetches once, and says whether another fetch is wanted.
    async fn fetch(self: &Arc<Self>, server: &Arc<ServerState>, access: &Access, listing: &Listing) -> bool {
        let previous = listing.state.lock().began;
        if let Some(previous) = previous {
            sleep_until(previous + DEBOUNCE).await;
        }
        listing.state.lock().again = false;
        let began = Instant::now();
        let fetched = match self.list(server, access).await {
            Ok(list) => {
                let fresh_for = list.fresh_for.map_or(MAX_FRESH, |time| time.clamp(MIN_FRESH, MAX_FRESH));
                let catalog = self.catalog_of(server, list.tools).await;
                Ok((if catalog.is_indexed() { fresh_for } else { STALE_WAIT }, catalog))
            }
            Err(miss) => Err(miss),
        };
        let mut state = listing.state.lock();
        state.began = Some(began);
        match fetched {
            Ok((fresh_for, catalog)) => {
                server.observe(None);
                if state.catalog.as_ref().is_none_or(|old| old.tools.digest() != catalog.tools.digest()) {
                    self.announce_list_change(&server.project, access.upstream.account.owner.user());
                }
                // A server may list for anyone and refuse only calls, so a list clears only a list's refusal.
                state.refused &= state.error.take().is_none();
                (state.catalog, state.failures, state.due) = (Some(catalog), 0, Instant::now() + fresh_for);
            }
            Err(miss) => {
                state.refused |= !server.names_no_user(access)
                    && matches!(&miss, Miss::Upstream(error) if error.kind == UpstreamErrorKind::Unauthorized);
                state.failures = (state.failures + 1).min(10);
                let backoff = (DEBOUNCE * 2_u32.pow(state.failures.into())).min(MAX_BACKOFF);
                (state.error, state.due) = (Some(miss.into()), Instant::now() + backoff);
            }
        }
        state.fetching = state.again;
        listing.fetched.notify_waiters();
        state.fetching
    }

    async fn list(self: &Arc<Self>, server: &Arc<ServerState>, access: &Access) -> Result<ToolList, Miss> {
        self.confirm(server, access).await?;
        let listed = match self.list_once(server, access).await {
            Err(error) if error.kind == UpstreamErrorKind::Unauthorized => {
                match self.renew(server, access, &error).await? {
                    Some(renewed) => self.list_once(server, &renewed).await,
                    None => Err(error),
                }
            }
            listed => listed,
        };
        listed.inspect_err(|error| server.observe_failed_list(access, error)).map_err(Miss::Upstream)
    }

    async fn list_once(&self, server: &ServerState, access: &Access) -> Result<ToolList, UpstreamError> {
        let unreachable = |message: String| UpstreamError::new(UpstreamErrorKind::Unreachable, message);
        let connector = match (&server.definition.transport, &self.ports.connector) {
            (Transport::Local(tools), _) => return Ok(ToolList::new(tools.definitions())),
            (_, connector) => connector.as_ref().ok_or_else(|| unreachable("this engine has no connector".into()))?,
        };
        let listing = connector.list_tools(ListRequest::new(access.upstream.clone(), self.limits.max_tools_per_server));
        let mut list = timeout(FETCH_DEADLINE, guard::contained(listing))
            .await
            .map_err(|_| unreachable(format!("it did not list its tools in {} s", FETCH_DEADLINE.as_secs())))?
            .map_err(|panic| unreachable(panic.to_string()))?
            .map_err(|error| access.redactor.error(error))?;
        access.redactor.tools(&mut list.tools);
        list.warnings.iter_mut().for_each(|warning| access.redactor.string(warning));
        server.health.lock().warnings = std::mem::take(&mut list.warnings);
        Ok(list)
    }
}

fn answer(state: &State, patience: Patience) -> Result<Arc<Catalog>, Miss> {
    match (&state.catalog, &state.error) {
        (Some(_), Some(error)) if patience == Patience::Refetch => Err(Miss::clone(error)),
        (Some(catalog), _) => Ok(catalog.clone()),
        (None, Some(error)) => Err(Miss::clone(error)),
        (None, None) => {
            Err(Miss::Upstream(UpstreamError::new(UpstreamErrorKind::Unreachable, "it has not listed its tools yet")))
        }
    }
}
