//! What the engine knows about one server while it runs.

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::SystemTime;

use lru::LruCache;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::Instant;
use url::Url;

use super::access::Access;
use super::catalog::Catalogs;
use super::listing::Listing;
use super::status::Outage;
use crate::ports::{Upstream, UpstreamError, UpstreamErrorKind};
use crate::redact::{Redactor, is_secret_setting};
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
    plain_url: bool,
    challenged: AtomicBool,
}

#[derive(Default)]
pub(super) struct Health {
    /// Whether the last attempt reached the server. `None` before the first.
    pub(super) reachable: Option<bool>,
    pub(super) last_error: Option<Outage>,
    /// Whether that error was the transport's, so that any answer shows that it is over.
    silent: bool,
    pub(super) warnings: Vec<String>,
    /// Whether the project has yet to supply its credential.
    pub(super) awaits_credential: bool,
}

fn is_transport_failure(error: &UpstreamError) -> bool {
    matches!(error.kind, UpstreamErrorKind::Unreachable | UpstreamErrorKind::Interrupted)
}

/// A long id in the path does not count as a key: servers with OAuth have those too.
fn is_plain_url(server: &Server) -> bool {
    let Transport::Http(http) = &server.transport else { return false };
    let has_key = |url: Url| {
        !url.username().is_empty()
            || url.password().is_some()
            || url.query_pairs().any(|(name, value)| is_secret_setting(&name, &value))
    };
    server.auth.is_none()
        && server.user_header.is_none()
        && !http.headers.iter().any(|(name, value)| is_secret_setting(name, value.expose()))
        && !Url::parse(http.url.expose()).is_ok_and(has_key)
}

impl ServerState {
    pub(super) fn new(project: &ProjectId, definition: Server, limits: &Limits) -> Self {
        let definition = Arc::new(definition);
        Self {
            project: project.clone(),
            audience: definition.audience(),
            redactor: Arc::new(Redactor::of(&Upstream::new(project, definition.clone(), Owner::Project))),
            plain_url: is_plain_url(&definition),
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
        self.plain_url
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
        match error.filter(|error| is_transport_failure(error)) {
            Some(error) => self.fail(error),
            None => {
                if self.health.lock().reachable.replace(true) == Some(false) {
                    tracing::info!(project = %self.project, server = %self.name(), "the server is back");
                }
            }
        }
    }

    /// Whether this access lacks the user that the server's `user_header` is for, as the health check's does.
    pub(super) fn names_no_user(&self, access: &Access) -> bool {
        self.definition.user_header.is_some() && access.upstream.account.owner == Owner::Project
    }

    /// Updates the server's health after a list has failed. A refusal of one user does not count against it.
    pub(super) fn observe_failed_list(&self, access: &Access, error: &UpstreamError) {
        use UpstreamErrorKind::{Forbidden, Rejected, Unauthorized};
        const INTERNAL_ERROR: i64 = -32603;
        match error.kind {
            Rejected(INTERNAL_ERROR) => self.fail(error),
            // This may be right, or may be about a wrong key. Users' own lists decide.
            Unauthorized | Forbidden | Rejected(_) if self.names_no_user(access) => {
                let cause = mask::excerpt(&error.message, 500);
                let mut health = self.health.lock();
                health.warnings = vec![format!("it lists no tools without a user: {cause}")];
                if health.reachable.is_none() || health.silent {
                    drop(health);
                    self.observe(None);
                }
            }
            Unauthorized | Forbidden if self.is_user_level() => self.observe(None),
            Forbidden if self.definition.user_header.is_some() => self.observe(None),
            _ => self.fail(error),
        }
    }

    fn fail(&self, error: &UpstreamError) {
        let detail = error.detail.as_ref().map(|detail| format!("\n{detail}")).unwrap_or_default();
        let cause = shorten(&mask::text(&format!("{}{detail}", error.message)), 2000);
        let mut health = self.health.lock();
        if health.reachable.replace(false) != Some(false) {
            tracing::warn!(project = %self.project, server = %self.name(), ?cause, "the server is unavailable");
        }
        health.last_error = Some(Outage { at: SystemTime::now(), cause });
        health.silent = is_transport_failure(error);
    }
}
