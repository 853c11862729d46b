//! A tower layer that asks a person before any call that may destroy data.

use navigator_core::ports::UpstreamCall;
use navigator_core::{
    BoxError, Caller, Instance, JsonObject, LocalTool, LocalTools, Project, Server, ToolCall, ToolError, ToolErrorKind,
    UpstreamService,
};
use serde_json::json;
use tower::ServiceExt;

/// Asks at the terminal. A real app would ask in its own interface.
async fn approved(call: &UpstreamCall) -> Result<bool, BoxError> {
    println!("Allow {} with {}? [y/N]", call.tool.name(), json!(call.arguments));
    let answer = tokio::task::spawn_blocking(|| std::io::stdin().lines().next()).await?.transpose()?;
    Ok(answer.is_some_and(|answer| answer.trim() == "y"))
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let approval = tower::layer::layer_fn(|upstream: UpstreamService| {
        tower::service_fn(move |call: UpstreamCall| {
            let upstream = upstream.clone();
            async move {
                // A tool that does not say counts as destructive, as it does in MCP.
                if call.tool.destructive() != Some(false) && !approved(&call).await? {
                    return Err(ToolError::new(ToolErrorKind::Execution, "The user declined this call.").into());
                }
                upstream.oneshot(call).await
            }
        })
    });
    let tools = LocalTools::new()
        .tool(LocalTool::new("count_orders", "Count the orders", async |_: JsonObject, _| Ok("3 orders")).read_only())
        .tool(
            LocalTool::new("drop_orders", "Delete all orders", async |_: JsonObject, _| Ok("all gone")).destructive(),
        );
    let project = Project::new("acme").server(Server::local("shop", tools)).instance(Instance::new("agent"));
    let navigator = navigator_server::builder().layer(approval).project(project).build().await?;

    let calls = ["count_orders", "drop_orders"].map(|tool| ToolCall::new("shop", tool, json!({})));
    for report in navigator.invoke_tools(&Caller::new("acme", "agent"), calls).await?.results {
        println!(
            "{}: {}",
            report.tool_name,
            report.error.as_ref().map_or_else(|| report.text(), |error| error.message.clone())
        );
    }
    navigator.shutdown().await;
    Ok(())
}
