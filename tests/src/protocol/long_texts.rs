//! A result that is one long text, which the gateway passes on without reading it where it can.

use serde_json::{Value, json};

use super::reply_forms::{gateway, log, text};
use super::wire::{Pipe, Session};
use super::{DIRECT, SESSIONS, real_servers};
use crate::support::agent::tool_call;
use crate::support::gateway::{Gateway, NO_MODEL, navigator};

const SECRET: &str = "the \"secret\" of the server";

fn result(long: &str) -> Value {
    json!({"content": [text(long)]})
}

/// The text of a batch's first call, which has to be the same in both forms of the reply.
fn first_text(reply: &Value) -> &str {
    let as_text: Value = reply["content"][0]["text"].as_str().unwrap().parse().unwrap();
    assert!(as_text == reply["structuredContent"]);
    reply["structuredContent"]["results"][0]["content"][0]["text"].as_str().unwrap()
}

#[tokio::test]
async fn it_arrives_whole_over_every_transport_whatever_its_escapes() {
    let (gateway, _peer) = gateway(SESSIONS, DIRECT).await;
    let (session, mut pipe) =
        (Session::open(&gateway, "ada", json!({})).await, Pipe::open(gateway.command(&["stdio"])).await);
    for long in [log(2000), log(2000) + "C:\\new\\\"é😀\\", log(2000) + "\u{1b}[0m", "\\".repeat(40_000)] {
        let batch = json!({"tool_calls": [tool_call("peer/give", result(&long))]});
        for agent in [gateway.agent("ada").modern(json!({})), session.agent.clone()] {
            assert!(agent.call("peer__give", result(&long)).await["content"] == json!([text(&long)]));
            assert!(first_text(&agent.call("invoke_tools", batch.clone()).await) == long);
        }
        assert!(
            first_text(&pipe.result("tools/call", json!({"name": "invoke_tools", "arguments": batch})).await) == long
        );
    }
    pipe.close().await;
}

#[tokio::test]
async fn a_secret_goes_from_any_place_in_it() {
    let header = format!("[projects.p.servers.peer.headers]\nx-token = '{SECRET}'\n");
    let (gateway, _peer) = gateway(&header, DIRECT).await;
    let agent = gateway.agent("ada");
    // The second stands across the end of the part that is always read.
    for at in [0, (12 << 10) - 10, 50_000] {
        let with = |middle| ["x".repeat(at), "y".repeat(50_000 - at)].join(middle);
        let (given, clean) = (result(&with(SECRET)), json!([text(&with("[redacted]"))]));
        assert!(agent.call("peer__give", given.clone()).await["content"] == clean, "{at}");
        assert!(agent.invoke("peer/give", given).await["content"] == clean, "{at}");
    }
}

#[tokio::test]
async fn a_view_a_limit_and_a_second_call_each_see_all_of_it() {
    let (gateway, _peer) = gateway("", "").await;
    let (agent, call) = (gateway.agent("ada"), |lines| tool_call("peer/give", result(&log(lines))));
    let batch = async |calls: Value| agent.call("invoke_tools", json!({"tool_calls": calls})).await;
    let mut viewed = call(2000);
    viewed["view"] = json!({"offset": 1999});
    assert_eq!(first_text(&batch(json!([viewed])).await).trim_end(), "request 1999 \"GET /\" took 3 ms");

    let paged = batch(json!([call(4000)])).await;
    assert_eq!(paged["structuredContent"]["results"][0]["more"]["total"], 4000);

    let both = batch(json!([call(2000), call(2001)])).await;
    assert!(first_text(&both) == log(2000));
    assert!(both["structuredContent"]["results"][1]["content"][0]["text"] == log(2001));
}

#[tokio::test]
#[ignore = "needs tests/run"]
async fn a_real_childs_long_answers_reach_the_callers_that_asked_for_them() {
    let folder = tempfile::tempdir().unwrap();
    let gateway = Gateway::start(&[NO_MODEL, &real_servers(folder.path()).await, &navigator("")].concat()).await;
    let commit = async |lines: usize| {
        std::fs::write(folder.path().join(format!("{lines}.log")), log(lines)).unwrap();
        super::git(folder.path(), &["add", "."]).await;
        super::git(folder.path(), &["commit", "--message", "Add a log"]).await;
    };
    commit(1500).await;
    commit(2000).await;
    let show = async |user, revision, lines: usize| {
        let parameters = json!({"repo_path": folder.path(), "revision": revision});
        let report = gateway.agent(user).invoke("git/git_show", parameters).await;
        let added: String = log(lines).lines().map(|line| format!("+{line}\n")).collect();
        assert!(report["content"][0]["text"].as_str().unwrap().trim_end().ends_with(added.trim_end()));
    };
    tokio::join!(show("ada", "HEAD", 2000), show("bob", "HEAD~1", 1500));
}
