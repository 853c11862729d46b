//! The agent frameworks that docs/clients.md sets up.

use tokio::process::Command;

use crate::support::gateway::{Gateway, KEY, NO_MODEL, navigator, server};
use crate::support::peer::Peer;
use crate::support::programs::{installed, repository, succeed};

#[tokio::test]
#[ignore = "needs tests/run"]
async fn the_openai_agents_sdk_and_langchain_list_and_call_tools() {
    let peer = Peer::modern();
    let gateway = Gateway::start(&[NO_MODEL, &server("peer", &peer, ""), &navigator("")].concat()).await;
    let mut python = Command::new(installed("frameworks/bin/python"));
    python.arg(repository("tests/python/agent_frameworks.py")).args([&format!("{}/mcp", gateway.url), KEY]);
    succeed(python.env("LANGSMITH_TRACING", "false")).await;
    let callers: Vec<_> =
        peer.requests("tools/call").iter().map(|it| it.params()["arguments"]["from"].clone()).collect();
    assert_eq!(callers, ["openai", "langchain"]);
}
