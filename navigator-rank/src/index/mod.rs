//! The index: each project's catalog and experience, and the background tasks that feed them.

mod catalog;
mod cutoff;
mod embedding;
mod experience;
mod graph;
mod learning;
mod model;
mod score;

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use navigator_core::ports::{Embedder, IndexStatus, Lesson, LessonStore, Ranking, Search, ToolIndex, VectorStore};
use navigator_core::{Error, ProjectId, Result, ToolSet, UserId};
use parking_lot::{Mutex, RwLock};
use tokio::sync::Notify;
use tokio::task::JoinSet;

use self::catalog::{Catalog, Entry};
use self::experience::Experience;
use self::learning::Queue;
use self::model::{Model, State};
use crate::RankSettings;
use crate::vector::Vector;
use crate::words::{Analyzer, VIEWS, cut};

/// The rest of an intent is ignored.
const MAX_INTENT_BYTES: usize = 2000;
const LAST_WRITE_TIMEOUT: Duration = Duration::from_secs(5);

/// Ranks tools by meaning, words and what has been learned.
///
/// A tool is found by its words from the moment it is added, and by meaning once it has been embedded in the
/// background. While the model can't be had, words alone rank, and [`ToolIndex::status`] says why. Dropping the index
/// stops its tasks; [`ToolIndex::shutdown`] also stores the lessons that are still queued.
pub struct HybridIndex {
    shared: Arc<Shared>,
    tasks: Mutex<JoinSet<()>>,
}

/// Builds a [`HybridIndex`]. Every part is optional.
#[derive(Default)]
#[must_use]
pub struct HybridIndexBuilder {
    embedder: Option<Arc<dyn Embedder>>,
    vectors: Option<Arc<dyn VectorStore>>,
    lessons: Option<Arc<dyn LessonStore>>,
    settings: RankSettings,
}

struct Shared {
    settings: RankSettings,
    model: Option<Model>,
    vectors: Option<Arc<dyn VectorStore>>,
    lessons: Option<Arc<dyn LessonStore>>,
    projects: RwLock<HashMap<ProjectId, Arc<Project>>>,
    queue: Mutex<Queue>,
    /// Held while lessons are stored, read or forgotten, so that a forgotten one can't come back.
    lesson_turn: tokio::sync::Mutex<()>,
    work_to_embed: Notify,
    work_to_store: Notify,
    new_project: Notify,
}

/// Whoever needs both locks takes the catalog's first.
struct Project {
    id: ProjectId,
    catalog: RwLock<Catalog>,
    experience: RwLock<Experience>,
}

impl HybridIndexBuilder {
    /// The model. Without one, the index ranks by words.
    pub fn embedder(mut self, embedder: Arc<dyn Embedder>) -> Self {
        self.embedder = Some(embedder);
        self
    }

    /// Where tools' vectors are kept. Without it, each start and each project embeds its tools again.
    pub fn vectors(mut self, store: Arc<dyn VectorStore>) -> Self {
        self.vectors = Some(store);
        self
    }

    /// Where learned intents are kept, and shared with other replicas. Without it, they last as long as the index.
    pub fn lessons(mut self, store: Arc<dyn LessonStore>) -> Self {
        self.lessons = Some(store);
        self
    }

    /// Weights and thresholds. Check those that come from a user with [`RankSettings::validate`].
    pub fn settings(mut self, settings: RankSettings) -> Self {
        self.settings = settings;
        self
    }

    /// Starts the index, and begins to load the model.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime.
    pub fn build(self) -> HybridIndex {
        let shared = Arc::new(Shared {
            settings: self.settings,
            model: self.embedder.map(Model::new),
            vectors: self.vectors,
            lessons: self.lessons,
            projects: RwLock::default(),
            queue: Mutex::default(),
            lesson_turn: tokio::sync::Mutex::default(),
            work_to_embed: Notify::new(),
            work_to_store: Notify::new(),
            new_project: Notify::new(),
        });
        let mut tasks = JoinSet::new();
        let (learning, embedding) = (shared.clone(), shared.clone());
        tasks.spawn(async move {
            tokio::join!(learning.keep_storing_lessons(), learning.keep_reading_lessons());
        });
        tasks.spawn(async move {
            if let Some(model) = &embedding.model {
                tokio::join!(model.keep_ready(&embedding.work_to_embed), embedding.keep_embedding(model));
            }
        });
        HybridIndex { shared, tasks: Mutex::new(tasks) }
    }
}

impl HybridIndex {
    /// Starts to build an index.
    pub fn builder() -> HybridIndexBuilder {
        HybridIndexBuilder::default()
    }

