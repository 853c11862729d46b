use std::collections::{BTreeMap, HashMap, HashSet};

use async_trait::async_trait;
use navigator_core::ports::{Lesson, LessonBounds, LessonChanges, LessonStore, ToolLessons};
use navigator_core::{ProjectId, Result, ServerName, UserId};

use super::MemoryStore;
use crate::trimming;

pub(super) type Lessons = HashMap<ProjectId, Learned>;

#[derive(Default)]
pub(super) struct Learned {
    revision: u64,
    tools: BTreeMap<(ServerName, String), Taught>,
}

/// One tool's lessons, newest first. It stays when it empties, since that is a change to report.
#[derive(Default)]
struct Taught {
    revision: u64,
    lessons: Vec<Lesson>,
}

fn tool_of(lesson: &Lesson) -> (ServerName, String) {
    (lesson.server.clone(), lesson.tool.clone())
}

fn is_same(a: &Lesson, b: &Lesson) -> bool {
    a.user == b.user && a.intent == b.intent
}

#[async_trait]
impl LessonStore for MemoryStore {
    async fn add_lessons(&self, lessons: &[Lesson], bounds: LessonBounds) -> Result<()> {
        let mut projects = self.0.lessons.lock();
        let mut changed = HashSet::new();
        for lesson in lessons {
            let learned = projects.entry(lesson.project.clone()).or_default();
            learned.revision += 1;
            let taught = learned.tools.entry(tool_of(lesson)).or_default();
            taught.revision = learned.revision;
            taught.lessons.retain(|older| !is_same(older, lesson));
            taught.lessons.insert(taught.lessons.partition_point(|other| other.at > lesson.at), lesson.clone());
            changed.insert((&lesson.project, tool_of(lesson)));
        }
        for (project, tool) in changed {
            if let Some(taught) = projects.get_mut(project).and_then(|learned| learned.tools.get_mut(&tool)) {
                let mut stays = trimming::within(bounds);
                taught.lessons.retain(|lesson| stays(lesson.user.clone()));
            }
        }
        Ok(())
    }

    async fn update_embeddings(&self, lessons: &[Lesson]) -> Result<()> {
        let mut projects = self.0.lessons.lock();
        for lesson in lessons {
            if let Some(learned) = projects.get_mut(&lesson.project)
                && let Some(taught) = learned.tools.get_mut(&tool_of(lesson))
                && let Some(stored) = taught.lessons.iter_mut().find(|stored| is_same(stored, lesson))
            {
                stored.embedding.clone_from(&lesson.embedding);
                learned.revision += 1;
                taught.revision = learned.revision;
            }
        }
        Ok(())
    }

    async fn changes(&self, project: &ProjectId, revision: u64) -> Result<LessonChanges> {
        let mut changes = LessonChanges::default();
        if let Some(learned) = self.0.lessons.lock().get(project) {
            changes.revision = learned.revision;
            for ((server, tool), taught) in learned.tools.iter().filter(|(_, taught)| taught.revision > revision) {
                changes.tools.push(ToolLessons::new(server, tool, taught.lessons.iter().rev().cloned().collect()));
            }
        }
        Ok(changes)
    }

    async fn delete_lessons(&self, project: &ProjectId, user: Option<&UserId>) -> Result<()> {
        if let Some(learned) = self.0.lessons.lock().get_mut(project) {
            learned.revision += 1;
            for taught in learned.tools.values_mut() {
                if taught.lessons.extract_if(.., |lesson| user.is_none() || lesson.user.as_ref() == user).count() > 0 {
                    taught.revision = learned.revision;
                }
            }
        }
        Ok(())
    }
}
