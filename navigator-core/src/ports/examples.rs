use std::time::SystemTime;

use async_trait::async_trait;
use serde_json::Value;

use crate::{ProjectId, Result, ServerName, UserId};

/// Keeps recent successful calls, to show with errors.
#[async_trait]
pub trait ExampleStore: Send + Sync + 'static {
    /// Adds examples. One with the same tool, user and parameters replaces the older, and only the newest
    /// [`Example::KEPT`] of each tool and user stay.
    async fn add_examples(&self, examples: &[Example]) -> Result<()>;

    /// The examples of the query's user, then up to [`Example::KEPT`] of anyone else's, each part newest first.
    async fn examples(&self, query: &ExampleQuery) -> Result<Vec<Example>>;

    /// Removes a project's examples. `server` and `user` narrow that where they are given.
    async fn delete_examples(
        &self,
        project: &ProjectId,
        server: Option<&ServerName>,
        user: Option<&UserId>,
    ) -> Result<()>;

    /// Removes the examples made before a time.
    async fn purge_examples(&self, before: SystemTime) -> Result<()>;
}

/// Names a tool, and the user who called it or is asking.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct ExampleQuery {
    /// The project.
    pub project: ProjectId,
    /// The server.
    pub server: ServerName,
    /// The tool.
    pub tool: String,
    /// The user.
    pub user: Option<UserId>,
}

impl ExampleQuery {
    /// A tool and a user.
    pub fn new(
        project: impl Into<ProjectId>,
        server: impl Into<ServerName>,
        tool: impl Into<String>,
        user: Option<UserId>,
    ) -> Self {
        Self { project: project.into(), server: server.into(), tool: tool.into(), user }
    }
}

/// One successful call, already masked and truncated.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Example {
    /// The tool, and who called it.
    pub call: ExampleQuery,
    /// The parameters. A store keeps their key order and 64-bit integers.
    pub parameters: Value,
    /// The start of the result.
    pub result: String,
    /// Whether the call was made on the user's own account. Such an example is never shared in full.
    pub private: bool,
    /// When it was made. A store keeps at least milliseconds.
    pub at: SystemTime,
}

impl Example {
    /// How many examples are kept for each tool and user.
    pub const KEPT: usize = 5;

    /// A private example.
    pub fn new(call: ExampleQuery, parameters: Value, result: impl Into<String>, at: SystemTime) -> Self {
        Self { call, parameters, result: result.into(), private: true, at }
    }
}
