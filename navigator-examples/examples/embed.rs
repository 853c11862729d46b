//! The engine in this process, with no port open: from an intent to a schema to two calls in parallel.
//!
//! `cargo run -p navigator-examples --example embed -- FOLDER` needs Node.js, and writes two files in FOLDER.

use navigator_core::{BoxError, Caller, Instance, Project, Server, ToolCall, ToolName};
use serde_json::json;

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let folder = std::env::args().nth(1).ok_or("name a folder that the example may write to")?;
    let files = Server::command("files", "npx", ["-y", "@modelcontextprotocol/server-filesystem@2026.8.31", &folder]);
    let project = Project::new("acme").server(files).instance(Instance::new("agent"));
    let navigator = navigator_server::builder().project(project).build().await?;
    navigator.ready().await;
    let caller = Caller::new("acme", "agent").with_user("ada");

    let intent = "I want to write a new text file";
    let found = navigator.suggest_tools(&caller, [intent], 3).await?;
    let tool = found.results[0].tools.first().ok_or_else(|| format!("no tool: {:?}", found.results[0].note))?;
    println!("found {}/{} ({})", tool.server_name, tool.tool_name, tool.relevance);

    let schemas = navigator.get_tool_schemas(&caller, [ToolName::new(&tool.server_name, &tool.tool_name)]).await?;
    println!("it takes {}", json!(schemas.schemas[0].input_schema));

    let write = |name| ToolCall::new(&tool.server_name, &tool.tool_name, json!({"path": name, "content": "Hello"}));
    for report in
        navigator.invoke_tools(&caller, ["one.txt", "two.txt"].map(|name| write(name).intent(intent))).await?.results
    {
        println!("{}", report.error.as_ref().map_or_else(|| report.text(), ToString::to_string));
    }
    navigator.shutdown().await;
    Ok(())
}
