//! One engine for many customers: a project each, added, changed and removed while it runs.

use navigator_core::ports::ApiKey;
use navigator_core::{
    BoxError, Instance, JsonObject, LocalTool, LocalTools, Navigator, Project, Secret, Server, ToolCall,
};
use serde_json::json;

/// Gives a new customer a project of their own, and returns the key that opens it.
async fn sign_up(navigator: &Navigator, customer: &'static str) -> Result<Secret, BoxError> {
    let invoices = LocalTool::new("list_invoices", "List the invoices", move |_: JsonObject, _| async move {
        Ok(format!("invoices of {customer}"))
    });
    let billing = Server::local("billing", LocalTools::new().tool(invoices));
    navigator.set_project(Project::new(customer).server(billing).instance(Instance::new("agent")))?;
    Ok(navigator.create_api_key(&ApiKey::new(customer, "agent")).await?)
}

async fn invoices(navigator: &Navigator, key: &Secret) -> Result<String, BoxError> {
    let caller = navigator.authenticate(key.expose(), None).await?;
    let report = navigator
        .invoke_tools(&caller, [ToolCall::new("billing", "list_invoices", json!({}))])
        .await?
        .results
        .remove(0);
    report.error.clone().map_or_else(|| Ok(report.text()), |error| Err(error.into()))
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let navigator = navigator_server::builder().build().await?;
    let (north, south) = (sign_up(&navigator, "north").await?, sign_up(&navigator, "south").await?);
    println!("{}, {}", invoices(&navigator, &north).await?, invoices(&navigator, &south).await?);

    navigator.update_project(&"north".into(), |project| project.servers[0].paused = true)?;
    navigator.remove_project(&"south".into())?;
    for key in [north, south] {
        println!("{}", invoices(&navigator, &key).await.unwrap_or_else(|error| error.to_string()));
    }
    navigator.shutdown().await;
    Ok(())
}
