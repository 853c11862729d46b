//! The programs that tests run: this workspace's own, and those that `tests/run` installs.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

type Programs = LazyLock<HashMap<String, PathBuf>>;

static BINARIES: Programs = LazyLock::new(|| build("--bins", ""));
static EXAMPLES: Programs = LazyLock::new(|| build("--examples", "examples"));

/// Cargo tells a test only of its own package's binaries, so this asks it for the others. `NAVIGATOR_TEST_BUILT` names
/// a folder such as `target/release` to take them from as they are.
fn build(kind: &str, subfolder: &str) -> HashMap<String, PathBuf> {
    if let Some(folder) = std::env::var_os("NAVIGATOR_TEST_BUILT") {
        let files = std::fs::read_dir(Path::new(&folder).join(subfolder)).into_iter().flatten().flatten();
        return files.map(|file| (file.file_name().to_string_lossy().into_owned(), file.path())).collect();
    }
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--workspace", kind, "--message-format", "json"]);
    // Build scripts watch these, and would take this package's values for a change.
    for (name, _) in
        std::env::vars().filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
    {
        cargo.env_remove(name);
    }
    let build = cargo.output().unwrap();
    assert!(build.status.success(), "{}", String::from_utf8_lossy(&build.stderr));
    let messages = serde_json::Deserializer::from_slice(&build.stdout).into_iter::<Value>().flatten();
    messages
        .filter_map(|built| Some((built["target"]["name"].as_str()?.to_owned(), built["executable"].as_str()?.into())))
        .collect()
}

/// A binary or an example of this workspace, freshly built.
pub(crate) fn built(name: &str) -> &'static Path {
    BINARIES.get(name).unwrap_or_else(|| &EXAMPLES[name])
}

/// A path in the repository.
pub(crate) fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(path)
}

/// A path among the installed tools, such as `venv/bin/python` or `node_modules/.bin/mcp-server-memory`.
pub(crate) fn installed(path: &str) -> PathBuf {
    Path::new(&std::env::var("NAVIGATOR_TEST_TOOLS").expect("run this test through tests/run")).join(path)
}

/// Node, in the folder of the JavaScript fixtures.
pub(crate) fn node() -> tokio::process::Command {
    let mut node = tokio::process::Command::new(installed("node/bin/node"));
    node.current_dir(repository("tests/node")).kill_on_drop(true);
    node
}

/// Runs a program to a successful end, and returns what it printed.
pub(crate) async fn succeed(command: &mut tokio::process::Command) -> String {
    let running = command.stdin(std::process::Stdio::null()).kill_on_drop(true).output();
    let output = tokio::time::timeout(std::time::Duration::from_secs(600), running).await.expect("it hangs").unwrap();
    let printed = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(output.status.success(), "{command:?} failed:\n{printed}\n{}", String::from_utf8_lossy(&output.stderr));
    printed
}
