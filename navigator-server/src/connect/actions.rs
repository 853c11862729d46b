//! What each route does.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Form, Json, Path, Query, State};
use axum::response::{IntoResponse, Redirect, Response};
use http::StatusCode;
use navigator_core::{Account, Connection, Error, ErrorKind, Secret, ServerName};
use serde::Deserialize;
use url::form_urlencoded::byte_serialize;

use super::Pages;
use super::browser::Browser;
use super::identity::Method;
use super::openid::SigningIn;
use super::refusal::{Refusal, sentence};
use super::view::{Banner, LinkPage, Notice, Row};
use super::visit::Admitted;
use crate::oauth::authorization::{Answer, Authorization};
use crate::oauth::flow::{Connecting, Target};
use crate::oauth::links::Link;

/// For all the requests of discovery and registration together.
const BEGIN_DEADLINE: Duration = Duration::from_secs(40);

type Outcome = Result<Response, Refusal>;

#[derive(Deserialize)]
pub(super) struct Shown {
    changed: Option<ServerName>,
}

pub(super) async fn show(
    State(pages): State<Arc<Pages>>,
    Path(token): Path<String>,
    Query(shown): Query<Shown>,
    browser: Browser,
) -> Response {
    let outcome = async {
        let admitted = pages.admit(&token, &browser).await?;
        pages.page(&admitted, &browser, shown.changed.map(Banner::Changed)).await
    };
    pages.respond(outcome.await, browser)
}

pub(super) async fn submit(
    State(pages): State<Arc<Pages>>,
    Path(token): Path<String>,
    browser: Browser,
    Form(form): Form<HashMap<String, String>>,
) -> Response {
    pages.respond(pages.submit(&token, &browser, &form).await, browser)
}

pub(super) async fn oauth_callback(
    State(pages): State<Arc<Pages>>,
    Path(callback): Path<String>,
    Query(answer): Query<Answer>,
    browser: Browser,
) -> Response {
    pages.respond(pages.finish_oauth(&callback, &answer, &browser).await, browser)
}

pub(super) async fn sign_in_callback(
    State(pages): State<Arc<Pages>>,
    Query(answer): Query<Answer>,
    mut browser: Browser,
) -> Response {
    let outcome = pages.finish_sign_in(&answer, &mut browser).await;
    pages.respond(outcome, browser)
}

pub(super) async fn client_document(State(pages): State<Arc<Pages>>, Path(callback): Path<String>) -> Response {
    pages.links.client_document(&callback).map(Json).ok_or(StatusCode::NOT_FOUND).into_response()
}

impl Pages {
    fn respond(&self, outcome: Outcome, browser: Browser) -> Response {
        browser.respond(outcome.unwrap_or_else(|refusal| refusal.page(&self.links.name)))
    }

    async fn page(&self, admitted: &Admitted<'_>, browser: &Browser, banner: Option<Banner>) -> Outcome {
        let mut rows = Vec::new();
        for connection in self.connections(admitted).await? {
            let challenge = self.links.challenge(&admitted.account(&connection.server.name)).await?;
            let needs_more = connection.connected && challenge.is_some_and(|challenge| challenge.insufficient_scope);
            rows.push(Row { connection, needs_more });
        }
        let page = LinkPage {
            product: &self.links.name,
            link: &admitted.link,
            verified: admitted.verified,
            url: &self.links.url([admitted.token]),
            form_token: &browser.form_token(admitted.token),
            rows: &rows,
            banner,
        };
        Ok(page.render().into_response())
    }

    async fn submit(&self, token: &str, browser: &Browser, form: &HashMap<String, String>) -> Outcome {
        let value = |name: &str| form.get(name).map_or("", String::as_str);
        if !browser.sent_own_form(token, value("form_token")) {
            return Err(Refusal::ForeignForm);
        }
        let admitted = self.admit(token, browser).await?;
        let connection = self.connection(&admitted, &value("server").into()).await?;
        if !self.links.hold(token, &admitted.link, &browser.id).await? {
            return Err(Refusal::DeadLink);
        }
        let account = admitted.account(&connection.server.name);
        let done = match value("action") {
            "connect" => match self.begin_oauth(&account, &connection, token, browser).await {
                Ok(url) => return Ok(Redirect::to(url.as_str()).into_response()),
                Err(error) => Err(error),
            },
            "save" => {
                // A pasted token often ends in a space.
                let given = |name: &str| Secret::new(value(&format!("field.{name}")).trim());
                let fields = connection.auth.open_fields().map(|field| (field.name.clone(), given(&field.name)));
                self.navigator.set_credential_fields(&account, fields.collect()).await
            }
            "disconnect" => self.navigator.revoke_credential(&account).await.map(drop),
            _ => return Err(Refusal::ForeignForm),
        };
        self.conclude(&admitted, browser, &account, done).await
    }

