//! An app's own async functions as tools. Their schemas come from their types.

use navigator_core::{BoxError, Caller, Instance, LocalTool, LocalTools, Project, Server, ToolCall};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

#[derive(Deserialize, JsonSchema)]
struct Parcel {
    /// Its weight in grams.
    grams: u32,
}

#[derive(Serialize, JsonSchema)]
struct Quote {
    cents: u32,
    quoted_for: String,
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let quote =
        LocalTool::new("quote_shipping", "Calculate the price of shipping a parcel", async |parcel: Parcel, call| {
            let user = call.caller.user().ok_or("a quote needs a user")?;
            Ok(Quote { cents: 400 + parcel.grams / 10, quoted_for: user.to_string() })
        });
    let shop = Server::local("shop", LocalTools::new().tool(quote.read_only()));
    let navigator = navigator_server::builder()
        .project(Project::new("acme").server(shop).instance(Instance::new("agent")))
        .build()
        .await?;
    navigator.ready().await;
    let caller = Caller::new("acme", "agent").with_user("ada");

    let found = navigator.suggest_tools(&caller, ["I want to know what postage costs"], 1).await?;
    println!("{}", json!(found));

    // The second call is refused with the schema, before the function runs.
    let calls =
        [json!({"grams": 1500}), json!({"grams": "heavy"})].map(|input| ToolCall::new("shop", "quote_shipping", input));
    println!("{}", json!(navigator.invoke_tools(&caller, calls).await?));
    navigator.shutdown().await;
    Ok(())
}
