//! Runs each example, and checks what it did.

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;

use crate::support::agent::Agent;
use crate::support::peer::Peer;
use crate::support::programs::{built, repository, succeed};

fn example(name: &str) -> Command {
    let mut command = Command::new(built(name));
    command.kill_on_drop(true);
    command
}

#[tokio::test]
#[ignore = "needs tests/run"]
async fn embed_goes_from_an_intent_to_files_on_disk() {
    let folder = tempfile::tempdir().unwrap();
    // There, `npx` finds the pinned server installed.
    let printed = succeed(example("embed").arg(folder.path()).current_dir(repository("tests/node"))).await;
    assert!(
        printed.contains("found files/write_file") && printed.contains(r#""required":["path","content"]"#),
        "{printed}"
    );
    for name in ["one.txt", "two.txt"] {
        assert_eq!(std::fs::read_to_string(folder.path().join(name)).unwrap(), "Hello");
    }
}

#[tokio::test]
async fn local_tools_are_ranked_checked_and_called() {
    let printed = succeed(&mut example("local_tools")).await;
    let lines: Vec<Value> = printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(lines[0]["results"][0]["tools"][0]["tool_name"], "quote_shipping");
    assert_eq!(lines[1]["results"][0]["structured_content"], json!({"cents": 550, "quoted_for": "ada"}));
    assert_eq!(
        lines[1]["results"][1]["error"]["input_schema"]["properties"]["grams"]["description"],
        "Its weight in grams."
    );
}

#[tokio::test]
async fn the_agent_loop_feeds_each_result_back_to_the_model() {
    let model = Peer::modern();
    model.on("reply", async |request| {
        let call = |name: &str, arguments: Value| json!({"tool_calls": [{"id": "1", "function": {"name": name, "arguments": arguments.to_string()}}]});
        let messages = request.body["messages"].as_array().unwrap();
        let last: Value = serde_json::from_str(messages.last().unwrap()["content"].as_str().unwrap()).unwrap_or_default();
        let message = match messages.len() {
            1 => call("suggest_tools", json!({"tool_intents": [{"intent": "I want to know the time"}]})),
            3 => {
                let tool = &last["results"][0]["tools"][0];
                call("invoke_tools", json!({"tool_calls": [{"server_name": tool["server_name"], "tool_name": tool["tool_name"]}]}))
            }
            _ => json!({"content": last["results"][0]["content"][0]["text"]}),
        };
        axum::Json(json!({"choices": [{"message": message}]}))
    });
    let printed = succeed(example("agent_loop").args([&model.url(), "any", "What time is it?"])).await;
    printed.trim().parse::<jiff::Timestamp>().unwrap();
    assert_eq!(model.requests("reply")[0].body["tools"][0]["function"]["name"], "suggest_tools");
}

#[tokio::test]
async fn a_custom_credential_store_passes_the_contract_and_is_used() {
    let printed = succeed(&mut example("credential_store")).await;
    assert_eq!(printed, "the contract holds\nthe vault holds Some({\"Authorization\": Secret(..)})\n");
}

#[tokio::test]
async fn approval_is_asked_for_the_destructive_call_only() {
    for (answer, outcome) in [("y\n", "all gone"), ("n\n", "The user declined this call.")] {
        let mut running = example("approval").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        running.stdin.take().unwrap().write_all(answer.as_bytes()).await.unwrap();
        let printed = String::from_utf8(running.wait_with_output().await.unwrap().stdout).unwrap();
        assert_eq!(
            printed,
            format!("Allow drop_orders with {{}}? [y/N]\ncount_orders: 3 orders\ndrop_orders: {outcome}\n")
        );
    }
}

#[tokio::test]
async fn an_axum_app_decides_who_the_caller_is() {
    let mut app = example("axum_app").stdout(Stdio::piped()).spawn().unwrap();
    let url = BufReader::new(app.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap();
    let stranger = Agent::new(reqwest::Client::new(), url).header("x-user-email", "eve@example.com");
    assert_eq!(stranger.prepare("tools/list", json!({})).send().await.unwrap().status(), 401);
    let signed_in = stranger.header("x-session", "demo-session");
    assert_eq!(signed_in.invoke("app/whoami", json!({})).await["content"][0]["text"], "ada");
}

#[tokio::test]
async fn customers_come_and_go_while_the_engine_runs() {
    let printed = succeed(&mut example("project_per_customer")).await;
    let lines: Vec<_> = printed.lines().collect();
    assert_eq!(lines[0], "invoices of north, invoices of south");
    assert!(
        lines[1].starts_with("not_found: There is no server named `billing`")
            && lines[2].contains("no project `south`"),
        "{printed}"
    );
}
