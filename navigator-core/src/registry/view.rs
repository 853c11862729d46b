//! One caller's view of a project: the only way from a request to a server's tools.

use std::sync::Arc;

use super::project::{InstanceEntry, ProjectEntry};
use super::server::ServerEntry;
use crate::text::{nearest, shorten};
use crate::{Caller, ToolError, ToolErrorKind};

pub(crate) struct View {
    pub(crate) caller: Caller,
    pub(crate) project: Arc<ProjectEntry>,
    pub(crate) instance: Arc<InstanceEntry>,
}

impl View {
    /// The servers that the caller may know of.
    pub(crate) fn servers(&self) -> impl Iterator<Item = &Arc<ServerEntry>> {
        self.project.servers.iter().filter(|server| self.shows(server))
    }

    pub(crate) fn known_server(&self, name: &str) -> Option<&Arc<ServerEntry>> {
        self.project.server_spelled(name).filter(|server| self.shows(server))
    }

    /// One of those servers, or an error with the nearest names.
    pub(crate) fn server(&self, name: &str) -> Result<&Arc<ServerEntry>, ToolError> {
        self.known_server(name).ok_or_else(|| {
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

    /// Whether this is a navigator's view, and not one for the engine's own work.
    pub(crate) fn is_agents(&self) -> bool {
        self.instance.is_agents
    }

    /// The same view, with only the tools that their server marks read-only.
    pub(crate) fn only_reading(&self) -> Self {
        Self { caller: self.caller.clone(), project: self.project.clone(), instance: self.instance.only_reading() }
    }

    fn shows(&self, server: &ServerEntry) -> bool {
        !server.definition.paused && self.instance.policy.permits_server(server.name())
    }
}
