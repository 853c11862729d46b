//! Connecting and disconnecting accounts.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::SystemTime;

use futures::future::try_join_all;

use super::projects::ProjectState;
use super::server_state::{DISCOVERED_AUTH, ServerState};
use super::view::View;
use super::{Engine, Navigator, guard};
use crate::{
    Account, Auth, AuthLevel, Caller, Credential, Error, OAuthGrant, Owner, ProjectId, Result, Secret, Server,
};

/// A server that needs a stored credential, and whether one owner has supplied it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Connection {
    /// The server.
    pub server: Arc<Server>,
    /// What it needs, as configured or as its challenge showed.
    pub auth: Auth,
    /// Whether a whole credential is stored that has neither ended nor been refused.
    pub connected: bool,
    /// The scopes of the stored OAuth tokens.
    pub scopes: Vec<String>,
}

impl Engine {
    /// The server of an account and what it needs, if that owner is the one to supply it.
    fn supplied_by(&self, account: &Account) -> Result<(Arc<ServerState>, Auth)> {
        let server = self.server(&account.project, &account.server)?;
        // A challenge may have been seen only by another replica, or before a restart.
        let auth = server.auth().or_else(|| server.may_discover_auth().then(|| &*DISCOVERED_AUTH));
        let auth = auth.filter(|auth| auth.needs_stored_credential()).cloned();
        let problem = match (auth, &account.owner) {
            (None, _) => "takes no stored credential",
            (Some(auth), Owner::Project) if auth.level == AuthLevel::User => "takes a credential from each user",
            (Some(auth), Owner::User(_)) if auth.level == AuthLevel::Project => "takes one credential for the project",
            (Some(auth), _) => return Ok((server, auth)),
        };
        Err(Error::invalid(format!("server `{}` {problem}", server.name())))
    }

    pub(crate) async fn is_connected(&self, server: &ServerState, account: &Account) -> Result<bool> {
        let Some(access) = self.stored_access(server, account).await? else { return Ok(false) };
        let ended = |grant: &OAuthGrant| {
            !self.can_refresh(grant) && grant.expires_at.is_some_and(|end| end <= SystemTime::now())
        };
        let refused = |credential: &Arc<Credential>| server.refuses(&account.owner, &credential.id);
        Ok(!access.grant().is_some_and(ended) && !access.upstream.credential.as_ref().is_some_and(refused))
    }

    pub(crate) async fn connections(self: &Arc<Self>, view: &View) -> Result<Vec<Connection>> {
        self.await_discovery(view).await;
        self.adopt_challenges(view).await?;
        let servers =
            view.servers().filter_map(|server| Some((server, server.auth().filter(|_| server.is_user_level())?)));
        try_join_all(servers.map(async |(server, auth)| {
            let account = server.owner(view.caller.user()).map(|owner| server.account(owner));
            self.connection(server, auth.clone(), account.as_ref()).await
        }))
        .await
    }

    async fn connection(&self, server: &ServerState, auth: Auth, account: Option<&Account>) -> Result<Connection> {
        let mut connection =
            Connection { server: server.definition.clone(), auth, connected: false, scopes: Vec::new() };
        if let Some(account) = account {
            connection.connected = self.is_connected(server, account).await?;
            let access = self.stored_access(server, account).await?;
            connection.scopes = access.and_then(|access| Some(access.grant()?.scopes.clone())).unwrap_or_default();
        }
        Ok(connection)
    }

