//! One caller's view of a project: the only way from a request to a server's tools.

use std::sync::Arc;

use futures::future::join_all;

pub(crate) use super::access::{Access, Miss};
use super::projects::{InstanceState, ProjectState};
use super::server_state::ServerState;
use super::{Engine, Patience, Visible};
use crate::text::{nearest, shorten};
use crate::{Caller, Error, Instance, ProjectId, Result, ServerName, Tool, ToolError, ToolErrorKind, UserId};

pub(crate) struct View {
    pub(crate) caller: Caller,
    pub(crate) project: Arc<ProjectState>,
    pub(crate) instance: Arc<InstanceState>,
}

impl View {
    /// The servers that the caller may know of.
    pub(crate) fn servers(&self) -> impl Iterator<Item = &Arc<ServerState>> {
        self.project.servers.iter().filter(|server| self.shows(server))
    }

    /// One of those servers, or an error with the nearest names.
    pub(crate) fn server(&self, name: &str) -> Result<&Arc<ServerState>, ToolError> {
        self.project.server(&ServerName::new(name)).filter(|server| self.shows(server)).ok_or_else(|| {
            let mut error =
                ToolError::new(ToolErrorKind::NotFound, format!("There is no server named `{}`.", shorten(name, 200)));
            error.did_you_mean =
                nearest(name, self.servers().map(|server| (server.name().as_str(), server.name().to_string()))).into();
            if error.did_you_mean.is_empty() {
                error.message = format!("{} The servers are: {}.", error.message, self.server_names());
            }
            error
        })
    }

    /// The servers' names for a model to read, up to a bound.
    pub(crate) fn server_names(&self) -> String {
        let (mut named, mut bytes, mut more) = (Vec::new(), 0, 0);
        for name in self.servers().map(|server| server.name().as_str()) {
            bytes += name.len() + 2;
            if bytes <= 500 { named.push(name) } else { more += 1 }
        }
        match more {
            0 if named.is_empty() => "none".to_owned(),
            0 => named.join(", "),
            _ => format!("{} and {more} more", named.join(", ")),
        }
    }

    fn shows(&self, server: &ServerState) -> bool {
        !server.definition.paused && self.instance.policy.permits_server(server.name())
    }
}

/// A server as one caller reaches it.
pub(crate) struct Reached {
    pub(crate) access: Access,
    pub(crate) visible: Arc<Visible>,
}

impl Engine {
    pub(crate) fn view(&self, caller: &Caller) -> Result<View> {
        let project = self.project(caller.project())?;
        let (name, project_name) = (caller.instance(), caller.project());
        let instance = project.instances.get(name).cloned();
        let instance =
            instance.ok_or_else(|| Error::not_found(format!("project `{project_name}` has no navigator `{name}`")))?;
        if instance.definition.paused {
            return Err(Error::denied(format!("navigator `{name}` is paused")));
        }
        Ok(View { caller: caller.clone(), project, instance })
    }

    /// A view without any navigator's rules, for the engine's own work. Its events carry `name` as their navigator.
    pub(crate) fn unrestricted_view(&self, project: &ProjectId, name: &str, user: Option<&UserId>) -> Result<View> {
        let caller = user.into_iter().fold(Caller::new(project, name), Caller::with_user);
        // Nobody would read a link, so none is made.
        let instance = InstanceState::new(&Instance { in_chat_auth: Some(false), ..Instance::new(name) });
        Ok(View { caller, project: self.project(project)?, instance })
    }

    /// Credential, then catalog, then policy: which of a server's tools this caller may see.
    pub(crate) async fn reach(
        self: &Arc<Self>,
        view: &View,
        server: &Arc<ServerState>,
        patience: Patience,
    ) -> Result<Reached, Miss> {
        loop {
            let was_user_level = server.is_user_level();
            let access = self.access(server, server.owner(view.caller.user()).ok_or(Miss::NoUser)?).await?;
            let catalog = self.catalog(server, &access, patience).await;
            // The fetch may just have shown that each user has to sign in.
            if server.is_user_level() == was_user_level {
                return Ok(Reached { access, visible: catalog?.visible(&server.definition, &view.instance.policy) });
            }
        }
    }

    /// Finds a tool, and asks the server again before it says that there is none. A denied tool takes the same path.
    pub(crate) async fn find(
        self: &Arc<Self>,
        view: &View,
        server: &Arc<ServerState>,
        name: &str,
        patience: Patience,
    ) -> Result<(Reached, Arc<Tool>), ToolError> {
        for patience in [patience, Patience::Refetch] {
            match self.reach(view, server, patience).await {
                Ok(reached) => match reached.visible.tools.get(name).cloned() {
                    Some(tool) => return Ok((reached, tool)),
                    None if patience == Patience::Refetch => break,
                    None => {}
                },
                Err(miss) => return Err(Box::pin(self.explain_miss(view, server, miss)).await),
            }
        }
        Err(self.unknown_tool(view, server, name))
    }

    /// Just after a start, waits briefly until plain URLs have shown whether they want OAuth.
    pub(crate) async fn await_discovery(self: &Arc<Self>, view: &View) {
        let undecided =
            view.servers().filter(|server| server.may_discover_auth() && server.health.lock().reachable.is_none());
        join_all(undecided.map(|server| self.reach(view, server, Patience::Brief))).await;
    }
}
