//! Signing people in with OpenID Connect.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use http::Method;
use navigator_core::{Error, ProjectId, Result, Secret, UserId};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use super::identity::user_named;
use crate::oauth::Links;
use crate::oauth::address::{Reach, is_loopback, site};
use crate::oauth::authorization::{Answer, Authorization};
use crate::oauth::metadata::{Metadata, parse};
use crate::oauth::records::Record;
use crate::oauth::token::{AuthMethod, Client};
use crate::oauth::web;

const SESSION_LIFETIME: Duration = Duration::from_secs(60 * 60);
const CLOCK_SKEW: Duration = Duration::from_secs(60);
const EMAIL: &str = "email";

/// An OpenID Connect provider, and Navigator's client there.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct OpenId {
    /// The provider's issuer URL.
    pub issuer: String,
    /// The client's id.
    pub client_id: String,
    /// The client's secret, unless it is a public client.
    #[serde(default)]
    pub client_secret: Option<Secret>,
    /// The claim that names the user, compared without letter case. The default, `email`, counts only when the
    /// provider has verified it. Choose another only if users can't change it themselves.
    #[serde(default)]
    pub user_claim: Option<String>,
}

/// A sign-in under way.
#[derive(Serialize, Deserialize)]
pub(super) struct SigningIn {
    pub(super) link: String,
    nonce: String,
}

impl Record for SigningIn {
    const KIND: &str = "sign-in";
}

#[derive(Serialize, Deserialize)]
struct Session(UserId);

impl Record for Session {
    const KIND: &str = "browser-session";
}

impl OpenId {
    /// A public client.
    pub fn new(issuer: impl Into<String>, client_id: impl Into<String>) -> Self {
        Self { issuer: issuer.into(), client_id: client_id.into(), client_secret: None, user_claim: None }
    }

    /// Sets the client's secret.
    pub fn client_secret(mut self, secret: impl Into<Secret>) -> Self {
        self.client_secret = Some(secret.into());
        self
    }

    pub(super) fn validate(&self) -> Result<()> {
        secure(&self.issuer).map(drop).map_err(|_| Error::invalid("`sign_in.issuer` must be an https URL"))
    }

    fn claim(&self) -> &str {
        self.user_claim.as_deref().unwrap_or(EMAIL)
    }

    /// A session ends with the settings that it was made under.
    fn session_id<'a>(&'a self, token: &'a Secret) -> [&'a str; 4] {
        [&self.issuer, &self.client_id, self.claim(), token.expose()]
    }

    pub(super) async fn user(&self, links: &Links, session: Option<&Secret>) -> Result<Option<UserId>> {
        let Some(token) = session else { return Ok(None) };
        Ok(links.records.get(&self.session_id(token)).await?.map(|Session(user)| user))
    }

    async fn metadata(&self, links: &Links) -> Result<Metadata> {
        let location = format!("{}/.well-known/openid-configuration", self.issuer.trim_end_matches('/'));
        let metadata = Metadata::fetch(&links.web, &Reach::anywhere(), &self.issuer, &[location]).await?;
        metadata.ok_or_else(|| Error::unavailable("the sign-in provider publishes no OpenID configuration"))
    }

    /// Returns where to send the browser. `afresh` lets someone who is signed in already choose another account.
    pub(super) async fn begin(&self, links: &Links, link: &str, browser: &Secret, afresh: bool) -> Result<Url> {
        let nonce = Secret::generate();
        let scope = if self.claim() == EMAIL { "openid email" } else { "openid email profile" };
        let mut parameters = vec![("client_id", self.client_id.as_str()), ("scope", scope), ("nonce", nonce.expose())];
        parameters.extend(afresh.then_some(("prompt", "login")));
        let purpose = SigningIn { link: link.to_owned(), nonce: nonce.expose().to_owned() };
        let metadata = self.metadata(links).await?;
        let (entry, url) = Authorization::begin(purpose, browser, link, &metadata, redirect_uri(links), &parameters)?;
        links.records.put(entry).await?;
        Ok(url)
    }

    /// Returns the token of a new session.
    pub(super) async fn finish(
        &self,
        links: &Links,
        project: &ProjectId,
        trip: &Authorization<SigningIn>,
        answer: &Answer,
    ) -> Result<Secret> {
        let parameters = trip.redeem(answer, &redirect_uri(links))?;
        let metadata = self.metadata(links).await?;
        let client = Client {
            id: self.client_id.clone(),
            secret: self.client_secret.as_ref().map(|secret| secret.expose().to_owned()),
            method: AuthMethod::preferred(&metadata),
        };
        // The ID token comes straight from the provider over TLS, which stands in for a check of its signature
        // (OpenID Connect Core, section 3.1.3.7).
        let endpoint = secure(&metadata.token_endpoint)?;
        let tokens = client.request_tokens(&links.web, &Reach::anywhere(), endpoint.as_str(), &parameters).await?;
        let mut claims = tokens.id_token.as_ref().and_then(payload).unwrap_or_default();
        self.check(&claims, metadata.issuer.as_deref().unwrap_or_default(), &trip.purpose.nonce, SystemTime::now())?;
        if let (None, Some(endpoint)) = (self.user_in(&claims), &metadata.userinfo_endpoint) {
            let details = user_info(links, endpoint, &tokens.access_token).await?;
            if details["sub"] == claims["sub"] {
                claims = details;
            }
        }
        let user = self.user_in(&claims).ok_or_else(|| {
            Error::denied(format!("the sign-in provider gave no verified `{}` for your account", self.claim()))
        })?;
        let token = Secret::generate();
        let entry = Session(user.clone()).entry(&self.session_id(&token), Some(SESSION_LIFETIME));
        links.records.put(entry.about(project, Some(&user))).await?;
        Ok(token)
    }

    fn check(&self, claims: &Value, issuer: &str, nonce: &str, now: SystemTime) -> Result<()> {
        let audiences = claims["aud"].as_array().map_or(std::slice::from_ref(&claims["aud"]), Vec::as_slice);
        let needs_party = audiences.len() > 1 || !claims["azp"].is_null();
        let earliest = now.duration_since(UNIX_EPOCH).unwrap_or_default().saturating_sub(CLOCK_SKEW).as_secs_f64();
        let problem = if !claims["sub"].is_string() {
            "is missing or damaged"
        } else if claims["iss"] != issuer {
            "is from another issuer"
        } else if !audiences.iter().any(|id| *id == self.client_id) || needs_party && claims["azp"] != self.client_id {
            "is for another client"
        } else if claims["nonce"] != nonce {
            "is from another sign-in"
        } else if !claims["exp"].as_f64().is_some_and(|end| end > earliest) {
            "has expired"
        } else {
            return Ok(());
        };
        Err(Error::denied(format!("the sign-in provider's ID token {problem}")))
    }

    fn user_in(&self, claims: &Value) -> Option<UserId> {
        // Some providers write the flag as text.
        let verified = claims["email_verified"] == true || claims["email_verified"] == "true";
        user_named(claims[self.claim()].as_str().filter(|_| verified || self.claim() != EMAIL)?)
    }
}

