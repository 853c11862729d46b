//! `get_authentication_link`: where the user connects the servers that need their own credential.

use std::sync::{Arc, LazyLock};

use schemars::JsonSchema;
use serde::Serialize;

use super::input::definition;
use crate::engine::view::View;
use crate::engine::{Engine, guard};
use crate::{CallContext, Caller, EventKind, Navigator, Tool, ToolError, ToolErrorKind};

pub(super) static DEFINITION: LazyLock<Arc<Tool>> = LazyLock::new(|| {
    let description = "Find out which servers the user has yet to connect, and get a link where they do that. Show the \
                       link to the user, and go on once they say that they have connected. Never ask for a password or token.";
    definition::<Input>("get_authentication_link", "Connect accounts", description).into()
});

#[derive(JsonSchema)]
struct Input {}

/// Whether the user has anything left to connect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AuthenticationStatus {
    /// At least one server waits for the user.
    AuthenticationNeeded,
    /// Every user-level server is connected.
    FullyAuthenticated,
    /// This navigator may use no user-level server.
    NoAuthRequired,
}

/// The output of `get_authentication_link`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct AuthenticationLink {
    /// Whether the user has anything left to connect.
    pub status: AuthenticationStatus,
    /// Where the user connects and disconnects servers. Absent when there are none to connect.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub authentication_link: Option<String>,
    /// The servers that wait for the user.
    pub unauthenticated_servers: Vec<String>,
}

impl Navigator {
    /// Which servers the caller's user has yet to connect, and a link for doing so.
    pub async fn get_authentication_link(&self, caller: &Caller) -> Result<AuthenticationLink, ToolError> {
        self.engine.get_authentication_link(&self.engine.view(caller)?, &CallContext::default()).await
    }
}

impl Engine {
    pub(super) fn offers_authentication(&self, view: &View) -> bool {
        let needed = || self.ports.authorizer.is_some() && view.servers().any(|server| server.is_user_level());
        view.instance.definition.in_chat_auth.unwrap_or_else(needed)
    }

    pub(super) async fn get_authentication_link(
        self: &Arc<Self>,
        view: &View,
        context: &CallContext,
    ) -> Result<AuthenticationLink, ToolError> {
        let work = async {
            let unavailable = |message| ToolError::new(ToolErrorKind::Unavailable, message).retryable(true);
            let connections = guard::logged("reading credentials", self.connections(view).await);
            let connections =
                connections.ok_or_else(|| unavailable("The user's connections can't be read right now."))?;
            let waiting = connections.iter().filter(|connection| !connection.connected);
            let unauthenticated_servers: Vec<_> =
                waiting.map(|connection| connection.server.name.to_string()).collect();
            if connections.is_empty() {
                let status = AuthenticationStatus::NoAuthRequired;
                return Ok(AuthenticationLink { status, authentication_link: None, unauthenticated_servers });
            }
            if view.caller.user().is_none() {
                return Err(ToolError::new(
                    ToolErrorKind::Authentication,
                    "This request names no user, so there is nobody to connect.",
                ));
            }
            let authentication_link = self.authentication_link(view, None).await;
            let status = match unauthenticated_servers.is_empty() {
                true => AuthenticationStatus::FullyAuthenticated,
                false if authentication_link.is_none() && self.ports.authorizer.is_some() => {
                    return Err(unavailable("A link can't be made right now."));
                }
                false => AuthenticationStatus::AuthenticationNeeded,
            };
            Ok(AuthenticationLink { status, authentication_link, unauthenticated_servers })
        };
        self.recorded(EventKind::GetAuthenticationLink, view, context, work, |_, _| {}).await
    }
}
