//! Turns a failure into an error that teaches the next call.

use std::sync::Arc;

use super::access::Miss;
use super::server_state::ServerState;
use super::view::View;
use super::{Engine, guard};
use crate::ports::{Challenge, LinkRequest, UpstreamError, UpstreamErrorKind};
use crate::text::{nearest, shorten};
use crate::{Error, ErrorKind, Tool, ToolError, ToolErrorKind};

const INVALID_PARAMS: i64 = -32602;

impl From<Error> for ToolError {
    fn from(error: Error) -> Self {
        let kind = match error.kind() {
            ErrorKind::InvalidInput => ToolErrorKind::InvalidParameters,
            ErrorKind::NotFound => ToolErrorKind::NotFound,
            ErrorKind::Denied | ErrorKind::Unavailable | ErrorKind::Unreadable => ToolErrorKind::Unavailable,
        };
        Self::new(kind, error.to_string()).retryable(error.kind() == ErrorKind::Unavailable)
    }
}

impl Engine {
    pub(crate) async fn explain_miss(&self, view: &View, server: &ServerState, miss: Miss) -> ToolError {
        let name = server.name();
        match miss {
            Miss::NoUser => {
                let message = format!("{name} needs a user's own credential, and this request names no user.");
                ToolError::new(ToolErrorKind::Authentication, message)
            }
            Miss::NotConnected => self.ask_to_connect(view, server, format!("{name} is not connected."), None).await,
            Miss::Credential(error) => {
                tracing::warn!(project = %server.project, server = %name, %error, "a credential could not be read or refreshed");
                let message = format!("The credential for {name} can't be read or refreshed right now. It is kept.");
                ToolError::new(ToolErrorKind::Unavailable, message).retryable(true)
            }
            Miss::Upstream(error) => self.explain_upstream(view, server, error, None).await,
        }
    }

    /// `tool` is the one that was being called. Without one, the failure was in listing.
    pub(super) async fn explain_upstream(
        &self,
        view: &View,
        server: &ServerState,
        error: UpstreamError,
        tool: Option<&Tool>,
    ) -> ToolError {
        use UpstreamErrorKind as Upstream;
        let (name, cause) = (server.name(), shorten(error.message.trim_end_matches('.'), self.limits.max_result_bytes));
        let unavailable =
            || ToolError::new(ToolErrorKind::Unavailable, format!("{name} is unavailable: {cause}.")).retryable(true);
        match (error.kind, tool) {
            (Upstream::Forbidden, Some(_)) if error.challenge.is_none() => {
                ToolError::new(ToolErrorKind::Execution, format!("{name} does not allow this call: {cause}."))
            }
            (Upstream::Unauthorized | Upstream::Forbidden, _) => {
                self.ask_to_connect(view, server, format!("{name} refused the credential: {cause}."), error.challenge)
                    .await
            }
            (Upstream::RateLimited, _) => {
                let limited = ToolError::new(ToolErrorKind::RateLimit, format!("{name} is limiting calls: {cause}."));
                error.retry_after.into_iter().fold(limited.retryable(true), ToolError::retry_after)
            }
            (Upstream::Interrupted, Some(tool)) if !tool.is_repeatable() => {
                let message = format!(
                    "The call to {name} broke off: {cause}. The outcome is unknown: check before you repeat it."
                );
                ToolError::new(ToolErrorKind::Unavailable, message)
            }
            (Upstream::Unreachable | Upstream::Interrupted, _) | (_, None) => unavailable(),
            (Upstream::Rejected(INVALID_PARAMS), _) => ToolError::new(ToolErrorKind::InvalidParameters, cause),
            (Upstream::Rejected(_), _) => ToolError::new(ToolErrorKind::Execution, cause),
            (Upstream::TooLarge, _) => {
                ToolError::new(ToolErrorKind::Execution, format!("The call ran, but {cause}. Ask for less data."))
            }
        }
    }

    async fn ask_to_connect(
        &self,
        view: &View,
        server: &ServerState,
        problem: String,
        challenge: Option<String>,
    ) -> ToolError {
        let mut error = ToolError::new(ToolErrorKind::Authentication, "");
        if server.is_user_level() && view.instance.definition.in_chat_auth != Some(false) {
            let challenge = challenge.map(|header| Challenge::new(server.name(), header));
            error.authentication_link = self.authentication_link(view, challenge).await;
        }
        let remedy = match (&error.authentication_link, server.is_user_level()) {
            (Some(_), _) => "Give the user the authentication link, and call again once they have connected.",
            (None, true) => "The user has to connect it first.",
            (None, false) => "The operator has to supply the project's credential.",
        };
        ToolError { message: format!("{problem} {remedy}"), ..error }
    }

    pub(crate) async fn authentication_link(&self, view: &View, challenge: Option<Challenge>) -> Option<String> {
        // The engine's own views belong to no navigator, and nobody would open their links.
        let is_agent =
            view.project.instances.get(view.caller.instance()).is_some_and(|own| Arc::ptr_eq(own, &view.instance));
        let authorizer = self.ports.authorizer.as_ref().filter(|_| is_agent && view.caller.user().is_some())?;
        guard::logged("sharing a challenge", self.share_challenges(view).await);
        let request = LinkRequest { caller: view.caller.clone(), challenge };
        guard::logged("making an authentication link", guard::prompt(authorizer.link(request)).await)
    }

    /// Names the nearest tools that the caller may use, on any server whose list is at hand.
    pub(super) fn unknown_tool(&self, view: &View, server: &Arc<ServerState>, name: &str) -> ToolError {
        let others = view.servers().filter(|other| other.name() != server.name());
        let known = std::iter::once(server).chain(others).filter_map(|server| {
            let listing = server.listings.lock().peek(&server.owner(view.caller.user())?).cloned()?;
            let catalog = listing.state.lock().catalog.clone()?;
            Some(catalog.visible(&server.definition, &view.instance.policy))
        });
        let known: Vec<_> = known.collect();
        let sets = known.iter().map(|visible| &visible.tools);
        let candidates =
            sets.flat_map(|set| set.tools().iter().map(move |tool| (tool.name(), (set.server(), tool.name()))));
        let message = format!("{} has no tool named `{}`.", server.name(), shorten(name, 200));
        let did_you_mean =
            nearest(name, candidates).into_iter().map(|(server, tool)| format!("{server}/{tool}")).collect();
        ToolError { did_you_mean, ..ToolError::new(ToolErrorKind::NotFound, message) }
    }
}
