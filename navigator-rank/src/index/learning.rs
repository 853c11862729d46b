//! The way of a lesson: from the queue into the store, and from the store into every replica's ranking.
//!
//! A lesson is stored before it is embedded. So it survives a model that is down, and those that the bounds push out
//! never cost an inference.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use navigator_core::ports::{Embedding, Lesson, LessonBounds, ToolLessons};
use navigator_core::{Digest, ProjectId, Result, UserId};
use tokio::time::{MissedTickBehavior, interval, sleep};

use super::catalog::tool_key;
use super::experience::{Experience, Learned, lesson_key};
use super::model::Model;
use super::{MAX_INTENT_BYTES, Project, Shared};
use crate::words::{Analyzer, cut};

const MAX_QUEUED: usize = 8192;
/// A lesson that comes again is stored again after this long, so that intents still in use are the last to go.
const REFRESH_AFTER: Duration = Duration::from_secs(3600);
/// How many users' recent lessons make another user's identical one needless. Ranking counts an intent once, so more
/// copies would only push other intents out. These few keep it known when one of the users is erased.
const COPIES: usize = 2;
/// The least time between two writes. Under load it makes them few and large.
const WRITE_PAUSE: Duration = Duration::from_millis(500);
const POLL_INTERVAL: Duration = Duration::from_secs(2);

/// Lessons stay here until they are stored, so a write that fails or is cancelled loses none.
#[derive(Default)]
pub(super) struct Queue {
    pub(super) lessons: Vec<Lesson>,
    keys: HashSet<Digest>,
}

impl Shared {
    pub(super) fn queue_lesson(&self, mut lesson: Lesson) {
        let intent = cut(lesson.intent.trim(), MAX_INTENT_BYTES);
        if intent.is_empty() {
            return;
        } else if intent.len() < lesson.intent.len() {
            lesson.intent = intent.to_owned();
        }
        if self.projects.read().get(&lesson.project).is_some_and(|it| adds_nothing(&lesson, &it.experience.read())) {
            return;
        }
        let key = lesson_key(&lesson);
        let mut queue = self.queue.lock();
        if queue.lessons.len() < MAX_QUEUED && queue.keys.insert(key) {
            queue.lessons.push(lesson);
            self.work_to_store.notify_one();
        }
    }

    pub(super) async fn keep_storing_lessons(&self) {
        loop {
            self.work_to_store.notified().await;
            while let Err(error) = self.store_lessons().await {
                tracing::warn!("learned intents could not be stored yet: {error}");
                sleep(POLL_INTERVAL).await;
            }
            sleep(WRITE_PAUSE).await;
        }
    }

    pub(super) async fn store_lessons(&self) -> Result<()> {
        let _turn = self.lesson_turn.lock().await;
        let queued = self.queue.lock().lessons.clone();
        let (count, bounds) = (queued.len(), self.settings.lesson_bounds());
        let mut lessons = worth_storing(queued, bounds);
        // The agent has usually just searched for the same intent.
        for (lesson, model) in lessons.iter_mut().filter_map(|lesson| Some((lesson, self.model.as_ref()?))) {
            if let Some(vector) = model.cached(&lesson.project, &lesson.intent) {
                lesson.embedding = Some(Embedding::new(model.name(), vector.to_vec()));
            }
        }
        match &self.lessons {
            Some(_) if lessons.is_empty() => {}
            Some(store) => {
                store.add_lessons(&lessons, bounds).await?;
                for project in lessons.iter().map(|lesson| &lesson.project).collect::<HashSet<_>>() {
                    self.read_changes(&self.project(project)).await;
                }
            }
            None => {
                let mut analyzer = Analyzer::new();
                for lesson in lessons {
                    let project = self.project(&lesson.project);
                    let learned = Learned::new(lesson, self.model.as_ref().map(Model::name), &mut analyzer);
                    project.experience.write().add(learned, bounds);
                }
                self.work_to_embed.notify_one();
            }
        }
        let mut queue = self.queue.lock();
        queue.lessons.drain(..count);
        queue.keys = queue.lessons.iter().map(lesson_key).collect();
        Ok(())
    }

