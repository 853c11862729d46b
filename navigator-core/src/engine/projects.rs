//! The projects that the engine serves, and changing them while it runs.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::keys::{Grant, hash_key};
use super::policy::Policy;
use super::server_state::ServerState;
use super::{Engine, Navigator, guard};
use crate::{Digest, Error, Instance, InstanceId, Project, ProjectId, Result, ServerName, Transport};

#[derive(Default)]
pub(super) struct Registry {
    projects: BTreeMap<ProjectId, Arc<ProjectState>>,
    /// The keys that are part of instances' definitions.
    pub(super) keys: HashMap<Digest, Grant>,
}

/// A project as it runs. A request keeps the one that it began with.
pub(crate) struct ProjectState {
    pub(crate) definition: Project,
    /// In the order of the definition, paused ones included.
    pub(crate) servers: Vec<Arc<ServerState>>,
    pub(crate) instances: HashMap<InstanceId, Arc<InstanceState>>,
    positions: HashMap<ServerName, usize>,
}

pub(crate) struct InstanceState {
    pub(crate) definition: Instance,
    pub(crate) policy: Policy,
}

impl InstanceState {
    pub(crate) fn new(definition: &Instance) -> Arc<Self> {
        Arc::new(Self { policy: Policy::new(definition), definition: definition.clone() })
    }
}

impl ProjectState {
    /// A server whose definition is unchanged keeps its state, and so its tools and connections.
    fn new(engine: &Engine, definition: Project, old: Option<&Arc<Self>>) -> Self {
        let servers = definition.servers.iter().map(|server| {
            let kept = old.and_then(|old| old.server(&server.name));
            let kept = kept.filter(|kept| *kept.definition == *server && kept.name().as_str() == server.name.as_str());
            kept.cloned().unwrap_or_else(|| Arc::new(ServerState::new(&definition.id, server.clone(), &engine.limits)))
        });
        Self {
            servers: servers.collect(),
            positions: definition.servers.iter().map(|server| server.name.clone()).zip(0..).collect(),
            instances: definition.instances.iter().map(|one| (one.id.clone(), InstanceState::new(one))).collect(),
            definition,
        }
    }

    pub(crate) fn server(&self, name: &ServerName) -> Option<&Arc<ServerState>> {
        self.positions.get(name).map(|&position| &self.servers[position])
    }
}

impl Engine {
    pub(crate) fn project(&self, id: &ProjectId) -> Result<Arc<ProjectState>> {
        let project = self.registry.read().projects.get(id).cloned();
        project.ok_or_else(|| Error::not_found(format!("there is no project `{id}`")))
    }

    pub(crate) fn projects(&self) -> Vec<Arc<ProjectState>> {
        self.registry.read().projects.values().cloned().collect()
    }

    pub(crate) fn server(&self, project: &ProjectId, name: &ServerName) -> Result<Arc<ServerState>> {
        let server = self.project(project)?.server(name).cloned();
        server.ok_or_else(|| Error::not_found(format!("project `{project}` has no server `{name}`")))
    }

    /// Adds or replaces some projects and removes others: all of that, or nothing.
    fn apply(self: &Arc<Self>, registry: &mut Registry, added: Vec<Project>, removed: &[ProjectId]) -> Result<()> {
        let touched: Vec<_> = added.iter().map(|project| project.id.clone()).chain(removed.iter().cloned()).collect();
        let mut keys = HashMap::new();
        for project in &added {
            project.validate()?;
            let remote = project.servers.iter().find(|server| !matches!(server.transport, Transport::Local(_)));
            if let (Some(server), None) = (remote, &self.ports.connector) {
                return Err(Error::invalid(format!(
                    "server `{}` needs a connector, and the engine has none",
                    server.name
                )));
            }
            for instance in &project.instances {
                for key in &instance.api_keys {
                    let hash = hash_key(key.key.expose());
                    let grant = Grant::lasting(&project.id, &instance.id, key.user.clone());
                    let elsewhere = registry.keys.get(&hash).is_some_and(|other| !touched.contains(&other.project));
                    if keys.insert(hash, grant).is_some() || elsewhere {
                        let (instance, project) = (&instance.id, &project.id);
                        return Err(Error::invalid(format!(
                            "an API key of navigator `{instance}` in project `{project}` is used twice"
                        )));
                    }
                }
            }
        }
        registry.keys.retain(|_, grant| !touched.contains(&grant.project));
        registry.keys.extend(keys);
        for id in removed {
            self.release(registry.projects.remove(id), None);
        }
        for project in added {
            let state = Arc::new(ProjectState::new(self, project.clone(), registry.projects.get(&project.id)));
            self.release(registry.projects.insert(project.id, state.clone()), Some(&state));
            state.servers.iter().for_each(|server| self.tend(server));
        }
        self.schedule.rescan();
        touched.iter().for_each(|id| self.announce_list_change(id, None));
        Ok(())
    }

    /// Closes the connections of servers that are gone or paused. The connector replaces those of changed ones.
    fn release(&self, old: Option<Arc<ProjectState>>, new: Option<&ProjectState>) {
        let Some((old, connector)) = old.zip(self.ports.connector.as_ref()) else { return };
        for server in &old.servers {
            if new.and_then(|new| new.server(server.name())).is_none_or(|successor| successor.definition.paused) {
                let (connector, server) = (connector.clone(), server.clone());
                self.spawn(async move {
                    let closing = connector.disconnect(&server.project, server.name(), None);
                    guard::logged("closing connections", guard::contained(closing).await);
                });
            }
        }
    }
}

/// Changing projects. Each change is checked first and takes effect at once, and calls in flight finish as they began.
/// Credentials, learning and history are kept under their names, so they outlast a removal.
impl Navigator {
    /// The names of the projects, in order.
    pub fn project_ids(&self) -> Vec<ProjectId> {
        self.engine.registry.read().projects.keys().cloned().collect()
    }

    /// A project's definition.
    pub fn project(&self, id: &ProjectId) -> Result<Project> {
        Ok(self.engine.project(id)?.definition.clone())
    }

    /// Adds a project, or replaces the one of the same name.
    pub fn set_project(&self, project: Project) -> Result<()> {
        self.engine.apply(&mut self.engine.registry.write(), vec![project], &[])
    }

    /// Replaces all projects in one step.
    pub fn set_projects(&self, projects: Vec<Project>) -> Result<()> {
        let mut registry = self.engine.registry.write();
        let gone = |id: &&ProjectId| !projects.iter().any(|project| project.id == **id);
        let removed: Vec<_> = registry.projects.keys().filter(gone).cloned().collect();
        self.engine.apply(&mut registry, projects, &removed)
    }

    /// Changes a project's servers, instances or settings. `change` runs again if another change got in first.
    pub fn update_project(&self, id: &ProjectId, mut change: impl FnMut(&mut Project)) -> Result<()> {
        loop {
            let before = self.engine.project(id)?;
            let mut project = before.definition.clone();
            change(&mut project);
            if project.id != *id {
                return Err(Error::invalid("a project can't be renamed"));
            }
            let mut registry = self.engine.registry.write();
            if registry.projects.get(id).is_some_and(|now| Arc::ptr_eq(now, &before)) {
                return self.engine.apply(&mut registry, vec![project], &[]);
            }
        }
    }

    /// Stops serving a project.
    pub fn remove_project(&self, id: &ProjectId) -> Result<()> {
        self.engine.project(id)?;
        self.engine.apply(&mut self.engine.registry.write(), Vec::new(), std::slice::from_ref(id))
    }
}
