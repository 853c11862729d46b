//! What a connector may use.

use std::time::Duration;

/// The bounds of an [`McpConnector`](super::McpConnector). A refusal names the field that caused it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ConnectorLimits {
    /// The largest message from a server, and the largest tool list over all its pages. 64 MiB by default.
    pub max_response_bytes: usize,
    /// The most pooled connections, child processes included. The least recently used idle one makes room for a new
    /// one. 4,096 by default.
    pub max_connections: usize,
    /// The most child processes. A user's idle one makes room for a new one. 256 by default.
    pub max_child_processes: usize,
    /// How long an unused connection stays open. A project's own child process stays for good, since it may hold
    /// state. 15 minutes by default.
    pub idle_timeout: Duration,
    /// How long a server may take to start and finish the handshake. 5 minutes by default, since `npx` and `uvx`
    /// download on first use. A server at a URL gets no more than its own `timeout`, or 10 seconds if that is longer.
    pub connect_timeout: Duration,
}

impl Default for ConnectorLimits {
    fn default() -> Self {
        Self {
            max_response_bytes: 64 << 20,
            max_connections: 4096,
            max_child_processes: 256,
            idle_timeout: Duration::from_secs(15 * 60),
            connect_timeout: Duration::from_secs(5 * 60),
        }
    }
}