    async fn begin_oauth(
        &self,
        account: &Account,
        connection: &Connection,
        token: &str,
        browser: &Browser,
    ) -> Result<url::Url, Error> {
        let target = target(account, connection)?;
        let begun = tokio::time::timeout(BEGIN_DEADLINE, self.links.begin(&target, token, &browser.id)).await;
        begun.map_err(|_| Error::unavailable("its authorization server took too long to answer"))?
    }

    async fn finish_oauth(&self, callback: &str, answer: &Answer, browser: &Browser) -> Outcome {
        let trip = Authorization::<Connecting>::take(&self.links.records, &browser.id, answer).await?;
        let trip = trip.ok_or(Refusal::DeadState)?;
        let Connecting { link, account, audience, .. } = &trip.purpose;
        let admitted = self.admit(link, browser).await?;
        let connection = self.connection(&admitted, &account.server).await?;
        let done = async {
            let grant = self.links.finish(&target(account, &connection)?, &trip, answer, callback).await?;
            self.navigator.set_oauth_grant(account, audience, grant).await
        };
        self.conclude(&admitted, browser, account, done.await).await
    }

    async fn finish_sign_in(&self, answer: &Answer, browser: &mut Browser) -> Outcome {
        let Method::OpenId(provider) = &self.identity.0 else { return Err(Refusal::DeadState) };
        let trip = Authorization::<SigningIn>::take(&self.links.records, &browser.id, answer).await?;
        let trip = trip.ok_or(Refusal::DeadState)?;
        let token = trip.purpose.link.as_str();
        let link = self.links.open(token, &browser.id).await?.ok_or(Refusal::DeadLink)?;
        browser.start_session(&provider.finish(&self.links, link.project(), &trip, answer).await?);
        Ok(Redirect::to(&self.links.url([token])).into_response())
    }

    /// Shows how a change to an account went.
    async fn conclude(
        &self,
        admitted: &Admitted<'_>,
        browser: &Browser,
        account: &Account,
        done: Result<(), Error>,
    ) -> Outcome {
        let server = &account.server;
        if let Err(error) = done {
            tracing::warn!(project = %account.project, %server, %error, "an account could not be connected");
            let status = match error.kind() {
                ErrorKind::Denied => StatusCode::FORBIDDEN,
                ErrorKind::InvalidInput => StatusCode::UNPROCESSABLE_ENTITY,
                // Not 502 or 504, whose pages some proxies replace with their own.
                _ => StatusCode::SERVICE_UNAVAILABLE,
            };
            let banner = Banner::Failed(server.clone(), sentence(&error));
            return Ok((status, self.page(admitted, browser, Some(banner)).await?).into_response());
        }
        if matches!(admitted.link, Link::Account(_)) && self.connection(admitted, server).await?.connected {
            self.links.end(admitted.token).await?;
            let (title, text) = (format!("{server} is connected"), "This link is now used up. You can close the page.");
            return Ok(Notice { product: &self.links.name, title: &title, text, action: None }
                .render()
                .into_response());
        }
        let changed: String = byte_serialize(server.as_str().as_bytes()).collect();
        Ok(Redirect::to(&format!("{}?changed={changed}", self.links.url([admitted.token]))).into_response())
    }
}

fn target<'a>(account: &'a Account, connection: &'a Connection) -> Result<Target<'a>, Error> {
    let oauth = connection.auth.oauth.as_ref().ok_or_else(|| Error::invalid("this server does not use OAuth"))?;
    Ok(Target { account, server: &connection.server, oauth, granted: &connection.scopes })
}
