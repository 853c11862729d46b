//! The size of `tools/list` in both modes, as docs/clients.md gives it. `--nocapture` prints the table.

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{DIRECT, real_servers};
use crate::support::gateway::{Gateway, KEY, NO_MODEL, eventually, navigator};
use crate::support::peer::{Peer, Request};

const PER_SERVER: usize = 20;

/// The definitions of the filesystem, memory and git servers.
async fn real_definitions() -> Vec<Value> {
    let folder = TempDir::new().unwrap();
    let gateway = Gateway::start(&[NO_MODEL, &real_servers(folder.path()).await, &navigator(DIRECT)].concat()).await;
    let agent = gateway.agent("ada");
    let all_listed = async || {
        let names = agent.tool_names().await;
        ["files__", "memory__", "git__"].iter().all(|it| names.iter().any(|name| name.starts_with(it))).then_some(())
    };
    eventually("all three servers are listed", all_listed).await;
    let mut tools = agent.result("tools/list", json!({})).await["tools"].as_array().unwrap()[2..].to_vec();
    for tool in &mut tools {
        tool["name"] = json!(tool["name"].as_str().unwrap().split_once("__").unwrap().1);
    }
    tools
}

#[tokio::test]
#[ignore = "needs tests/run"]
async fn the_list_stays_small_with_suggestions_and_grows_with_direct_listing() {
    let (peer, definitions) = (Peer::modern(), real_definitions().await);
    println!("{} real definitions\n| Tools | With suggestions | Direct listing |", definitions.len());
    peer.on("tools/list", move |request: Request| {
        let server: usize = request.target.rsplit('/').next().unwrap().parse().unwrap();
        let tools: Vec<_> = definitions.iter().cycle().skip(server * PER_SERVER).take(PER_SERVER).collect();
        std::future::ready(request.result(json!({"tools": tools})))
    });
    for tools in [20, 200, 2000] {
        let table = |number| format!("[projects.p.servers.server{number}]\nurl = '{}/{number}'\n", peer.url());
        let servers: String = (0..tools / PER_SERVER).map(table).collect();
        let direct = format!("[projects.p.navigators.direct]\napi_keys = ['direct-{KEY}']\n{DIRECT}\n");
        let gateway = Gateway::start(&[NO_MODEL, &servers, &navigator(""), &direct].concat()).await;
        let direct = gateway.agent("ada").header("x-api-key", &format!("direct-{KEY}"));
        eventually("every tool is listed", async || (direct.tool_names().await.len() == tools + 2).then_some(())).await;
        let small = gateway.agent("ada").result("tools/list", json!({})).await.to_string().len();
        let large = direct.result("tools/list", json!({})).await.to_string().len();
        println!("| {tools} | {small} | {large} |");
        assert!(small < 8000 && large > tools * 500, "{tools} tools: {small} and {large} bytes");
    }
}
