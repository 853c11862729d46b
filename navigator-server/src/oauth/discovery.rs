//! From a server's definition to its authorization server, its resource indicator and the scopes to ask for.

use navigator_core::{Error, OAuth, Result, Server};

use super::address::{Reach, site};
use super::challenge::Challenge;
use super::metadata::{Metadata, lists, parse, same_issuer};
use super::resource::Resource;
use super::web::Web;

pub(super) struct Discovered {
    pub(super) metadata: Metadata,
    /// Exactly as the server published it. The configured URL never stands in, since it may hold a secret.
    pub(super) resource: Option<String>,
    pub(super) scopes: Vec<String>,
}

/// `refusal` is the challenge that the owner last met, and `granted` the scopes that they hold.
pub(super) async fn discover(
    web: &Web,
    server: &Server,
    oauth: &OAuth,
    refusal: Option<Challenge>,
    granted: &[String],
) -> Result<Discovered> {
    let (reach, resource) = (Reach::of(server, oauth), Resource::of(server)?);
    let by_hand = oauth.authorization_url.clone().zip(oauth.token_url.clone());
    let mut challenge = resource.challenge(web, &reach).await?;
    // Some servers list their tools for anyone, and challenge only a call.
    if let Some(refusal) = refusal {
        challenge.resource_metadata = challenge.resource_metadata.or(refusal.resource_metadata);
        challenge.scopes.extend(refusal.scopes);
    }
    let published = match resource.metadata(web, &reach, &challenge).await {
        // Endpoints are set by hand where discovery is broken.
        Err(_) if by_hand.is_some() => None,
        published => published?,
    };
    let (indicator, issuers, supported) = published
        .map(|found| (Some(found.resource), found.authorization_servers, found.scopes_supported))
        .unwrap_or_default();
    let metadata = match by_hand {
        Some((authorization_url, token_url)) => Metadata::assumed(oauth.issuer.clone(), authorization_url, token_url),
        None => authorization_server(web, &reach, oauth, &issuers.unwrap_or_default(), resource.origin()).await?,
    };
    let mut scopes = select_scopes(&oauth.scopes, &challenge.scopes, &supported.unwrap_or_default(), granted);
    // Alone, it would replace the provider's default scopes.
    if !scopes.is_empty() && lists(&metadata.scopes_supported, OFFLINE) && !scopes.iter().any(|s| s == OFFLINE) {
        scopes.push(OFFLINE.to_owned());
    }
    Ok(Discovered { metadata, resource: indicator, scopes })
}

/// The scope that asks for a refresh token.
pub(super) const OFFLINE: &str = "offline_access";

async fn authorization_server(
    web: &Web,
    reach: &Reach,
    oauth: &OAuth,
    listed: &[String],
    own_origin: String,
) -> Result<Metadata> {
    let named = match &oauth.issuer {
        Some(issuer) if !listed.is_empty() && !listed.iter().any(|listed| same_issuer(listed, issuer)) => {
            return Err(Error::invalid("the server does not list the configured `issuer` as an authorization server"));
        }
        configured => configured.as_ref().or(listed.first()),
    };
    // In revision 2025-03-26 a server is its own authorization server, with default paths if it has no metadata.
    let issuer = named.unwrap_or(&own_origin);
    let place = site(&parse(issuer)?);
    match Metadata::discover(web, reach, issuer).await? {
        Some(metadata) if lists(&metadata.code_challenge_methods_supported, "S256") => Ok(metadata),
        Some(_) => Err(Error::invalid(format!("the authorization server at {place} does not offer PKCE with S256"))),
        None if named.is_some() => Err(Error::invalid(format!(
            "the authorization server at {place} publishes no metadata; \
             the operator can set `authorization_url` and `token_url`"
        ))),
        None => Ok(Metadata {
            registration_endpoint: Some(format!("{issuer}/register")),
            ..Metadata::assumed(Some(issuer.clone()), format!("{issuer}/authorize"), format!("{issuer}/token"))
        }),
    }
}

/// Configured scopes are also a ceiling: a server can't talk a user into granting more than the operator chose.
fn select_scopes(
    configured: &[String],
    challenged: &[String],
    supported: &[String],
    granted: &[String],
) -> Vec<String> {
    if !configured.is_empty() {
        return configured.to_vec();
    }
    let named = if challenged.is_empty() { supported } else { challenged };
    let mut seen = std::collections::HashSet::new();
    granted.iter().chain(named).filter(|scope| seen.insert(*scope)).cloned().collect()
}