    /// Changes part of a credential. It gets a new id, so that nothing from the old one's connection carries over.
    async fn amend(self: &Arc<Self>, account: &Account, change: impl Fn(&mut Credential)) -> Result<()> {
        let (server, auth) = self.supplied_by(account)?;
        let store = &self.ports.credentials;
        guard::prompt(async {
            loop {
                // A credential that can't be read is replaced, which is how a user recovers from a lost key.
                let stored = match store.credential(account).await {
                    Err(error) if error.kind() == crate::ErrorKind::Unreadable => None,
                    stored => stored?,
                };
                let mut credential = Credential::new(&server.audience);
                if let Some(old) =
                    stored.as_ref().map(|stored| &stored.credential).filter(|old| old.audience == server.audience)
                {
                    credential.fields = old.fields.clone();
                    credential.fields.retain(|name, _| auth.open_fields().any(|field| field.name == *name));
                    credential.oauth = old.oauth.clone().filter(|_| auth.oauth.is_some());
                }
                change(&mut credential);
                check(&server, &auth, &credential)?;
                match stored {
                    Some(stored) if store.swap_credential(account, stored.version, &credential).await? => return Ok(()),
                    Some(_) => tokio::task::yield_now().await,
                    None => return store.put_credential(account, &credential).await,
                }
            }
        })
        .await?;
        self.connected(&server, account);
        Ok(())
    }

    fn connected(self: &Arc<Self>, server: &Arc<ServerState>, account: &Account) {
        self.credentials.invalidate(Some(account));
        self.announce_list_change(&account.project, account.owner.user());
        self.schedule.connected(server, account);
        if account.owner == Owner::Project {
            server.listings.lock().clear();
            self.tend(server);
        }
    }

    /// Drops the tool lists and connections that use an account's credential.
    async fn hang_up(&self, account: &Account) -> Result<()> {
        // A project's credential may be in use on each user's connection.
        let only = Some(&account.owner).filter(|owner| owner.user().is_some());
        if let Ok(server) = self.server(&account.project, &account.server) {
            let mut listings = server.listings.lock();
            match only {
                Some(owner) => drop(listings.pop(owner)),
                None => listings.clear(),
            }
        }
        let Some(connector) = &self.ports.connector else { return Ok(()) };
        guard::contained(connector.disconnect(&account.project, &account.server, only)).await
    }

    /// Closes what is still open under credentials that another process has revoked, and drops the examples that
    /// were on their way to the store then.
    pub(super) async fn hang_up_revoked(&self, project: &ProjectState) -> Result<()> {
        let mut in_use = HashSet::new();
        for server in &project.servers {
            let listings = server.listings.lock();
            in_use.extend(
                listings
                    .iter()
                    .filter(|(_, listing)| listing.credential.is_some())
                    .filter_map(|(owner, _)| server.credential_account(owner)),
            );
        }
        if !in_use.is_empty() {
            for account in guard::prompt(self.ports.credentials.accounts(&project.definition.id)).await? {
                in_use.remove(&account);
            }
        }
        for revoked in in_use {
            let deleted = self.delete_examples(&revoked.project, Some(&revoked.server), revoked.owner.user()).await;
            guard::logged("dropping a revoked account's examples", deleted);
            self.hang_up(&revoked).await?;
        }
        Ok(())
    }

    /// Removes an account's credential and all that was made with it. The server need not exist any more.
    pub(super) async fn disconnect(&self, account: &Account) -> Result<bool> {
        let deleted = guard::prompt(self.ports.credentials.delete_credential(account)).await;
        self.credentials.invalidate(Some(account));
        let deleted = deleted?;
        // What users made with their own credentials does not go with one that the project never had.
        if !deleted && account.owner == Owner::Project && self.supplied_by(account).is_err() {
            return Ok(false);
        }
        self.hang_up(account).await?;
        let mut cards = vec![account.clone()];
        if account.owner == Owner::Project {
            let schedule = guard::prompt(self.ports.cards.card_schedule(&account.project)).await?;
            cards.extend(schedule.into_iter().map(|(card, _)| card).filter(|card| card.server == account.server));
        }
        for card in &cards {
            guard::prompt(self.ports.cards.delete_card(card)).await?;
            self.covers.invalidate(Some(card));
            self.schedule.forget(card);
        }
        self.delete_examples(&account.project, Some(&account.server), account.owner.user()).await?;
        self.announce_list_change(&account.project, account.owner.user());
        Ok(deleted)
    }
}

