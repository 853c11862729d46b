//! Finds the credential with which an owner reaches a server.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, SystemTime};

use super::Credentials;
use super::automatic::{self, fits};
use super::refresh::Renewal;
use crate::ports::{Upstream, UpstreamError};
use crate::registry::{DISCOVERED_AUTH, ServerEntry};
use crate::secrets::Redactor;
use crate::{Account, AuthLevel, Caller, Credential, Error, OAuthGrant, Owner, Secret};

/// A token this close to its end is not sent any more.
const EXPIRY_MARGIN: Duration = Duration::from_secs(2);
const MAX_EARLY_REFRESH: Duration = Duration::from_secs(120);

/// The way to a server, and the secrets to keep out of its answers.
#[derive(Clone)]
pub(crate) struct Access {
    pub(crate) upstream: Upstream,
    pub(crate) redactor: Arc<Redactor>,
    /// Of two credentials of one account, the one with the higher number was read later.
    pub(crate) read: u64,
    /// The caller's own token, for an exchange after a 401. It is no part of `upstream`, so no server gets it.
    subject: Option<Arc<Secret>>,
}

impl Access {
    /// `None` when the credential was given for another recipient, or lacks something that the server needs.
    pub(super) fn with_credential(
        server: &ServerEntry,
        account: &Account,
        credential: Credential,
        read: u64,
    ) -> Option<Self> {
        let auth = server.auth().unwrap_or(&DISCOVERED_AUTH);
        let lacks_tokens = auth.oauth.is_some() && credential.oauth.is_none();
        if !fits(server, &credential) || !auth.is_filled_by(&credential) || lacks_tokens {
            return None;
        }
        let credential = Credential { oauth: credential.oauth.filter(|_| auth.oauth.is_some()), ..credential };
        let upstream = Upstream {
            account: account.clone(),
            server: server.definition.clone(),
            credential: Some(credential.into()),
        };
        Some(Self { redactor: Redactor::of(&upstream).into(), upstream, read, subject: None })
    }

    /// The same access with made-up values: for the secret fields, or for all where none is secret.
    pub(crate) fn decoy(&self, server: &ServerEntry) -> Option<Self> {
        let (auth, mut credential) = (server.auth()?, Credential::clone(self.upstream.credential.as_ref()?));
        let any_secret = auth.open_fields().any(|field| field.secret);
        for field in auth.open_fields().filter(|field| field.secret || !any_secret) {
            credential.fields.insert(field.name.clone(), format!("navigator-check-{:x}", rand::random::<u64>()).into());
        }
        Self::with_credential(server, &self.upstream.account, credential, 0)
    }

    pub(crate) fn owner(&self) -> &Owner {
        &self.upstream.account.owner
    }

    pub(crate) fn credential_id(&self) -> Option<&str> {
        self.upstream.credential.as_ref().map(|credential| credential.id.as_str())
    }

    /// Whether it lacks the user that the server's `user_header` is for, as a health check's does.
    pub(crate) fn names_no_user(&self) -> bool {
        self.upstream.server.user_header.is_some() && *self.owner() == Owner::Project
    }

    pub(super) fn grant(&self) -> Option<&OAuthGrant> {
        self.upstream.credential.as_ref()?.oauth.as_ref()
    }

    /// The same credential on another owner's connection.
    fn used_by(mut self, owner: Owner, subject: Option<Arc<Secret>>) -> Self {
        (self.upstream.account.owner, self.subject) = (owner, subject);
        self
    }
}

/// An access in the cache, and the stored version of its credential.
#[derive(Clone)]
pub(super) struct Held {
    access: Access,
    pub(super) version: u64,
}

impl Held {
    /// Whether it is at the version that a read found. If so, it counts as found by that read.
    pub(super) fn renew(&mut self, version: u64, read: u64) -> bool {
        if self.version == version {
            self.access.read = self.access.read.max(read);
        }
        self.version == version
    }
}

/// Why an owner has no way to a server.
#[derive(Clone, Debug)]
pub(crate) enum NoAccess {
    /// It needs a user's credential, and the caller has no user.
    NoUser,
    /// The credential is missing, or its grant is dead.
    NotConnected,
    /// The store or the token endpoint failed. The credential is kept.
    Failed(Arc<Error>),
}

impl From<Error> for NoAccess {
    fn from(error: Error) -> Self {
        Self::Failed(error.into())
    }
}

/// Where the stored credential for an owner's connection is kept, if the server needs one.
pub(crate) fn credential_account(server: &ServerEntry, owner: &Owner) -> Option<Account> {
    let auth = server.auth().filter(|auth| auth.needs_stored_credential())?;
    Some(server.account(if auth.level == AuthLevel::User { owner.clone() } else { Owner::Project }))
}

/// Knows the secrets in a server's definition.
pub(crate) fn redactor_of(server: &ServerEntry) -> Arc<Redactor> {
    struct OfDefinition(Arc<Redactor>);
    let upstream = || Upstream::new(&server.project, server.definition.clone(), Owner::Project);
    server.attachment(|| OfDefinition(Redactor::of(&upstream()).into())).0.clone()
}

