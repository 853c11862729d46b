//! The MCP endpoint inside an existing axum app, under a path of its choice and behind its own authentication.
//!
//! It prints its URL and serves until Ctrl-C. Send `x-session: demo-session`.

use axum::extract::Request;
use axum::middleware::{Next, from_fn};
use axum::response::Response;
use axum::{Router, routing::get};
use http::StatusCode;
use navigator_core::{BoxError, Caller, Instance, JsonObject, LocalTool, LocalTools, Project, Server};
use navigator_server::endpoint::Endpoint;

/// The app's own sign-in. Putting a `Caller` in the request is all that the endpoint needs of it.
async fn sign_in(mut request: Request, next: Next) -> Result<Response, StatusCode> {
    let user = match request.headers().get("x-session") {
        Some(session) if session == "demo-session" => "ada",
        _ => return Err(StatusCode::UNAUTHORIZED),
    };
    request.extensions_mut().insert(Caller::new("acme", "agent").with_user(user));
    Ok(next.run(request).await)
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let whoami = LocalTool::new("whoami", "Tell who is signed in", async |_: JsonObject, call| {
        Ok(call.caller.user().map(ToString::to_string))
    });
    let project = Project::new("acme")
        .server(Server::local("app", LocalTools::new().tool(whoami)))
        .instance(Instance::new("agent"));
    let navigator = navigator_server::builder().project(project).build().await?;

    let endpoint = Endpoint::new(navigator.clone());
    let app = Router::new()
        .route("/", get("The app's own page"))
        .route("/agents/mcp", endpoint.route().layer(from_fn(sign_in)));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    println!("http://{}/agents/mcp", listener.local_addr()?);
    let stop = async move {
        let _ = tokio::signal::ctrl_c().await;
        endpoint.close();
    };
    axum::serve(listener, app).with_graceful_shutdown(stop).await?;
    navigator.shutdown().await;
    Ok(())
}
