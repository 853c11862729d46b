//! Credentials and API keys: storing them, refreshing them, and their cache.

mod access;
mod accounts;
mod automatic;
mod challenges;
mod connection;
mod keys;
mod links;
mod read_ahead;
mod refresh;
mod remarks;
mod revocation;
mod suspensions;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

pub(crate) use access::{Access, NoAccess, credential_account, redactor_of};
pub(crate) use automatic::settings as automatic_grant;
pub use connection::{Connection, ConnectionState};
pub(crate) use keys::Keys;
pub(crate) use remarks::{Request, reason};
pub use revocation::{AtProvider, Disconnection};
pub(crate) use suspensions::Suspensions;

use crate::Account;
use crate::ports::{Authorizer, CredentialStore, StateStore};
use crate::registry::Registry;
use crate::runtime::{StoreCache, Tasks};

pub(crate) struct Credentials {
    store: Arc<dyn CredentialStore>,
    state: Arc<dyn StateStore>,
    authorizer: Option<Arc<dyn Authorizer>>,
    registry: Arc<Registry>,
    tasks: Tasks,
    cache: Arc<StoreCache<Account, access::Held>>,
    read_ahead: read_ahead::ReadAhead,
    /// Counts reads of the store, which orders the credentials that they find.
    reads: AtomicU64,
    refreshes: refresh::Refreshes,
}

impl Credentials {
    pub(crate) fn new(
        store: Arc<dyn CredentialStore>,
        state: Arc<dyn StateStore>,
        authorizer: Option<Arc<dyn Authorizer>>,
        registry: Arc<Registry>,
        tasks: Tasks,
    ) -> Self {
        let (cache, read_ahead, reads, refreshes) = Default::default();
        Self { store, state, authorizer, registry, tasks, cache, read_ahead, reads, refreshes }
    }
}