    /// Loads the lessons of new projects, picks up what other replicas learned, and lets go of unused projects.
    pub(super) async fn keep_reading_lessons(&self) {
        let mut polls = interval(POLL_INTERVAL);
        polls.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let only_new = tokio::select! {
                _ = polls.tick() => false,
                () = self.new_project.notified() => true,
            };
            for project in self.all_projects() {
                if !only_new || !project.experience.read().loaded {
                    let _turn = self.lesson_turn.lock().await;
                    self.read_changes(&project).await;
                }
            }
            self.projects.write().retain(|_, project| {
                let only_copy = self.lessons.is_none() && !project.experience.read().histories.is_empty();
                Arc::strong_count(project) > 1 || only_copy || !project.catalog.read().is_empty()
            });
        }
    }

    async fn read_changes(&self, project: &Project) {
        let Some(store) = &self.lessons else { return };
        let revision = project.experience.read().revision;
        match store.changes(&project.id, revision).await {
            Ok(changes) => {
                let (model, mut analyzer) = (self.model.as_ref().map(Model::name), Analyzer::new());
                for ToolLessons { server, tool, lessons, .. } in changes.tools {
                    let lessons =
                        lessons.into_iter().map(|lesson| Learned::new(lesson, model, &mut analyzer)).collect();
                    project.experience.write().replace(tool_key(&server, &tool), lessons);
                    self.work_to_embed.notify_one();
                    tokio::task::coop::consume_budget().await;
                }
                project.experience.write().revision = changes.revision;
            }
            Err(error) if project.experience.read().loaded => tracing::debug!("no news of learned intents: {error}"),
            Err(error) => tracing::warn!(project = %project.id, "learned intents could not be read yet: {error}"),
        }
        project.experience.write().loaded = true;
    }

    pub(super) async fn forget(&self, project: &ProjectId, user: Option<&UserId>) -> Result<()> {
        let _turn = self.lesson_turn.lock().await;
        if let Some(store) = &self.lessons {
            store.delete_lessons(project, user).await?;
        }
        {
            let mut queue = self.queue.lock();
            queue.lessons.retain(|it| it.project != *project || (user.is_some() && it.user.as_ref() != user));
            queue.keys = queue.lessons.iter().map(lesson_key).collect();
        }
        if let Some(project) = self.projects.read().get(project) {
            project.experience.write().forget(user);
        }
        Ok(())
    }
}

fn adds_nothing(new: &Lesson, experience: &Experience) -> bool {
    let recent = |old: &&Lesson| new.at.duration_since(old.at).unwrap_or_default() < REFRESH_AFTER;
    let copies = experience.lessons_of(&new.server, &new.tool).filter(|old| old.intent == new.intent).filter(recent);
    copies.enumerate().any(|(earlier, old)| old.user == new.user || earlier + 1 >= COPIES)
}

/// Leaves out surplus copies, and the lessons that later ones of the same batch would push out anyway.
fn worth_storing(lessons: Vec<Lesson>, bounds: LessonBounds) -> Vec<Lesson> {
    let mut by_tool: HashMap<_, Vec<Lesson>> = HashMap::new();
    for lesson in lessons.into_iter().rev() {
        let kept = by_tool.entry((lesson.project.clone(), tool_key(&lesson.server, &lesson.tool))).or_default();
        if kept.len() < bounds.per_tool
            && kept.iter().filter(|it| it.user == lesson.user).count() < bounds.per_user
            && kept.iter().filter(|it| it.intent == lesson.intent).count() < COPIES
        {
            kept.push(lesson);
        }
    }
    by_tool.into_values().flat_map(|kept| kept.into_iter().rev()).collect()
}
