"""The server that the connector contract asks for, on the official SDK. Takes `stdio` or `http`."""

import socket
import sys

import anyio
import mcp_types as types
import uvicorn
from mcp import MCPError
from mcp.server.lowlevel import NotificationOptions, Server
from mcp.server.stdio import stdio_server
from mcp.server.subscriptions import (
    InMemorySubscriptionBus,
    ListenHandler,
    ToolsListChanged,
)

names = ["echo", "fail", "reject", "wait", "waits", "grow"]
waits = {"started": 0, "cancelled": 0}
bus = InMemorySubscriptionBus()


async def list_tools(context, params):
    return types.ListToolsResult(tools=[types.Tool(name=name, input_schema={"type": "object"}) for name in names])


async def call_tool(context, params):
    match params.name:
        case "fail":
            return types.CallToolResult(content=[types.TextContent(text="it failed")], is_error=True)
        case "reject":
            raise MCPError(code=-32602, message="it was rejected")
        case "wait":
            waits["started"] += 1
            try:
                await context.session.report_progress(1, 2)
                await anyio.sleep_forever()
            finally:
                waits["cancelled"] += 1
        case "grow":
            names.append("grown")
            await bus.publish(ToolsListChanged())
            await context.session.send_tool_list_changed()
    return types.CallToolResult(content=[], structured_content=waits if params.name == "waits" else params.arguments)


server = Server("contract", on_list_tools=list_tools, on_call_tool=call_tool, on_subscriptions_listen=ListenHandler(bus))


async def serve_stdio():
    async with stdio_server() as (reader, writer):
        await server.run(reader, writer, server.create_initialization_options(NotificationOptions(tools_changed=True)))


if sys.argv[1] == "stdio":
    anyio.run(serve_stdio)
else:
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])
