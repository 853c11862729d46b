//! Dynamic client registration (RFC 7591), made once and shared by all users and replicas.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use http::{Method, StatusCode};
use navigator_core::{Digest, Error, ProjectId, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Links;
use super::address::{Reach, is_loopback, site};
use super::metadata::{Metadata, lists, parse};
use super::records::Record;
use super::token::{AuthMethod, Client, error_code};
use super::web;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const LEASE: Duration = Duration::from_secs(20);
const POLL: Duration = Duration::from_millis(100);
const REMEDY: &str = "the operator can register a client by hand and set `auth.oauth.client_id`";

#[derive(Serialize, Deserialize)]
struct Registration(Client);

impl Record for Registration {
    const KIND: &str = "oauth-client";
}

/// Held by whoever is registering, so that a crowd of first users makes one client.
#[derive(Serialize, Deserialize)]
struct Lease;

impl Record for Lease {
    const KIND: &str = "oauth-client-lease";
}

/// The client that an authorization needs.
pub(super) struct Wanted<'a> {
    pub(super) project: &'a ProjectId,
    pub(super) metadata: &'a Metadata,
    pub(super) callback: &'a str,
    /// Many providers let a client ask only for the scopes that it registered with.
    pub(super) scopes: &'a [String],
}

impl Links {
    /// The registered client and the id of its record. The caller sets the deadline.
    pub(super) async fn registered_client(&self, reach: &Reach, wanted: Wanted<'_>) -> Result<(Client, String)> {
        let scope = Vec::from_iter(BTreeSet::from_iter(wanted.scopes.iter().map(String::as_str))).join(" ");
        let issuer = wanted.metadata.issuer.as_deref().unwrap_or_default();
        let id = Digest::of([wanted.project.as_str(), issuer, &self.redirect_uri(wanted.callback), &scope]).to_string();
        loop {
            if let Some(Registration(client)) = self.records.get(&[&id]).await? {
                return Ok((client, id));
            }
            if self.records.0.claim_state(&Lease.entry(&[&id], Some(LEASE))).await? {
                break;
            }
            tokio::time::sleep(POLL).await;
        }
        match self.register(reach, &wanted, &scope).await {
            // The lease is left to run out, so that nobody who has just missed the record registers again.
            Ok((client, lifetime)) => {
                let Registration(client) =
                    self.records.first(Registration(client).entry(&[&id], Some(lifetime))).await?;
                Ok((client, id))
            }
            Err(error) => self.records.take::<Lease>(&[&id]).await.and(Err(error)),
        }
    }

    /// Makes the next authorization register again, unless one already has.
    pub(super) async fn forget_registration(&self, id: &str, lost: &Client) -> Result<()> {
        if self.records.get(&[id]).await?.is_some_and(|Registration(known)| known.id == lost.id) {
            self.records.take::<Registration>(&[id]).await?;
            self.records.take::<Lease>(&[id]).await?;
        }
        Ok(())
    }

    /// Returns the new client, and how long to use it for new authorizations.
    async fn register(&self, reach: &Reach, wanted: &Wanted<'_>, scope: &str) -> Result<(Client, Duration)> {
        let Some(endpoint) = &wanted.metadata.registration_endpoint else {
            return Err(Error::invalid(format!("the authorization server does not register clients; {REMEDY}")));
        };
        let url = parse(endpoint)?;
        // Providers disagree on how Basic credentials are encoded, so where the choice is ours they go in the form.
        let method = match lists(&wanted.metadata.token_endpoint_auth_methods_supported, "client_secret_post") {
            true => AuthMethod::ClientSecretPost,
            false => AuthMethod::preferred(wanted.metadata),
        };
        let plain = self.describe(wanted.callback, method);
        let mut scoped = plain.clone();
        if !scope.is_empty() {
            scoped["scope"] = scope.into();
        }
        let mut response = self.web.send(reach, Method::POST, &url, |request| request.json(&scoped)).await?;
        // Other providers refuse a registration that names the scopes of a resource.
        if response.status() == StatusCode::BAD_REQUEST && !scope.is_empty() {
            response = self.web.send(reach, Method::POST, &url, |request| request.json(&plain)).await?;
        }
        let status = response.status();
        let answer: Value = serde_json::from_slice(&web::body(response).await?).unwrap_or_default();
        let Some(id) = answer["client_id"].as_str().filter(|_| status.is_success()) else {
            let code = answer["error"].as_str().map(|code| format!(", {}", error_code(code))).unwrap_or_default();
            return Err(Error::unavailable(format!("{} registered no client ({status}{code}); {REMEDY}", site(&url))));
        };
        let client = Client {
            id: id.to_owned(),
            secret: answer["client_secret"].as_str().map(str::to_owned),
            method: AuthMethod::deserialize(&answer["token_endpoint_auth_method"]).unwrap_or(method),
        };
        // A loopback port changes with each process, and would leave a registration behind each time.
        let mut lifetime = if is_loopback(&self.public_url) { DAY } else { 90 * DAY };
        if let Some(end) = answer["client_secret_expires_at"].as_u64().filter(|end| *end != 0) {
            let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
            // Half, so that the last grant made with it can still be refreshed for a good while.
            lifetime = lifetime.min(Duration::from_secs(end).saturating_sub(now) / 2);
        }
        Ok((client, lifetime))
    }
}
