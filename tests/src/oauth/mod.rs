//! Authentication links, the connect pages and the OAuth client.

pub(crate) mod browser;
mod chromium;
mod clients;
mod conformance;
mod deployment;
mod discovery;
mod links;
pub(crate) mod provider;
mod refresh;

/// Node, in the folder of the JavaScript fixtures.
fn node() -> tokio::process::Command {
    let tools = std::env::var("NAVIGATOR_TEST_TOOLS").expect("run this test with tests/run");
    let mut node = tokio::process::Command::new(format!("{tools}/node/bin/node"));
    node.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/node")).kill_on_drop(true);
    node
}
