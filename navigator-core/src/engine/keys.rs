//! API keys: making them, and turning one into a caller.

use std::time::SystemTime;

use super::store_cache::StoreCache;
use super::{Navigator, guard};
use crate::ports::ApiKey;
use crate::{Caller, Digest, Error, InstanceId, ProjectId, Result, Secret, UserId};

/// What a key opens.
#[derive(Clone)]
pub(super) struct Grant {
    pub(super) project: ProjectId,
    instance: InstanceId,
    user: Option<UserId>,
    expires_at: Option<SystemTime>,
}

impl Grant {
    pub(super) fn lasting(project: &ProjectId, instance: &InstanceId, user: Option<UserId>) -> Self {
        Self { project: project.clone(), instance: instance.clone(), user, expires_at: None }
    }
}

pub(super) type KeyCache = StoreCache<Digest, Grant>;

/// Stored keys are found by this hash, so it must never change. They are random, so a slow hash would add nothing.
pub(super) fn hash_key(key: &str) -> Digest {
    Digest::of(["navigator api key", key])
}

/// API keys. A revocation takes effect on this engine at once, and on other replicas within two seconds.
impl Navigator {
    /// The caller that a key and a claimed user stand for. A key that is pinned to a user needs no claim.
    ///
    /// An unknown, revoked or expired key is [`NotFound`](crate::ErrorKind::NotFound). A pinned key with another
    /// user, or a paused navigator, is [`Denied`](crate::ErrorKind::Denied).
    pub async fn authenticate(&self, key: &str, user: Option<UserId>) -> Result<Caller> {
        let (engine, hash) = (&self.engine, hash_key(key));
        let configured = engine.registry.read().keys.get(&hash).cloned();
        let read = || async {
            let found = engine.ports.keys.find_key(hash).await?;
            Ok(found.map(|key| Grant {
                project: key.project,
                instance: key.instance,
                user: key.user,
                expires_at: key.expires_at,
            }))
        };
        let grant = match configured {
            Some(grant) => grant,
            None => engine
                .keys
                .get(&hash, |_| true, read)
                .await?
                .ok_or_else(|| Error::not_found("the API key is not valid"))?,
        };
        if grant.expires_at.is_some_and(|end| end <= SystemTime::now()) {
            return Err(Error::not_found("the API key has expired"));
        }
        if grant.user.is_some() && user.is_some() && grant.user != user {
            return Err(Error::denied("the API key belongs to another user"));
        }
        let caller =
            grant.user.or(user).into_iter().fold(Caller::new(grant.project, grant.instance), Caller::with_user);
        engine.view(&caller).map(|view| view.caller)
    }

    /// Makes a key with these properties. Only its hash is kept, so this is the one time that it can be seen.
    pub async fn create_api_key(&self, key: &ApiKey) -> Result<Secret> {
        if !self.engine.project(&key.project)?.instances.contains_key(&key.instance) {
            return Err(Error::not_found(format!("project `{}` has no navigator `{}`", key.project, key.instance)));
        }
        let secret = Secret::new(format!("nav_{}", Secret::generate().expose()));
        guard::prompt(self.engine.ports.keys.add_key(hash_key(secret.expose()), key)).await?;
        Ok(secret)
    }

    /// A project's stored keys, oldest first. Those in instances' definitions are not among them.
    pub async fn api_keys(&self, project: &ProjectId) -> Result<Vec<ApiKey>> {
        self.engine.project(project)?;
        guard::prompt(self.engine.ports.keys.keys(project)).await
    }

    /// Ends a stored key, and says whether there was one with this id.
    pub async fn revoke_api_key(&self, project: &ProjectId, id: &str) -> Result<bool> {
        let deleted = guard::prompt(self.engine.ports.keys.delete_key(project, id)).await;
        self.engine.keys.invalidate(None);
        deleted
    }
}
