//! Which route is served by what.

use std::convert::Infallible;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::middleware::{Next, from_fn};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use futures::FutureExt;
use futures::future::Either;
use http::StatusCode;
use navigator_core::{Navigator, Result, Secret};
use serde_json::json;
use tower::Service;

use super::Gateway;
use crate::admin::condition::SharedCondition;
use crate::admin::{Admin, ConsoleSignIn, Metrics};
use crate::config::settings::Settings;
use crate::connect::{AuthorizationServer, BrowserIdentity, BrowserSessions, Pages};
use crate::endpoint::hosts::Hosts;
use crate::endpoint::{Endpoint, Route};
use crate::tokens::{Resource, TokenVerifier};

/// All that a listener serves.
#[derive(Clone)]
pub(super) struct Routes {
    /// Nearly every request is for `/mcp`, which is spared the router's copies and boxes.
    mcp: Option<Arc<Route>>,
    others: Router,
}

impl Routes {
    pub(super) fn new(endpoint: Option<&Endpoint>, others: Router) -> Self {
        // This turns each handler into a service once, and not for every request.
        Self { mcp: endpoint.map(|endpoint| Route::new(endpoint.clone()).into()), others: others.with_state(()) }
    }

    pub(super) fn answer(&self, request: Request) -> impl Future<Output = Result<Response, Infallible>> + use<> {
        match self.mcp.as_ref().filter(|_| matches!(request.uri().path(), "/mcp" | "/mcp/")) {
            Some(mcp) => Either::Left(mcp.clone().answer(request).map(Ok)),
            None => Either::Right(self.others.clone().call(request)),
        }
    }
}

impl Gateway {
    /// The URL of each navigator that has `members`, which is all that they need to put in a client.
    pub fn member_urls(&self) -> Vec<String> {
        let mut urls = Vec::new();
        for project in self.navigator.project_ids().iter().filter_map(|id| self.navigator.project(id).ok()) {
            let open = project.instances.iter().filter(|instance| !instance.members.is_empty());
            urls.extend(open.map(|instance| Resource::new(&self.url, &project.id, &instance.id).url().to_owned()));
        }
        urls
    }
}

pub(super) fn all(
    gateway: &Gateway,
    settings: &Settings,
    admin_token: Secret,
    metrics: Arc<Metrics>,
) -> Result<(Routes, Endpoint)> {
    let navigator = &gateway.navigator;
    let mut hosts = settings.allowed_hosts.clone();
    hosts.extend(url::Url::parse(&gateway.url).ok().and_then(|url| url.host_str().map(str::to_owned)));
    let endpoint = hosts
        .iter()
        .fold(Endpoint::new(navigator.clone()), Endpoint::allow_host)
        .max_request_bytes(settings.limits.max_request_bytes())
        .client_timeout(settings.limits.client_timeout())
        .legacy_sessions(settings.legacy_sessions);
    let identity = BrowserIdentity::from_settings(settings.sign_in.as_ref(), &gateway.url)?;
    let sessions = BrowserSessions::new(navigator.clone(), gateway.links.clone(), identity.clone());
    let mut pages = Pages::new(navigator.clone(), gateway.links.clone(), identity).router();
    let mut admin = Admin::new(navigator.clone(), admin_token)?
        .users_by_email(true)
        .links(gateway.links.clone())
        .searching(settings.registry_url.as_ref().and_then(|url| url.parse().ok()))
        .metrics(metrics)
        .managing(gateway.definitions.clone(), settings.metrics_token.as_ref())
        .showing(gateway.condition.clone());
    if let Some(people) = settings.sign_in.as_ref().filter(|it| !it.admins().is_empty() || !it.viewers().is_empty()) {
        let sign_in = ConsoleSignIn::new(sessions.clone(), &format!("{}/console", gateway.url.trim_end_matches('/')))?;
        admin = admin.sign_in(sign_in.admins(people.admins()).viewers(people.viewers()).under(allowed(&hosts)));
    }
    let mut verifiers: Vec<Arc<dyn TokenVerifier>> = Vec::new();
    // Links may be served over plain http, so such a gateway starts, and only leads no client into a sign-in.
    if sessions.verifies() && !sessions.is_secure() && !gateway.member_urls().is_empty() {
        tracing::warn!("MCP clients can't sign people in, because `public_url` does not use https");
    }
    if sessions.verifies() && sessions.is_secure() {
        let server = AuthorizationServer::new(sessions, settings.authorization_server.clone())?;
        verifiers.push(server.verifier());
        pages = pages.merge(server.router());
    }
    for issuer in &settings.token_issuers {
        verifiers.push(issuer.clone().verifier(gateway.store.clone())?);
    }
    // Probes and scrapers come by address, so the health and admin routes answer under any name.
    let others = Router::new()
        .merge(endpoint.member_routes(&gateway.url, verifiers))
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(readiness).with_state((navigator.clone(), gateway.condition.clone())))
        .merge(admin.router())
        .merge(under_hosts(pages, &hosts));
    Ok((Routes::new(Some(&endpoint), others), endpoint))
}

fn allowed(names: &[String]) -> Hosts {
    let mut hosts = Hosts::default();
    names.iter().for_each(|name| hosts.allow(name));
    hosts
}

/// Serves pages only under loopback names and these.
pub(super) fn under_hosts(pages: Router, names: &[String]) -> Router {
    let hosts = Arc::new(allowed(names));
    pages.route_layer(from_fn(move |request: Request, next: Next| {
        let (parts, body) = request.into_parts();
        let checked = hosts.check_host(&parts);
        async move {
            match checked {
                Ok(()) => next.run(Request::from_parts(parts, body)).await,
                Err(refusal) => refusal.into_response(),
            }
        }
    }))
}

async fn readiness(State((navigator, condition)): State<(Navigator, SharedCondition)>) -> impl IntoResponse {
    let (status, key_missing) = (navigator.status(), condition.lock().encryption_key_missing);
    let code = if status.ready && !key_missing { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    (
        code,
        Json(
            json!({"degraded": status.degraded.is_some(), "pending": status.pending, "encryption_key_missing": key_missing}),
        ),
    )
}
