//! Trading a refresh token for new tokens.

use navigator_core::ports::RefreshRequest;
use navigator_core::{Error, OAuthGrant, Result};

use super::Links;
use super::address::Reach;
use super::records::decode;

impl Links {
    pub(super) async fn refresh_grant(&self, request: RefreshRequest) -> Result<OAuthGrant> {
        let RefreshRequest { account, server, grant, .. } = request;
        let (Some(refresh_token), Some(issuer)) = (grant.refresh_token, grant.issuer) else {
            return Err(Error::denied("the access token has ended, and can't be refreshed"));
        };
        let oauth = server.auth.as_ref().and_then(|auth| auth.oauth.clone()).unwrap_or_default();
        let parameters = [("grant_type", "refresh_token"), ("refresh_token", refresh_token.expose())];
        let reach = Reach::of(&server, &oauth);
        let tokens = self.request_tokens(&account, &oauth, &reach, &decode(&issuer)?, &parameters).await?;
        Ok(tokens.into_grant(issuer, grant.scopes, Some(refresh_token)))
    }
}
