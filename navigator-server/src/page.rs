//! An HTML document that runs no script and loads nothing, and the headers that hold it to that.

use axum::response::{Html, Response};
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use http::HeaderValue;
use http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS, X_FRAME_OPTIONS};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest as _, Sha256};

/// A style sheet, and the content security policy that allows only it.
pub(crate) struct Style {
    sheet: String,
    policy: String,
}

impl Style {
    /// `more_policy` is added to the end of the policy.
    pub(crate) fn new(sheet: &str, more_policy: &str) -> Self {
        // Browsers hash a style sheet with its line ends normalized, whatever the checkout did to them.
        let sheet = [include_str!("palette.css"), sheet].concat().replace('\r', "");
        let hash = STANDARD.encode(Sha256::digest(&sheet));
        let policy = format!("default-src 'none'; style-src 'sha256-{hash}'; base-uri 'none'; frame-ancestors 'none'");
        Self { sheet, policy: policy + more_policy }
    }

    pub(crate) fn protect(&'static self, response: &mut Response) {
        let headers = [
            (CONTENT_SECURITY_POLICY, self.policy.as_str()),
            (X_FRAME_OPTIONS, "DENY"),
            // The address of a page may be an authentication link.
            (REFERRER_POLICY, "no-referrer"),
            (CACHE_CONTROL, "no-store"),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        ];
        response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    }

    pub(crate) fn document(&self, title: &str, body: Markup) -> Html<String> {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta name="robots" content="noindex";
                    title { (title) }
                    style { (PreEscaped(&self.sheet)) }
                }
                body { (body) }
            }
        };
        Html(page.into_string())
    }
}
