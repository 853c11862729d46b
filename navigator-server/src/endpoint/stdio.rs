//! The same tools over standard input and output.

use std::sync::Arc;

use navigator_core::{Caller, Error, Navigator, Result};
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio_util::sync::CancellationToken;

use super::handler::{Handler, Visit};
use super::rerouting::Rerouting;

/// Serves one caller on this process's standard input and output, until the client closes its end.
///
/// Nothing else in the process may write to standard output meanwhile.
pub async fn serve_stdio(navigator: Navigator, caller: Caller) -> Result<()> {
    let visit = Arc::new(Visit { caller, tool: None, vetted: false.into() });
    let (input, output) = rmcp::transport::stdio();
    let transport = Rerouting(AsyncRwTransport::new_server(input, output));
    match Handler::new(navigator, visit, true, &CancellationToken::new()).serve(transport).await {
        Ok(service) => service.waiting().await.map(drop).map_err(|_| Error::unavailable("the MCP service panicked")),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(Error::invalid(format!("the client did not speak MCP: {error}"))),
    }
}
