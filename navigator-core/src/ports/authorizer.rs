use std::sync::Arc;

use async_trait::async_trait;

use crate::{Account, Caller, OAuthGrant, Result, Server, ServerName};

/// Makes authentication links and refreshes tokens, so that the engine need not know OAuth.
#[async_trait]
pub trait Authorizer: Send + Sync + 'static {
    /// A URL where the caller's user connects servers. It expires, and holds no personal data.
    async fn link(&self, request: LinkRequest) -> Result<String>;

    /// Trades the refresh token for new tokens.
    ///
    /// The engine makes one such call at a time per account, across replicas, and gives it 20 seconds. An error of
    /// kind [`Denied`](crate::ErrorKind::Denied) means that the grant is dead; after any other the tokens are kept.
    async fn refresh(&self, request: RefreshRequest) -> Result<OAuthGrant>;
}

/// Asks for an authentication link.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LinkRequest {
    /// Who needs it. The engine asks only for a caller with a user.
    pub caller: Caller,
    /// The refusal that led to this request.
    pub challenge: Option<Challenge>,
}

/// A server's refusal of a call.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Challenge {
    /// The server.
    pub server: ServerName,
    /// Its `WWW-Authenticate` header, which may ask for more scopes.
    pub header: String,
}

impl Challenge {
    /// A server's header.
    pub fn new(server: impl Into<ServerName>, header: impl Into<String>) -> Self {
        Self { server: server.into(), header: header.into() }
    }
}

impl LinkRequest {
    /// A request without a challenge.
    pub fn new(caller: Caller) -> Self {
        Self { caller, challenge: None }
    }
}

/// Asks for new tokens.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RefreshRequest {
    /// Whose tokens they are.
    pub account: Account,
    /// The server that they are for.
    pub server: Arc<Server>,
    /// The current tokens.
    pub grant: OAuthGrant,
}

impl RefreshRequest {
    /// A request.
    pub fn new(account: Account, server: Arc<Server>, grant: OAuthGrant) -> Self {
        Self { account, server, grant }
    }
}
