//! How the engine and its servers are doing, for operators.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use schemars::JsonSchema;
use serde::Serialize;

use super::access::Miss;
use super::projects::ProjectState;
use super::server_state::ServerState;
use super::{Navigator, Patience};
use crate::tools::is_meta_tool;
use crate::{AuthLevel, Owner, ProjectId, Result, ServerName, Tool};

/// How long a silent server holds up readiness.
const FIRST_ATTEMPT: Duration = Duration::from_secs(14);

/// The state of the engine as a whole.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Status {
    /// Whether every server has been tried once, what it listed is indexed, and learned intents are loaded.
    pub ready: bool,
    /// Why ranking is by words alone, while it is.
    pub degraded: Option<String>,
    /// Texts that wait to be embedded.
    pub pending: usize,
    /// Events that wait for a sink.
    pub events_buffered: usize,
    /// Events dropped since the start because a sink's buffer was full.
    pub events_dropped: u64,
}

/// Whether a server can be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ServerHealth {
    /// The first attempt to reach it is not over.
    Connecting,
    /// The last attempt reached it.
    Ready,
    /// It is listed once a user, or for a project-level credential the operator, has connected it.
    AwaitingCredential,
    /// The last attempt did not reach it.
    Unavailable,
    /// It is paused.
    Paused,
}

/// The state of one server.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ServerStatus {
    /// Its name.
    pub name: ServerName,
    /// Whether it can be used.
    pub health: ServerHealth,
    /// Who supplies its credential, if it needs one.
    pub auth_level: Option<AuthLevel>,
    /// The tools that it lists for anyone, by name, before any navigator's rules.
    pub tools: Vec<Arc<Tool>>,
    /// The last time that it could not be reached. This outlasts its recovery.
    pub last_error: Option<Outage>,
    /// Tools that were skipped, and features that are not relayed.
    pub warnings: Vec<String>,
}

/// A failure to reach a server.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Outage {
    /// When it happened.
    pub at: SystemTime,
    /// Why, with secrets masked.
    pub cause: String,
}

impl ServerState {
    fn condition(&self) -> ServerHealth {
        let has_tools = self.catalogs.lock().live().next().is_some();
        let listed = self.listings.lock().contains(&Owner::Project);
        let health = self.health.lock();
        match health.reachable {
            _ if self.definition.paused => ServerHealth::Paused,
            _ if health.awaits_credential && !listed => ServerHealth::AwaitingCredential,
            Some(false) => ServerHealth::Unavailable,
            _ if self.is_user_level() && !has_tools => ServerHealth::AwaitingCredential,
            Some(true) => ServerHealth::Ready,
            None => ServerHealth::Connecting,
        }
    }

    fn known_tools(&self) -> Vec<Arc<Tool>> {
        let catalogs: Vec<_> = self.catalogs.lock().live().collect();
        let tools = catalogs.iter().flat_map(|catalog| catalog.tools.tools());
        tools.map(|tool| (tool.name(), tool.clone())).collect::<BTreeMap<_, _>>().into_values().collect()
    }
}

impl Navigator {
    /// The state of the engine as a whole.
    pub fn status(&self) -> Status {
        let engine = &self.engine;
        let untried = |server: &Arc<ServerState>| {
            server.created.elapsed() < FIRST_ATTEMPT && server.condition() == ServerHealth::Connecting
        };
        // Servers come first: one that has been tried has handed its tools to the index.
        let connecting =
            engine.background && engine.projects().iter().flat_map(|project| &project.servers).any(untried);
        let index = engine.ports.index.status();
        Status {
            ready: !connecting && !index.loading,
            degraded: index.degraded,
            pending: index.pending,
            events_buffered: engine.recorder.buffered(),
            events_dropped: engine.recorder.dropped(),
        }
    }

    /// Waits until the engine is [ready](Status::ready). It serves before that too, with a rougher ranking.
    pub async fn ready(&self) {
        while !self.status().ready {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    /// Asks a project's shared servers, and those that `user` has connected, for their tools now. It waits for each
    /// for at most that server's timeout. [`servers`](Self::servers) then tells how it went.
    pub async fn refresh_servers(&self, project: &ProjectId, user: Option<&crate::UserId>) -> Result<()> {
        let view = self.engine.unrestricted_view(project, "", user)?;
        futures::future::join_all(view.servers().map(async |server| {
            let miss = self.engine.reach(&view, server, Patience::Refetch).await.err();
            server.health.lock().awaits_credential =
                matches!(miss, Some(Miss::NotConnected)) && !server.is_user_level();
        }))
        .await;
        Ok(())
    }

    /// The state of each of a project's servers.
    pub fn servers(&self, project: &ProjectId) -> Result<Vec<ServerStatus>> {
        let status = |server: &Arc<ServerState>| {
            let (condition, tools) = (server.condition(), server.known_tools());
            let health = server.health.lock();
            ServerStatus {
                name: server.name().clone(),
                health: condition,
                auth_level: server.auth().map(|auth| auth.level),
                tools,
                last_error: health.last_error.clone(),
                warnings: health.warnings.clone(),
            }
        };
        Ok(self.engine.project(project)?.servers.iter().map(status).collect())
    }

    /// Patterns that match nothing, and tools left out of direct listing, as far as the lists at hand show.
    pub fn warnings(&self, project: &ProjectId) -> Result<Vec<String>> {
        Ok(warnings(&*self.engine.project(project)?))
    }
}

fn warnings(project: &ProjectState) -> Vec<String> {
    let servers: Vec<_> = project.servers.iter().map(|server| (server, server.known_tools())).collect();
    let mut warnings = Vec::new();
    for instance in project.definition.instances.iter().filter_map(|instance| project.instances.get(&instance.id)) {
        let (id, policy) = (&instance.definition.id, &instance.policy);
        for pattern in policy.patterns() {
            let matches = servers.iter().any(|(server, tools)| {
                pattern.matches_server(server.name())
                    && (tools.is_empty() || tools.iter().any(|tool| pattern.matches(server.name(), tool.name())))
            });
            if !matches {
                warnings.push(format!("navigator `{id}`: the pattern `{}` matches no `server/tool`", pattern.source));
            }
        }
        let mut taken = HashSet::new();
        for (server, tools) in servers.iter().filter(|(server, _)| !server.definition.paused) {
            let name = server.name();
            for tool in tools.iter().filter(|tool| policy.permits(name, tool) && policy.lists(name, tool)) {
                let direct = crate::tools::direct_name(&server.definition, tool.name());
                if is_meta_tool(&direct) || !taken.insert(direct.clone()) {
                    warnings.push(format!(
                        "navigator `{id}`: `{name}/{}` is not listed, because the name `{direct}` is taken",
                        tool.name()
                    ));
                }
            }
        }
    }
    warnings
}
