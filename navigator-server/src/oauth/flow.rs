//! Connecting one account with the authorization code grant.

use navigator_core::{Account, Error, OAuth, OAuthGrant, Result, Secret, Server};
use serde::{Deserialize, Serialize};
use url::Url;

use super::Links;
use super::address::Reach;
use super::authorization::{Answer, Authorization};
use super::challenge::Challenge;
use super::client::Issuer;
use super::discovery::{Discovered, OFFLINE, discover};
use super::links::account_id;
use super::metadata::parse;
use super::records::{Record, encode};
use super::web::vet;

/// What an authorization is for.
#[derive(Serialize, Deserialize)]
pub(crate) struct Connecting {
    /// The token of the link that it began on.
    pub(crate) link: String,
    pub(crate) account: Account,
    /// The server's audience when it began.
    pub(crate) audience: String,
    issuer: Issuer,
    scopes: Vec<String>,
}

impl Record for Connecting {
    const KIND: &str = "oauth-state";
}

/// An account, and how its server takes OAuth.
pub(crate) struct Target<'a> {
    pub(crate) account: &'a Account,
    pub(crate) server: &'a Server,
    pub(crate) oauth: &'a OAuth,
    /// The scopes that the account holds now.
    pub(crate) granted: &'a [String],
}

impl Links {
    /// Returns where to send the browser.
    pub(crate) async fn begin(&self, target: &Target<'_>, link: &str, browser: &Secret) -> Result<Url> {
        let Target { account, server, oauth, granted } = *target;
        let reach = Reach::of(server, oauth);
        let refusal = self.challenge(account).await?;
        let Discovered { metadata, resource, scopes } = discover(&self.web, server, oauth, refusal, granted).await?;
        // Better to refuse now than after the user has consented.
        for endpoint in [&metadata.authorization_endpoint, &metadata.token_endpoint] {
            vet(&reach, &parse(endpoint)?).await?;
        }
        let (client, source, callback) = self.choose_client(account, oauth, &reach, &metadata, &scopes).await?;

        let (client_id, scope) = (client.id.clone(), scopes.join(" "));
        let mut parameters = vec![("client_id", client_id.as_str())];
        parameters.extend(resource.as_deref().map(|resource| ("resource", resource)));
        parameters.extend((!scope.is_empty()).then_some(("scope", scope.as_str())));
        // OpenID Connect ignores a request for offline access without this.
        parameters.extend(scopes.iter().any(|scope| scope == OFFLINE).then_some(("prompt", "consent")));

        let issuer = Issuer {
            id: metadata.issuer.clone(),
            token_endpoint: metadata.token_endpoint.clone(),
            resource: resource.clone(),
            client,
            source,
        };
        let purpose =
            Connecting { link: link.to_owned(), account: account.clone(), audience: server.audience(), issuer, scopes };
        let (topic, redirect_uri) = (account_id(account), self.redirect_uri(&callback));
        let (entry, url) = Authorization::begin(purpose, browser, &topic, &metadata, redirect_uri, &parameters)?;
        self.records.put(entry.about(&account.project, account.owner.user())).await?;
        Ok(url)
    }

    /// Trades the code that arrived at `callback` for a grant.
    pub(crate) async fn finish(
        &self,
        target: &Target<'_>,
        trip: &Authorization<Connecting>,
        answer: &Answer,
        callback: &str,
    ) -> Result<OAuthGrant> {
        let Target { account, server, oauth, .. } = *target;
        let Connecting { audience, issuer, scopes, .. } = &trip.purpose;
        if *audience != server.audience() {
            return Err(Error::denied("the server's address changed while you were signing in"));
        }
        let parameters = trip.redeem(answer, &self.redirect_uri(callback))?;
        let tokens = self.request_tokens(account, oauth, &Reach::of(server, oauth), issuer, &parameters).await?;
        self.records.take::<Challenge>(&[&account_id(account)]).await?;
        Ok(tokens.into_grant(encode(issuer), scopes.clone(), None))
    }
}