impl Credentials {
    /// An account's access with its stored credential, if it has one that was given for this server as it is now.
    pub(crate) async fn stored_access(&self, server: &ServerEntry, account: &Account) -> crate::Result<Option<Access>> {
        let current = |held: &Held| Arc::ptr_eq(&held.access.upstream.server, &server.definition);
        let read = || async {
            let read = self.next_read();
            let Some(stored) = self.store.credential(account).await? else { return Ok(None) };
            self.read_ahead();
            let access = Access::with_credential(server, account, stored.credential, read);
            Ok(access.map(|access| Held { access, version: stored.version }))
        };
        Ok(self.cache.get(account, current, read).await?.map(|held| held.access))
    }

    /// An owner's access, with tokens that are good for now.
    pub(crate) async fn access(self: &Arc<Self>, server: &Arc<ServerEntry>, owner: Owner) -> Result<Access, NoAccess> {
        self.access_for(server, owner, None).await
    }

    /// As [`access`](Self::access), for a caller who may have brought a token to exchange.
    pub(crate) async fn access_for(
        self: &Arc<Self>,
        server: &Arc<ServerEntry>,
        owner: Owner,
        caller: Option<&Caller>,
    ) -> Result<Access, NoAccess> {
        let Some(account) = credential_account(server, &owner) else {
            let upstream = Upstream::new(&server.project, server.definition.clone(), owner);
            return Ok(Access { upstream, redactor: redactor_of(server), read: 0, subject: None });
        };
        let is_automatic = automatic::settings(server).is_some();
        let subject =
            caller.filter(|_| is_automatic && server.is_user_level()).and_then(Caller::subject_token).cloned();
        let refresh = |spent: Option<&OAuthGrant>, early| {
            let (server, account, spent, subject) = (server.clone(), account.clone(), spent.cloned(), subject.clone());
            self.refresh(Renewal { server, account, spent, subject, early })
        };
        let stored = match self.stored_access(server, &account).await {
            Err(error) if is_automatic && error.kind() == crate::ErrorKind::Unreadable => None,
            stored => stored?,
        };
        let mut access = match stored {
            Some(access) => access,
            None if is_automatic => return Ok(refresh(None, false).await?.used_by(owner, subject)),
            None => return Err(NoAccess::NotConnected),
        };
        if let Some((grant, end)) = access.grant().and_then(|grant| Some((grant, grant.expires_at?))) {
            let left = end.duration_since(SystemTime::now()).unwrap_or_default();
            let lifetime = end.duration_since(grant.issued_at).unwrap_or_default();
            if !self.can_refresh(server, grant) {
                if left.is_zero() {
                    return Err(NoAccess::NotConnected);
                }
            } else if left <= EXPIRY_MARGIN.min(lifetime / 10) {
                access = refresh(Some(grant), false).await?;
            } else if left <= MAX_EARLY_REFRESH.min(lifetime / 5) {
                // The refresh runs as a task, and this call goes ahead with the token that is still good.
                drop(refresh(Some(grant), true));
            }
        }
        Ok(access.used_by(owner, subject))
    }

    /// Fails if the credential was revoked or replaced while its holder waited, so that it opens no new connection.
    pub(crate) async fn confirm(&self, server: &ServerEntry, access: &Access) -> Result<(), NoAccess> {
        let Some(held) = &access.upstream.credential else { return Ok(()) };
        let account = credential_account(server, &access.upstream.account.owner).ok_or(NoAccess::NotConnected)?;
        let stored = self.stored_access(server, &account).await?;
        match stored.ok_or(NoAccess::NotConnected)?.upstream.credential {
            Some(now) if now.id == held.id => Ok(()),
            _ => Err(Error::unavailable("the credential was replaced during the request").into()),
        }
    }

    /// After a 401: the access with a new token, when there is one to be had.
    pub(crate) async fn renew(
        self: &Arc<Self>,
        server: &Arc<ServerEntry>,
        refused: &Access,
        error: &UpstreamError,
    ) -> Result<Option<Access>, NoAccess> {
        if error.challenge.as_ref().is_some_and(|challenge| challenge.to_lowercase().contains("bearer")) {
            self.registry.require_oauth(server);
        }
        let owner = &refused.upstream.account.owner;
        let spent = refused.grant().filter(|grant| self.can_refresh(server, grant)).cloned();
        let Some(account) = credential_account(server, owner).filter(|_| spent.is_some()) else { return Ok(None) };
        let subject = refused.subject.clone();
        let renewal = Renewal { server: server.clone(), account, spent, subject: subject.clone(), early: false };
        Ok(Some(self.refresh(renewal).await?.used_by(owner.clone(), subject)))
    }

    pub(super) fn can_refresh(&self, server: &ServerEntry, grant: &OAuthGrant) -> bool {
        (grant.refresh_token.is_some() || automatic::settings(server).is_some()) && self.authorizer.is_some()
    }

    pub(super) fn next_read(&self) -> u64 {
        self.reads.fetch_add(1, Ordering::Relaxed) + 1
    }
}
