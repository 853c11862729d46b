use std::time::SystemTime;

use async_trait::async_trait;

use crate::{ProjectId, Result, ServerName, UserId};

/// Keeps what an index has learned, and tells replicas what changed.
#[async_trait]
pub trait LessonStore: Send + Sync + 'static {
    /// Adds lessons, then drops the oldest of each tool until it is within the bounds.
    ///
    /// A lesson is identified by its project, server, tool, user and intent. Adding it again replaces its time and
    /// its embedding.
    async fn add_lessons(&self, lessons: &[Lesson], bounds: LessonBounds) -> Result<()>;

    /// Replaces the embeddings of those of these lessons that are still stored. It adds none.
    async fn update_embeddings(&self, lessons: &[Lesson]) -> Result<()>;

    /// Every tool of the project whose lessons changed after `revision`. Revision 0 gives them all.
    async fn changes(&self, project: &ProjectId, revision: u64) -> Result<LessonChanges>;

    /// Removes one user's lessons, or all of the project's. That is a change like any other.
    async fn delete_lessons(&self, project: &ProjectId, user: Option<&UserId>) -> Result<()>;
}

/// An intent that led to a successful call.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Lesson {
    /// The project that learns.
    pub project: ProjectId,
    /// The tool's server.
    pub server: ServerName,
    /// The tool's name.
    pub tool: String,
    /// Who made the call.
    pub user: Option<UserId>,
    /// The intent, with secrets masked.
    pub intent: String,
    /// When the call was made. A store keeps at least milliseconds.
    pub at: SystemTime,
    /// The intent's vector. It is kept here, so that erasing the lesson erases it too.
    pub embedding: Option<Embedding>,
}

/// One model's vector of a text.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Embedding {
    /// The model's [name](super::Embedder::model).
    pub model: String,
    /// The vector.
    pub vector: Vec<f32>,
}

impl Embedding {
    /// A model's vector.
    pub fn new(model: impl Into<String>, vector: impl Into<Vec<f32>>) -> Self {
        Self { model: model.into(), vector: vector.into() }
    }
}

impl Lesson {
    /// A lesson from now, not yet embedded.
    pub fn new(
        project: impl Into<ProjectId>,
        server: impl Into<ServerName>,
        tool: impl Into<String>,
        user: Option<UserId>,
        intent: impl Into<String>,
    ) -> Self {
        let (project, server, tool, intent) = (project.into(), server.into(), tool.into(), intent.into());
        Self { project, server, tool, user, intent, at: SystemTime::now(), embedding: None }
    }
}

/// How many lessons one tool keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LessonBounds {
    /// From everyone together.
    pub per_tool: usize,
    /// From one user. Callers without a user count as one.
    pub per_user: usize,
}

impl LessonBounds {
    /// Bounds.
    pub fn new(per_tool: usize, per_user: usize) -> Self {
        Self { per_tool, per_user }
    }
}

/// What changed in a project.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct LessonChanges {
    /// The revision to ask from next time. No change is ever missed that way.
    pub revision: u64,
    /// Each changed tool.
    pub tools: Vec<ToolLessons>,
}

/// All the lessons that one tool has now.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ToolLessons {
    /// The tool's server.
    pub server: ServerName,
    /// The tool's name.
    pub tool: String,
    /// Oldest first. There may be none.
    pub lessons: Vec<Lesson>,
}

impl ToolLessons {
    /// A tool and its lessons.
    pub fn new(server: impl Into<ServerName>, tool: impl Into<String>, lessons: Vec<Lesson>) -> Self {
        Self { server: server.into(), tool: tool.into(), lessons }
    }
}