    /// Waits until the background work is done, apart from what needs a model that can't be had.
    pub async fn settled(&self) {
        let graphing = |project: &Arc<Project>| project.catalog.read().has_graph_work(&self.shared.settings);
        loop {
            let storing = !self.shared.queue.lock().lessons.is_empty();
            let status = self.status();
            let embedding = status.loading || (status.pending > 0 && status.degraded.is_none());
            if !storing && !embedding && !self.shared.all_projects().iter().any(graphing) {
                return;
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }
}

impl fmt::Debug for HybridIndex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HybridIndex").field("status", &self.status()).finish_non_exhaustive()
    }
}

impl Shared {
    fn project(&self, id: &ProjectId) -> Arc<Project> {
        if let Some(project) = self.projects.read().get(id) {
            return project.clone();
        }
        let new = || Arc::new(Project { id: id.clone(), catalog: RwLock::default(), experience: RwLock::default() });
        let project = self.projects.write().entry(id.clone()).or_insert_with(new).clone();
        self.new_project.notify_one();
        project
    }

    fn all_projects(&self) -> Vec<Arc<Project>> {
        self.projects.read().values().cloned().collect()
    }
}

#[async_trait]
impl ToolIndex for HybridIndex {
    async fn add(&self, project: &ProjectId, tools: &Arc<ToolSet>) -> Result<()> {
        let (shared, project, set) = (self.shared.clone(), self.shared.project(project), tools.clone());
        if project.catalog.write().add_again(&set) {
            return Ok(());
        }
        let add = move || {
            let mut analyzer = Analyzer::new();
            let new = set.tools().iter().filter(|tool| project.catalog.read().slot(set.server(), tool).is_none());
            let prepared = new.map(|tool| (tool.digest(), Entry::new(set.server(), tool, &mut analyzer))).collect();
            project.catalog.write().add(&set, prepared, shared.model.is_some());
            shared.work_to_embed.notify_one();
        };
        tokio::task::spawn_blocking(add).await.map_err(|error| Error::unavailable(format!("indexing stopped: {error}")))
    }

    async fn remove(&self, project: &ProjectId, tools: &Arc<ToolSet>) -> Result<()> {
        let project = self.shared.projects.read().get(project).cloned();
        if let Some(project) = project {
            project.catalog.write().remove(tools);
            self.shared.work_to_embed.notify_one();
        }
        Ok(())
    }

    async fn search(&self, mut search: Search) -> Result<Ranking> {
        search.intent = cut(search.intent.trim(), MAX_INTENT_BYTES).to_owned();
        let askable = search.intent.contains(char::is_alphanumeric) && !search.within.is_empty();
        let project = self.shared.projects.read().get(&search.project).filter(|_| askable).cloned();
        let Some(project) = project else { return Ok(Ranking::default()) };
        let embedding = match &self.shared.model {
            Some(model) => model.embed_intent(&search.project, &search.intent).await,
            None => None,
        };
        let vector = embedding.and_then(|values| Vector::new(&values));
        let (catalog, experience) = (project.catalog.read(), project.experience.read());
        Ok(score::rank(&search, vector.as_ref(), &catalog, &experience, &self.shared.settings))
    }

    fn learn(&self, lesson: Lesson) {
        self.shared.queue_lesson(lesson);
    }

    async fn forget(&self, project: &ProjectId, user: Option<&UserId>) -> Result<()> {
        self.shared.forget(project, user).await
    }

    fn status(&self) -> IndexStatus {
        let mut status = IndexStatus::default();
        let state = self.shared.model.as_ref().map(Model::state);
        status.loading = state == Some(State::Loading);
        if let Some(State::Down(reason)) = state {
            status.degraded = Some(reason);
        }
        // The queue is read first: a lesson leaves it only after it has reached its project.
        status.pending = self.shared.queue.lock().lessons.len();
        for project in self.shared.all_projects() {
            let (catalog, experience) = (project.catalog.read(), project.experience.read());
            status.pending += (catalog.unfetched.len() + catalog.unembedded.len()) * VIEWS + experience.waiting();
            status.loading |= !catalog.unfetched.is_empty()
                || (!catalog.unembedded.is_empty() && status.degraded.is_none())
                || (!experience.loaded && self.shared.lessons.is_some());
        }
        status
    }

    async fn shutdown(&self) {
        // Before the tasks stop, so that a write of theirs is finished and not torn.
        match tokio::time::timeout(LAST_WRITE_TIMEOUT, self.shared.store_lessons()).await {
            Ok(Ok(())) => {}
            Ok(Err(error)) => tracing::warn!("the last learned intents could not be stored: {error}"),
            Err(_) => tracing::warn!("the last learned intents could not be stored in time"),
        }
        let mut tasks = std::mem::take(&mut *self.tasks.lock());
        tasks.shutdown().await;
    }
}
