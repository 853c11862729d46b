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
    /// A model's name and its vector of the intent. It is kept here, so that erasing the lesson erases it too.
    pub embedding: Option<(String, Vec<f32>)>,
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
    /// Each changed tool's server and name, with all the lessons that it has now, oldest first. That may be none.
    pub tools: Vec<(ServerName, String, Vec<Lesson>)>,
}
