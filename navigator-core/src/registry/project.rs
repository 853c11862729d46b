//! A project as it runs. A request keeps the one that it began with.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use super::audiences::Audiences;
use super::guarded::Guarded;
use super::policy::Policy;
use super::server::ServerEntry;
use crate::{Instance, InstanceId, Project, ServerName};

pub(crate) struct ProjectEntry {
    pub(crate) definition: Project,
    /// In the order of the definition, paused ones included.
    pub(crate) servers: Vec<Arc<ServerEntry>>,
    pub(crate) instances: HashMap<InstanceId, Arc<InstanceEntry>>,
    /// By names in lower case.
    positions: HashMap<String, usize>,
}

pub(crate) struct InstanceEntry {
    pub(crate) definition: Instance,
    pub(crate) policy: Policy,
    pub(super) audiences: Audiences,
    pub(crate) guarded: Guarded,
    /// False for the engine's own work.
    pub(super) is_agents: bool,
    only_reading: OnceLock<Arc<Self>>,
}

impl InstanceEntry {
    pub(super) fn new(definition: Instance, is_agents: bool) -> Arc<Self> {
        let audiences = Audiences::new(&definition);
        Arc::new(Self {
            audiences,
            guarded: Guarded::new(&definition),
            policy: Policy::new(&definition),
            definition,
            is_agents,
            only_reading: OnceLock::new(),
        })
    }

    pub(super) fn only_reading(&self) -> Arc<Self> {
        self.only_reading.get_or_init(|| Self::new(self.definition.clone().read_only(true), self.is_agents)).clone()
    }
}

impl ProjectEntry {
    /// A server whose definition is unchanged keeps its entry, and so its tools and connections.
    pub(super) fn new(definition: Project, old: Option<&Arc<Self>>) -> Self {
        let servers = definition.servers.iter().map(|server| {
            let kept = old.and_then(|old| old.server(&server.name));
            let kept = kept.filter(|kept| *kept.definition == *server && kept.name().as_str() == server.name.as_str());
            kept.cloned().unwrap_or_else(|| Arc::new(ServerEntry::new(&definition.id, server.clone())))
        });
        Self {
            servers: servers.collect(),
            positions: definition.servers.iter().map(|server| server.name.folded().to_owned()).zip(0..).collect(),
            instances: definition
                .instances
                .iter()
                .map(|one| (one.id.clone(), InstanceEntry::new(one.clone(), true)))
                .collect(),
            definition,
        }
    }

    pub(crate) fn server(&self, name: &ServerName) -> Option<&Arc<ServerEntry>> {
        self.positions.get(name.folded()).map(|&position| &self.servers[position])
    }

    /// The same for a name as an agent spelled it, which is mostly in lower case already.
    pub(super) fn server_spelled(&self, name: &str) -> Option<&Arc<ServerEntry>> {
        let position = self.positions.get(name).or_else(|| self.positions.get(&name.to_lowercase()));
        position.map(|&position| &self.servers[position])
    }

    pub(super) fn holds(&self, server: &Arc<ServerEntry>) -> bool {
        self.server(server.name()).is_some_and(|own| Arc::ptr_eq(own, server))
    }
}