fn redirect_uri(links: &Links) -> String {
    links.url(["sign-in"])
}

fn secure(url: &str) -> Result<Url> {
    let url = parse(url)?;
    if url.scheme() == "https" || is_loopback(&url) {
        return Ok(url);
    }
    Err(Error::invalid(format!("the sign-in provider's endpoint at {} does not use https", site(&url))))
}

fn payload(token: &Secret) -> Option<Value> {
    serde_json::from_slice(&URL_SAFE_NO_PAD.decode(token.expose().split('.').nth(1)?).ok()?).ok()
}

async fn user_info(links: &Links, endpoint: &str, token: &Secret) -> Result<Value> {
    let (url, reach) = (secure(endpoint)?, Reach::anywhere());
    let response = links.web.send(&reach, Method::GET, &url, |request| request.bearer_auth(token.expose())).await?;
    if !response.status().is_success() {
        return Err(Error::unavailable(format!("{} answered {}", site(&url), response.status())));
    }
    Ok(serde_json::from_slice(&web::body(response).await?).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const ISSUER: &str = "https://id.example.com";

    #[test]
    fn an_id_token_must_be_for_this_sign_in() {
        let check = |name: &str, value: Value| {
            let mut claims = json!({"sub": "1", "iss": ISSUER, "aud": "navigator", "nonce": "n", "exp": 2000});
            claims[name] = value;
            let now = UNIX_EPOCH + Duration::from_secs(1000);
            OpenId::new(ISSUER, "navigator").check(&claims, ISSUER, "n", now).map_err(|error| error.to_string())
        };
        assert_eq!(check("aud", json!(["navigator"])), Ok(()));
        for (name, value, problem) in [
            ("sub", Value::Null, "damaged"),
            ("iss", json!("https://id.example.com/"), "another issuer"),
            ("aud", json!("other"), "another client"),
            ("aud", json!(["navigator", "other"]), "another client"),
            ("azp", json!("other"), "another client"),
            ("nonce", json!("m"), "another sign-in"),
            ("nonce", Value::Null, "another sign-in"),
            ("exp", json!(900), "expired"),
            ("exp", Value::Null, "expired"),
        ] {
            assert!(check(name, value).unwrap_err().contains(problem), "{name}");
        }
    }

    #[test]
    fn an_email_address_counts_only_when_verified() {
        let mut provider = OpenId::new(ISSUER, "navigator");
        let claims = |verified: Value| json!({"email": "Kim@Example.com", "email_verified": verified, "upn": "K1"});
        assert_eq!(provider.user_in(&claims(true.into())), Some("kim@example.com".into()));
        assert_eq!(provider.user_in(&claims(false.into())), None);
        assert_eq!(provider.user_in(&claims(Value::Null)), None);
        assert_eq!(provider.user_in(&json!({"email": "\u{212A}im@example.com", "email_verified": true})), None);
        provider.user_claim = Some("upn".into());
        assert_eq!(provider.user_in(&claims(Value::Null)), Some("k1".into()));
    }
}
