"""An MCP server that is its own authorization server, on the official Python SDK. Prints its URL."""

import secrets
import socket
import time

import uvicorn
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    RefreshToken,
    construct_redirect_uri,
)
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthToken


class Provider:
    """Consents at once. The SDK checks clients, scopes, redirect URIs and PKCE."""

    def __init__(self):
        self.clients, self.codes, self.access_tokens, self.refresh_tokens = {}, {}, {}, {}

    async def register_client(self, client):
        self.clients[client.client_id] = client

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def authorize(self, client, params):
        code = secrets.token_hex()
        self.codes[code] = AuthorizationCode(
            code=code, client_id=client.client_id, expires_at=time.time() + 600, **params.model_dump(exclude={"state"})
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, _client, code):
        return self.codes.pop(code, None)

    async def load_refresh_token(self, _client, token):
        return self.refresh_tokens.pop(token, None)

    async def load_access_token(self, token):
        return self.access_tokens.get(token)

    async def exchange_authorization_code(self, _client, code):
        return self.issue(code, "from a code")

    async def exchange_refresh_token(self, _client, token, _scopes):
        return self.issue(token, "from a refresh")

    def issue(self, grant, subject):
        access, refresh = secrets.token_hex(), secrets.token_hex()
        claims = {"client_id": grant.client_id, "scopes": grant.scopes, "resource": grant.resource, "subject": subject}
        self.access_tokens[access] = AccessToken(token=access, **claims)
        self.refresh_tokens[refresh] = RefreshToken(token=refresh, **claims)
        return OAuthToken(access_token=access, refresh_token=refresh)


listener = socket.create_server(("127.0.0.1", 0))
origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
provider = Provider()
settings = AuthSettings(
    issuer_url=origin,
    resource_server_url=f"{origin}/mcp",
    validate_token_resource=True,
    required_scopes=["notes"],
    client_registration_options=ClientRegistrationOptions(enabled=True),
)
server = MCPServer("notes", auth=settings, auth_server_provider=provider, log_level="WARNING")


@server.tool()
async def whoami() -> str:
    """Says where the token came from, and ends it."""
    return provider.access_tokens.pop(get_access_token().token).subject


print(f"{origin}/mcp", flush=True)
uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="warning")).run([listener])
