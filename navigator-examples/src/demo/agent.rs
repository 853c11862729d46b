use navigator_core::{BoxError, Secret};
use rmcp::service::RunningService;
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{RoleClient, ServiceExt};
use serde_json::{Value, json};

/// An ordinary MCP client, as an agent would have.
pub struct Agent(RunningService<RoleClient, ()>);

impl Agent {
    pub(super) async fn connect(gateway: &str, api_key: &Secret, user: &str) -> Result<Self, BoxError> {
        let config = StreamableHttpClientTransportConfig::with_uri(format!("{gateway}/mcp"))
            .auth_header(api_key.expose())
            .custom_headers([("x-user-email".parse()?, user.parse()?)].into());
        let client = reqwest::Client::builder().no_proxy().build()?;
        Ok(Self(().serve(StreamableHttpClientTransport::with_client(client, config)).await?))
    }

    /// The names in `tools/list`.
    pub async fn tools(&self) -> Result<Vec<String>, BoxError> {
        Ok(self.0.list_all_tools().await?.into_iter().map(|tool| tool.name.into_owned()).collect())
    }

    /// Calls a tool, and returns its structured result.
    pub async fn call(&self, tool: &str, arguments: Value) -> Result<Value, BoxError> {
        let result = self.0.call_tool(serde_json::from_value(json!({"name": tool, "arguments": arguments}))?).await?;
        Ok(result.structured_content.ok_or("the result has no structured content")?)
    }
}
