//! The server scenarios of the official MCP conformance suite, through direct listing in front of our own fixture.

use super::{DIRECT, SESSIONS, node_server};
use crate::support::gateway::{Gateway, KEY, NO_MODEL, navigator};
use crate::support::programs::{node, repository, succeed};

/// Runs a revision's scenarios, and returns how many passed and failed. `era` is that of the fixture.
async fn run(revision: &str, settings: &str, era: &str) -> (usize, usize) {
    let fixture = node_server("fixture", "conformance-server.js", &format!("prefix = ''\nprotocol = '{era}'"));
    let gateway = Gateway::start(&[NO_MODEL, settings, &fixture, &navigator(DIRECT)].concat()).await;
    let failures = repository("tests/node/conformance-server-failures.yml");
    let mut suite = node();
    suite.args(["conformance-with-key.js", &format!("{}/mcp", gateway.url), KEY, "--requirements", revision]);
    let report = succeed(suite.args(["--timeout", "300000", "--expected-failures"]).arg(&failures)).await;

    // The suite's exit code leaves out the scenarios that it does not score, so each failure is checked here.
    let expected = std::fs::read_to_string(failures).unwrap();
    let is_expected = |name: &str| {
        expected.lines().filter_map(|line| line.strip_prefix("  - ")?.split(':').next()).any(|entry| entry == name)
    };
    let summary = report.split_once("=== SUMMARY ===").unwrap().1.split_once("Total:").unwrap().0;
    let checked = summary.lines().filter(|line| !line.ends_with(" 0 passed, 0 failed"));
    let outcomes = checked.filter_map(|line| line.split_once(':')?.0.split_once(' '));
    let (failed, passed): (Vec<_>, Vec<_>) = outcomes.partition(|(mark, name)| *mark != "✓" || is_expected(name));
    assert!(failed.iter().all(|(_, name)| is_expected(name)), "{report}");
    (passed.len(), failed.len())
}

#[tokio::test]
#[ignore = "needs tests/run"]
async fn the_endpoint_conforms_to_2026_07_28() {
    assert_eq!(run("2026-07-28", "", "modern").await, (27, 22));
}

#[tokio::test]
#[ignore = "needs tests/run"]
async fn the_endpoint_conforms_to_2025_11_25_in_front_of_either_era() {
    for era in ["legacy", "modern"] {
        assert_eq!(run("2025-11-25", SESSIONS, era).await, (21, 12), "{era}");
    }
}
