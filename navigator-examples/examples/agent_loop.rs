//! An agent loop that hands the meta-tools to an OpenAI-compatible model, without MCP in between.
//!
//! `cargo run -p navigator-examples --example agent_loop -- BASE_URL MODEL "What time is it?"`, with the key, if the
//! endpoint needs one, in `OPENAI_API_KEY`.

use navigator_core::{
    BoxError, CallOutcome, Caller, Instance, JsonObject, LocalTool, LocalTools, Navigator, Project, Server, ToolRequest,
};
use serde_json::{Value, json};

const MAX_TURNS: usize = 12;

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let [_, url, model, task] =
        <[String; 4]>::try_from(std::env::args().collect::<Vec<_>>()).map_err(|_| "give BASE_URL MODEL TASK")?;
    let clock = LocalTool::new("current_time", "Tell the time and date", async |_: JsonObject, _| {
        Ok(jiff::Timestamp::now().to_string())
    });
    let project = Project::new("acme")
        .server(Server::local("clock", LocalTools::new().tool(clock)))
        .instance(Instance::new("agent"));
    let navigator = navigator_server::builder().project(project).build().await?;
    navigator.ready().await;
    let caller = Caller::new("acme", "agent").with_user("ada");

    let tools = navigator.list_tools(&caller).await?;
    let function = |tool: &navigator_core::Tool| json!({"name": tool.name(), "description": tool.description(), "parameters": tool.input_schema()});
    let tools: Vec<_> = tools.iter().map(|tool| json!({"type": "function", "function": function(tool)})).collect();
    let (http, key) = (reqwest::Client::new(), std::env::var("OPENAI_API_KEY").unwrap_or_default());
    let mut messages = vec![json!({"role": "user", "content": task})];
    for _ in 0..MAX_TURNS {
        let request = http.post(format!("{url}/chat/completions")).bearer_auth(&key);
        let response = request.json(&json!({"model": model, "messages": messages, "tools": tools})).send().await?;
        let message = response.error_for_status()?.json::<Value>().await?["choices"][0]["message"].clone();
        messages.push(message.clone());
        let Some(calls) = message["tool_calls"].as_array().filter(|calls| !calls.is_empty()) else {
            println!("{}", message["content"].as_str().unwrap_or_default());
            navigator.shutdown().await;
            return Ok(());
        };
        for call in calls {
            // The model gets its mistakes back as text too, so that it can correct them.
            let content = run(&navigator, &caller, &call["function"]).await.unwrap_or_else(|error| error.to_string());
            messages.push(json!({"role": "tool", "tool_call_id": call["id"], "content": content}));
        }
    }
    Err("the model did not finish".into())
}

async fn run(navigator: &Navigator, caller: &Caller, function: &Value) -> Result<String, BoxError> {
    let arguments = serde_json::from_str(function["arguments"].as_str().unwrap_or("{}"))?;
    match navigator
        .call_tool(ToolRequest::new(caller, function["name"].as_str().unwrap_or_default(), arguments))
        .await?
    {
        CallOutcome::Complete(result) => Ok(result.texts().collect()),
        _ => Err("the tool asks for input".into()),
    }
}
