//! Refreshes OAuth tokens: once per credential, however many calls and replicas race.
//!
//! A provider that rotates refresh tokens signs the user out if one is used twice, or if its successor is lost. So a
//! refresh runs as a task that no caller can cancel, under a lease in the store, and reads the tokens again once it
//! holds that lease.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};

use super::access::{Access, Miss};
use super::server_state::ServerState;
use super::{Engine, guard};
use crate::ports::{RefreshRequest, StateEntry};
use crate::{Account, Credential, Digest, Error, ErrorKind, OAuthGrant, Result};

const REFRESH_DEADLINE: Duration = Duration::from_secs(20);
/// Longer than a refresh and storing its result.
const LEASE: Duration = Duration::from_secs(60);
/// How long new tokens are held for a store that is down. Calls don't wait that long.
const STORE_PATIENCE: Duration = Duration::from_secs(3600);
const CALLERS_PATIENCE: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(100);

type Flight = Shared<BoxFuture<'static, Result<Access, Miss>>>;

#[derive(Default)]
pub(super) struct Refreshes(Mutex<HashMap<Account, Flight>>);

impl Refreshes {
    /// Waits for those under way, since the provider may already have spent their old tokens.
    pub(super) async fn finish(&self) {
        let flights: Vec<_> = self.0.lock().values().cloned().collect();
        let _ = timeout(REFRESH_DEADLINE, futures::future::join_all(flights)).await;
    }
}

impl Engine {
    /// Starts or joins the refresh that replaces `spent`.
    pub(super) fn refresh(self: &Arc<Self>, server: &Arc<ServerState>, account: Account, spent: &OAuthGrant) -> Flight {
        let start = |account: &Account| {
            let (engine, server, account, spent) = (self.clone(), server.clone(), account.clone(), spent.clone());
            let task = self.tasks.spawn(async move {
                let credential = engine.refresh_under_lease(&server, &account, &spent).await;
                engine.credentials.invalidate(Some(&account));
                engine.refreshes.0.lock().remove(&account);
                let credential = credential.map_err(|error| Miss::Credential(error.into()))?;
                credential
                    .and_then(|credential| Access::with_credential(&server, &account, credential))
                    .ok_or(Miss::NotConnected)
            });
            let stopped = || Miss::Credential(Error::unavailable("the token refresh has not finished").into());
            timeout(CALLERS_PATIENCE, task)
                .map(move |joined| joined.ok().and_then(Result::ok).unwrap_or_else(|| Err(stopped())))
                .boxed()
                .shared()
        };
        self.refreshes.0.lock().entry(account).or_insert_with_key(start).clone()
    }

    async fn refresh_under_lease(
        &self,
        server: &ServerState,
        account: &Account,
        spent: &OAuthGrant,
    ) -> Result<Option<Credential>> {
        let owner = account.owner.user().map(|user| format!("user/{user}")).unwrap_or_default();
        let key = format!("refresh/{}", Digest::of([account.project.as_str(), account.server.folded(), &owner]));
        let lease = StateEntry::new(key, "held", Some(LEASE));
        let began = Instant::now();
        while !guard::prompt(self.ports.state.claim_state(&lease)).await? {
            let stored =
                guard::prompt(self.ports.credentials.credential(account)).await?.map(|stored| stored.credential);
            if stored.as_ref().is_none_or(|credential| credential.oauth.as_ref() != Some(spent)) {
                return Ok(stored);
            }
            if began.elapsed() > REFRESH_DEADLINE {
                return Err(Error::unavailable("another replica has not finished refreshing the token"));
            }
            sleep(POLL).await;
        }
        let claimed = Instant::now();
        let refreshed = self.refresh_tokens(server, account, spent).await;
        // After its end the lease may be someone else's.
        if claimed.elapsed() < LEASE {
            guard::logged("ending a lease", guard::prompt(self.ports.state.take_state(&lease.key)).await);
        }
        refreshed
    }

    async fn refresh_tokens(
        &self,
        server: &ServerState,
        account: &Account,
        spent: &OAuthGrant,
    ) -> Result<Option<Credential>> {
        let stored = guard::prompt(self.ports.credentials.credential(account)).await?.map(|stored| stored.credential);
        let still_spent = stored.as_ref().is_some_and(|credential| credential.oauth.as_ref() == Some(spent));
        let Some(authorizer) = self.ports.authorizer.as_ref().filter(|_| still_spent) else { return Ok(stored) };
        let request = RefreshRequest::new(account.clone(), server.definition.clone(), spent.clone());
        let grant = match guard::within(REFRESH_DEADLINE, authorizer.refresh(request)).await {
            Ok(grant) => {
                Some(OAuthGrant { refresh_token: grant.refresh_token.or_else(|| spent.refresh_token.clone()), ..grant })
            }
            Err(error) if error.kind() == ErrorKind::Denied => {
                tracing::info!(project = %account.project, server = %account.server, %error, "an OAuth grant has ended");
                None
            }
            Err(error) => return Err(error),
        };
        let began = Instant::now();
        loop {
            match guard::prompt(self.replace_grant(account, spent, grant.as_ref())).await {
                Err(error)
                    if error.kind() == ErrorKind::Unavailable
                        && began.elapsed() < STORE_PATIENCE
                        && !self.stop.is_cancelled() =>
                {
                    sleep(POLL * 5).await
                }
                stored => return stored,
            }
        }
    }

    /// Stores the new grant, unless the user disconnected or signed in again meanwhile.
    async fn replace_grant(
        &self,
        account: &Account,
        spent: &OAuthGrant,
        grant: Option<&OAuthGrant>,
    ) -> Result<Option<Credential>> {
        loop {
            let Some(stored) = self.ports.credentials.credential(account).await? else { return Ok(None) };
            if stored.credential.oauth.as_ref() != Some(spent) {
                return Ok(Some(stored.credential));
            }
            let credential = Credential { oauth: grant.cloned(), ..stored.credential };
            if self.ports.credentials.swap_credential(account, stored.version, &credential).await? {
                return Ok(Some(credential));
            }
            tokio::task::yield_now().await;
        }
    }
}
