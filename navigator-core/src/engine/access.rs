//! Finds the credential with which an owner reaches a server.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::Engine;
use super::server_state::{DISCOVERED_AUTH, ServerState};
use crate::ports::{Upstream, UpstreamError};
use crate::redact::Redactor;
use crate::{Account, AuthLevel, Credential, Error, OAuthGrant, Owner};

/// A token this close to its end is not sent any more.
const EXPIRY_MARGIN: Duration = Duration::from_secs(2);
const MAX_EARLY_REFRESH: Duration = Duration::from_secs(120);

/// The way to a server, and the secrets to keep out of its answers.
#[derive(Clone)]
pub(crate) struct Access {
    pub(crate) upstream: Upstream,
    pub(crate) redactor: Arc<Redactor>,
}

impl Access {
    /// `None` when the credential was given for another recipient, or lacks something that the server needs.
    pub(super) fn with_credential(server: &ServerState, account: &Account, credential: Credential) -> Option<Self> {
        let auth = server.auth().unwrap_or(&DISCOVERED_AUTH);
        let has_fields = auth
            .open_fields()
            .all(|field| credential.fields.get(&field.name).is_some_and(|value| field.check(value).is_ok()));
        if credential.audience != server.audience || !has_fields || (auth.oauth.is_some() && credential.oauth.is_none())
        {
            return None;
        }
        let credential = Credential { oauth: credential.oauth.filter(|_| auth.oauth.is_some()), ..credential };
        let upstream = Upstream {
            account: account.clone(),
            server: server.definition.clone(),
            credential: Some(credential.into()),
        };
        Some(Self { redactor: Redactor::of(&upstream).into(), upstream })
    }

    pub(super) fn grant(&self) -> Option<&OAuthGrant> {
        self.upstream.credential.as_ref()?.oauth.as_ref()
    }

    /// The same credential on another owner's connection.
    fn used_by(mut self, owner: Owner) -> Self {
        self.upstream.account.owner = owner;
        self
    }
}

/// Why a server's tools can't be had.
#[derive(Clone, Debug)]
pub(crate) enum Miss {
    /// It needs a user's credential, and the caller has no user.
    NoUser,
    /// The credential is missing, or its grant is dead.
    NotConnected,
    /// The store or the token endpoint failed. The credential is kept.
    Credential(Arc<Error>),
    Upstream(UpstreamError),
}

impl ServerState {
    /// Where the stored credential for an owner's connection is kept, if the server needs one.
    pub(crate) fn credential_account(&self, owner: &Owner) -> Option<Account> {
        let auth = self.auth().filter(|auth| auth.needs_stored_credential())?;
        Some(self.account(if auth.level == AuthLevel::User { owner.clone() } else { Owner::Project }))
    }
}

impl Engine {
    /// An account's access with its stored credential, if it has one that was given for this server as it is now.
    pub(crate) async fn stored_access(&self, server: &ServerState, account: &Account) -> crate::Result<Option<Access>> {
        let current = |access: &Access| Arc::ptr_eq(&access.upstream.server, &server.definition);
        let read = || async {
            let stored = self.ports.credentials.credential(account).await?;
            Ok(stored.and_then(|stored| Access::with_credential(server, account, stored.credential)))
        };
        self.credentials.get(account, current, read).await
    }

    /// An owner's access, with tokens that are good for now.
    pub(crate) async fn access(self: &Arc<Self>, server: &Arc<ServerState>, owner: Owner) -> Result<Access, Miss> {
        let Some(account) = server.credential_account(&owner) else {
            let upstream = Upstream::new(&server.project, server.definition.clone(), owner);
            return Ok(Access { upstream, redactor: server.redactor.clone() });
        };
        let stored = self.stored_access(server, &account).await.map_err(|error| Miss::Credential(error.into()))?;
        let mut access = stored.ok_or(Miss::NotConnected)?;
        if let Some((grant, end)) = access.grant().and_then(|grant| Some((grant, grant.expires_at?))) {
            let left = end.duration_since(SystemTime::now()).unwrap_or_default();
            let lifetime = end.duration_since(grant.issued_at).unwrap_or_default();
            if !self.can_refresh(grant) {
                if left.is_zero() {
                    return Err(Miss::NotConnected);
                }
            } else if left <= EXPIRY_MARGIN.min(lifetime / 10) {
                access = self.refresh(server, account, grant).await?;
            } else if left <= MAX_EARLY_REFRESH.min(lifetime / 5) {
                // The refresh runs as a task, and this call goes ahead with the token that is still good.
                drop(self.refresh(server, account, grant));
            }
        }
        Ok(access.used_by(owner))
    }

    /// Fails if the credential was revoked or replaced while its holder waited, so that it opens no new connection.
    pub(super) async fn confirm(&self, server: &ServerState, access: &Access) -> Result<(), Miss> {
        let Some(held) = &access.upstream.credential else { return Ok(()) };
        let account = server.credential_account(&access.upstream.account.owner).ok_or(Miss::NotConnected)?;
        let stored = self.stored_access(server, &account).await.map_err(|error| Miss::Credential(error.into()))?;
        match stored.ok_or(Miss::NotConnected)?.upstream.credential {
            Some(now) if now.id == held.id => Ok(()),
            _ => Err(Miss::Credential(Error::unavailable("the credential was replaced during the request").into())),
        }
    }

    /// After a 401: the access with a new token, when there is one to be had.
    pub(super) async fn renew(
        self: &Arc<Self>,
        server: &Arc<ServerState>,
        refused: &Access,
        error: &UpstreamError,
    ) -> Result<Option<Access>, Miss> {
        if server.discover_auth(error) {
            self.announce_list_change(&server.project, None);
        }
        let owner = &refused.upstream.account.owner;
        match refused.grant().filter(|grant| self.can_refresh(grant)).zip(server.credential_account(owner)) {
            Some((grant, account)) => Ok(Some(self.refresh(server, account, grant).await?.used_by(owner.clone()))),
            None => Ok(None),
        }
    }

    pub(super) fn can_refresh(&self, grant: &OAuthGrant) -> bool {
        grant.refresh_token.is_some() && self.ports.authorizer.is_some()
    }
}
