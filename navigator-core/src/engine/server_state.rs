//! What the engine knows about one server while it runs.

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::SystemTime;

use lru::LruCache;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::catalog::Catalogs;
use super::listing::Listing;
use crate::ports::{Upstream, UpstreamError, UpstreamErrorKind};
use crate::redact::Redactor;
use crate::text::shorten;
use crate::{Account, Auth, AuthLevel, Limits, OAuth, Owner, ProjectId, Server, ServerName, Transport, UserId, mask};

const MAX_LISTINGS: NonZeroUsize = NonZeroUsize::new(50_000).unwrap();

/// What a server without `auth` needs once it has answered with an OAuth challenge.
pub(super) static DISCOVERED_AUTH: LazyLock<Auth> = LazyLock::new(|| Auth::user().oauth(OAuth::default()));

pub(crate) struct ServerState {
    pub(crate) project: ProjectId,
    pub(crate) definition: Arc<Server>,
    pub(crate) audience: String,
    /// Knows the secrets in the definition.
    pub(super) redactor: Arc<Redactor>,
    pub(super) slots: Arc<Semaphore>,
    pub(super) listings: Mutex<LruCache<Owner, Arc<Listing>>>,
    pub(super) catalogs: Mutex<Catalogs>,
    pub(super) health: Mutex<Health>,
    pub(super) created: Instant,
    challenged: AtomicBool,
}

#[derive(Default)]
pub(super) struct Health {
    /// Whether the last attempt reached the server. `None` before the first.
    pub(super) reachable: Option<bool>,
    pub(super) last_error: Option<(SystemTime, String)>,
    pub(super) warnings: Vec<String>,
    /// Whether the project has yet to supply its credential.
    pub(super) awaits_credential: bool,
}

impl ServerState {
    pub(super) fn new(project: &ProjectId, definition: Server, limits: &Limits) -> Self {
        let definition = Arc::new(definition);
        Self {
            project: project.clone(),
            audience: definition.audience(),
            redactor: Arc::new(Redactor::of(&Upstream::new(project, definition.clone(), Owner::Project))),
            definition,
            slots: Arc::new(Semaphore::new(limits.max_concurrent_calls_per_server.min(Semaphore::MAX_PERMITS))),
            listings: Mutex::new(LruCache::sparse(MAX_LISTINGS)),
            catalogs: Mutex::default(),
            health: Mutex::default(),
            created: Instant::now(),
            challenged: AtomicBool::new(false),
        }
    }

    pub(crate) fn name(&self) -> &ServerName {
        &self.definition.name
    }

    pub(crate) fn account(&self, owner: Owner) -> Account {
        Account::new(&self.project, self.name(), owner)
    }

    /// The credential that the server needs, configured or discovered.
    pub(crate) fn auth(&self) -> Option<&Auth> {
        self.definition.auth.as_ref().or_else(|| self.challenged.load(Ordering::Relaxed).then(|| &*DISCOVERED_AUTH))
    }

    pub(crate) fn is_user_level(&self) -> bool {
        self.auth().is_some_and(|auth| auth.level == AuthLevel::User)
    }

    /// Whose connection and tool list a user gets. `None` when the server needs a user and there is none.
    pub(crate) fn owner(&self, user: Option<&UserId>) -> Option<Owner> {
        let per_user = self.definition.connection_per_user || self.definition.user_header.is_some();
        match user {
            Some(user) if per_user || self.is_user_level() => Some(Owner::User(user.clone())),
            None if self.is_user_level() => None,
            _ => Some(Owner::Project),
        }
    }

    /// Whether it is a plain URL with no key of its own, which may turn out to want OAuth.
    pub(super) fn may_discover_auth(&self) -> bool {
        let Transport::Http(http) = &self.definition.transport else { return false };
        self.definition.auth.is_none()
            && !http.headers.keys().any(|name| mask::is_secret_name(name))
            && !http
                .url
                .expose()
                .split(['?', '&'])
                .skip(1)
                .filter_map(|pair| pair.split_once('='))
                .any(|(name, _)| mask::is_secret_name(name))
    }

    /// Makes a plain URL user-level if `error` is an OAuth challenge. Says whether this call changed that.
    pub(super) fn discover_auth(&self, error: &UpstreamError) -> bool {
        let bearer = error.challenge.as_ref().is_some_and(|challenge| challenge.to_lowercase().contains("bearer"));
        bearer && self.require_oauth()
    }

    /// Makes a plain URL user-level. Says whether this call changed that.
    pub(super) fn require_oauth(&self) -> bool {
        let discovered = self.may_discover_auth() && !self.challenged.swap(true, Ordering::Relaxed);
        if discovered {
            tracing::info!(project = %self.project, server = %self.name(), "the server asks for OAuth, so each user signs in");
            self.listings.lock().clear();
        }
        discovered
    }

    /// Updates the server's health. Only transport failures count against it.
    pub(super) fn observe(&self, error: Option<&UpstreamError>) {
        use UpstreamErrorKind::{Interrupted, Unreachable};
        match error.filter(|error| matches!(error.kind, Unreachable | Interrupted)) {
            Some(error) => self.fail(error),
            None => {
                if self.health.lock().reachable.replace(true) == Some(false) {
                    tracing::info!(project = %self.project, server = %self.name(), "the server is back");
                }
            }
        }
    }

    pub(super) fn fail(&self, error: &UpstreamError) {
        let detail = error.detail.as_ref().map(|detail| format!("\n{detail}")).unwrap_or_default();
        let cause = shorten(&mask::text(&format!("{}{detail}", error.message)), 2000);
        let mut health = self.health.lock();
        if health.reachable.replace(false) != Some(false) {
            tracing::warn!(project = %self.project, server = %self.name(), ?cause, "the server is unavailable");
        }
        health.last_error = Some((SystemTime::now(), cause));
    }
}
