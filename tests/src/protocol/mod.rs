//! What MCP clients of both eras get from the binary, over HTTP and stdio.

mod changes;
mod client_conformance;
mod fidelity;
mod frameworks;
mod input;
mod listing_size;
mod long_texts;
mod memory;
mod messages;
mod notices;
mod relay;
mod repeats;
mod reply_forms;
mod sdk_clients;
mod server_conformance;
mod sessions;
mod stdio;
pub(crate) mod wire;

use std::path::Path;

use tokio::process::Command;

use crate::support::gateway::{Gateway, NO_MODEL, navigator, server};
use crate::support::peer::Peer;
use crate::support::programs::{installed, repository, succeed};

const SESSIONS: &str = "legacy_sessions = true\n";
const DIRECT: &str = "suggestions = false";

/// A gateway that lists the tools of `peer` directly, as `peer__*`. `settings` are top-level keys.
async fn in_front_of(peer: &Peer, settings: &str) -> Gateway {
    Gateway::start(&[NO_MODEL, settings, &server("peer", peer, ""), &navigator(DIRECT)].concat()).await
}

/// The table of a server in tests/node, with more keys from `extra`.
fn node_server(name: &str, script: &str, extra: &str) -> String {
    let (node, script) = (installed("node/bin/node"), repository("tests/node").join(script));
    format!("[projects.p.servers.{name}]\ncommand = {node:?}\nargs = [{script:?}]\n{extra}\n")
}

async fn git(folder: &Path, arguments: &[&str]) -> String {
    let identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"];
    succeed(Command::new("git").current_dir(folder).args(identity).args(arguments)).await
}

/// The tables of the filesystem, memory and git servers, all working in `folder`.
async fn real_servers(folder: &Path) -> String {
    git(folder, &["init"]).await;
    git(folder, &["commit", "--allow-empty", "--message", "Begin"]).await;
    let (node, git, memory) = (installed("node/bin/node"), installed("venv/bin/mcp-server-git"), folder.join("memory"));
    let script = |name| installed(&format!("node_modules/@modelcontextprotocol/server-{name}/dist/index.js"));
    format!(
        "[projects.p.servers]
         files = {{ command = {node:?}, args = [{:?}, {folder:?}] }}
         memory = {{ command = {node:?}, args = [{:?}], env.MEMORY_FILE_PATH = {memory:?} }}
         git = {{ command = {git:?}, args = ['--repository', {folder:?}] }}\n",
        script("filesystem"),
        script("memory"),
    )
}
