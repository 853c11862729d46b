//! The cookies that tell browsers apart, and the check that a form came from our own page.

use std::convert::Infallible;
use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::response::{IntoResponse, Response};
use cookie::{Cookie, SameSite};
use http::header::{COOKIE, SET_COOKIE};
use http::request::Parts;
use http::{HeaderValue, Method};
use navigator_core::{Digest, Secret};
use subtle::ConstantTimeEq as _;

use super::Pages;

const ID: &str = "navigator-browser";
const SESSION: &str = "navigator-session";

/// One request, and the browser that made it.
pub(super) struct Browser {
    pub(super) request: Parts,
    /// Random. Links in use and authorizations under way are bound to it.
    pub(super) id: Secret,
    /// From an OpenID sign-in. It is issued afterwards, so knowing `id` beforehand gains nothing.
    pub(super) session: Option<Secret>,
    https: bool,
    new_cookies: Vec<String>,
}

impl FromRequestParts<Arc<Pages>> for Browser {
    type Rejection = Infallible;

    async fn from_request_parts(request: &mut Parts, pages: &Arc<Pages>) -> Result<Self, Infallible> {
        let https = pages.links.public_url.scheme() == "https";
        let mut browser =
            Self { request: request.clone(), id: Secret::generate(), session: None, https, new_cookies: Vec::new() };
        match browser.cookie(ID) {
            Some(id) => browser.id = id,
            // A form sent from another site comes without cookies, and must not replace the browser's own.
            None if request.method == Method::POST => {}
            None => browser.set_cookie(ID, &browser.id.clone()),
        }
        browser.session = browser.cookie(SESSION);
        Ok(browser)
    }
}

impl Browser {
    pub(super) fn start_session(&mut self, token: &Secret) {
        self.set_cookie(SESSION, token);
    }

    /// The value that this browser's forms for a link carry.
    pub(super) fn form_token(&self, link: &str) -> String {
        Digest::of(["form", self.id.expose(), link]).to_string()
    }

    pub(super) fn sent_own_form(&self, link: &str, form_token: &str) -> bool {
        // Another port of the same host shares our cookies, so the token alone would not stop it.
        self.request.headers.get("sec-fetch-site").is_none_or(|site| site == "same-origin")
            && self.form_token(link).as_bytes().ct_eq(form_token.as_bytes()).into()
    }

    pub(super) fn respond(self, response: impl IntoResponse) -> Response {
        let mut response = response.into_response();
        let cookies = self.new_cookies.into_iter().filter_map(|cookie| HeaderValue::try_from(cookie).ok());
        response.headers_mut().extend(cookies.map(|cookie| (SET_COOKIE, cookie)));
        response
    }

    /// The prefix keeps a sibling domain from planting the cookie.
    fn cookie_name(&self, name: &str) -> String {
        format!("{}{name}", if self.https { "__Host-" } else { "" })
    }

    fn cookie(&self, name: &str) -> Option<Secret> {
        let name = self.cookie_name(name);
        // Another app on this host may have set a cookie that is not ASCII.
        let headers = self.request.headers.get_all(COOKIE).iter().map(|value| String::from_utf8_lossy(value.as_ref()));
        let mut cookies = headers.flat_map(Cookie::split_parse).flatten();
        cookies.find(|cookie| cookie.name() == name && cookie.value().len() >= 32).map(|cookie| cookie.value().into())
    }

    fn set_cookie(&mut self, name: &str, value: &Secret) {
        let cookie = Cookie::build((self.cookie_name(name), value.expose())).path("/").secure(self.https);
        self.new_cookies.push(cookie.http_only(true).same_site(SameSite::Lax).to_string());
    }
}