fn check(server: &ServerState, auth: &Auth, credential: &Credential) -> Result<()> {
    if credential.audience != server.audience {
        return Err(Error::invalid(format!("the credential was given for another address of `{}`", server.name())));
    }
    if let Some(grant) = &credential.oauth {
        auth.oauth.as_ref().ok_or_else(|| Error::invalid(format!("server `{}` does not take OAuth", server.name())))?;
        crate::AuthField::bearer().check(&grant.access_token)?;
    }
    credential.fields.iter().try_for_each(|(name, value)| match auth.open_fields().find(|field| field.name == *name) {
        Some(field) => field.check(value),
        None => {
            let names: Vec<_> = auth.open_fields().map(|field| format!("`{}`", field.name)).collect();
            let takes = if names.is_empty() { "no fields".to_owned() } else { format!("only {}", names.join(", ")) };
            Err(Error::invalid(format!("server `{}` takes {takes}", server.name())))
        }
    })
}

/// Credentials. A change takes effect on this engine's next call, and on other replicas within two seconds.
impl Navigator {
    /// The user-level servers that a caller may use.
    pub async fn connections(&self, caller: &Caller) -> Result<Vec<Connection>> {
        self.engine.connections(&self.engine.view(caller)?).await
    }

    /// The state of one account. It fails if that owner is not the one to supply the server's credential.
    pub async fn connection(&self, account: &Account) -> Result<Connection> {
        let (server, auth) = self.engine.supplied_by(account)?;
        self.engine.connection(&server, auth, Some(account)).await
    }

    /// Every account in a project that has a stored credential.
    pub async fn accounts(&self, project: &ProjectId) -> Result<Vec<Account>> {
        self.engine.project(project)?;
        guard::prompt(self.engine.ports.credentials.accounts(project)).await
    }

    /// Sets an account's whole credential.
    pub async fn set_credential(&self, account: &Account, credential: Credential) -> Result<()> {
        let (server, auth) = self.engine.supplied_by(account)?;
        check(&server, &auth, &credential)?;
        guard::prompt(self.engine.ports.credentials.put_credential(account, &credential)).await?;
        self.engine.connected(&server, account);
        Ok(())
    }

    /// Sets the value of every field that the server leaves open, and keeps the account's OAuth tokens.
    pub async fn set_credential_fields(&self, account: &Account, fields: BTreeMap<String, Secret>) -> Result<()> {
        let (server, auth) = self.engine.supplied_by(account)?;
        if let Some(field) = auth.open_fields().find(|field| !fields.contains_key(&field.name)) {
            return Err(Error::invalid(format!("server `{}` needs a value for `{}`", server.name(), field.name)));
        }
        if fields.is_empty() {
            return Err(Error::invalid(format!("server `{}` takes no fields", server.name())));
        }
        self.engine.amend(account, |credential| credential.fields = fields.clone()).await
    }

    /// Sets an account's OAuth tokens, and keeps its fields. `audience` is the [`Server::audience`] at the time when
    /// the sign-in began.
    pub async fn set_oauth_grant(&self, account: &Account, audience: &str, grant: OAuthGrant) -> Result<()> {
        let change = |credential: &mut Credential| {
            (credential.audience, credential.oauth) = (audience.to_owned(), Some(grant.clone()))
        };
        self.engine.amend(account, change).await
    }

    /// Removes an account's credential, connection, tool list, card and examples. Says whether there was a credential.
    pub async fn revoke_credential(&self, account: &Account) -> Result<bool> {
        self.engine.project(&account.project)?;
        let revoked = self.engine.disconnect(account).await?;
        // A server that has left the project may still have credentials. Otherwise its name is a mistake.
        if !revoked {
            self.engine.server(&account.project, &account.server)?;
        }
        Ok(revoked)
    }
}
