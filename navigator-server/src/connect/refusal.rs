//! Why a request gets no link page, in words for the person at the browser.

use axum::response::{IntoResponse, Redirect, Response};
use http::StatusCode;
use navigator_core::{Error, ErrorKind, UserId};

use super::view::Notice;

pub(super) enum Refusal {
    /// Unknown, expired, used up, or in use in another browser. They look alike, so that guessing learns nothing.
    DeadLink,
    DeadState,
    ForeignForm,
    UnknownServer,
    NotSignedIn,
    /// Who is signed in, and where they can sign in as someone else.
    OtherUser(UserId, Option<String>),
    SignInAt(String),
    Failed(Error),
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl Refusal {
    pub(super) fn page(self, product: &str) -> Response {
        const ASK: &str = "Ask your assistant for a new link.";
        let (status, title, text, action) = match self {
            Self::SignInAt(url) => return Redirect::to(&url).into_response(),
            Self::DeadLink => {
                let text = format!("It has expired, or has been used already. {ASK}");
                (StatusCode::NOT_FOUND, "This link no longer works", text, None)
            }
            Self::DeadState => {
                let text = "It took too long, is finished already, or began in another browser. Open your link again.";
                (StatusCode::BAD_REQUEST, "This sign-in can't be completed", text.into(), None)
            }
            Self::ForeignForm => {
                let text = "The form did not come from this site, or cookies are blocked. Open your link again.";
                (StatusCode::FORBIDDEN, "Nothing was changed", text.into(), None)
            }
            Self::UnknownServer => {
                (StatusCode::NOT_FOUND, "Nothing was changed", "This link does not offer that service.".into(), None)
            }
            Self::NotSignedIn => {
                let text = "Sign in to your organization's site in this browser, then open the link again.";
                (StatusCode::FORBIDDEN, "You are not signed in", text.into(), None)
            }
            Self::OtherUser(user, switch) => {
                let text = format!(
                    "You are signed in as {user}. Connecting here would hand your account to the link's owner. {ASK}"
                );
                (
                    StatusCode::FORBIDDEN,
                    "This link is for someone else",
                    text,
                    switch.map(|url| (url, "Switch account")),
                )
            }
            Self::Failed(error) if matches!(error.kind(), ErrorKind::Denied) => {
                (StatusCode::FORBIDDEN, "You are not signed in", sentence(&error), None)
            }
            // The cause may name a database or a file, and this visitor may be anyone.
            Self::Failed(error) => {
                tracing::warn!(%error, "a connect page failed");
                let text = "Try again in a moment. If it goes on, the operator will find the cause in the log.";
                (StatusCode::SERVICE_UNAVAILABLE, "Something went wrong", text.into(), None)
            }
        };
        (status, Notice { product, title, text: &text, action }.render()).into_response()
    }
}

pub(super) fn sentence(error: &Error) -> String {
    let message = error.to_string();
    let mut chars = message.chars();
    chars.next().into_iter().flat_map(char::to_uppercase).chain(chars).chain(['.']).collect()
}
