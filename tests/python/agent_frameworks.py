"""Lists and calls the gateway's tools with the OpenAI Agents SDK and with LangChain, set up as in docs/clients.md.

Takes the URL and the key. No model is involved: the tools are called as an agent's loop would call them.
"""

import asyncio
import json
import sys

from agents import Agent, RunContextWrapper, set_tracing_disabled
from agents.mcp import MCPServerStreamableHttp
from agents.tool_context import ToolContext
from langchain_mcp_adapters.client import MultiServerMCPClient

url, key = sys.argv[1:]
headers = {"x-api-key": key, "x-user-email": "ada@example.com"}
NAMES = ["suggest_tools", "get_tool_schemas", "invoke_tools"]
SEARCH = {"tool_intents": [{"intent": "echo the arguments"}]}


def echo(framework):
    return {"tool_calls": [{"server_name": "peer", "tool_name": "echo", "parameters": {"from": framework}}]}


def check(framework, names, suggested, called):
    assert names == NAMES, names
    assert json.loads(suggested)["results"][0]["tools"][0]["tool_name"] == "echo", suggested
    assert json.loads(called)["results"][0]["structured_content"] == {"from": framework}, called


async def openai_agents():
    set_tracing_disabled(True)
    params = {"url": url, "headers": headers, "timeout": 120}
    async with MCPServerStreamableHttp(params, name="navigator", client_session_timeout_seconds=120) as navigator:
        agent = Agent(name="assistant", mcp_servers=[navigator])
        tools = {tool.name: tool for tool in await agent.get_all_tools(RunContextWrapper(None))}

        async def call(name, arguments):
            arguments = json.dumps(arguments)
            context = ToolContext(None, tool_name=name, tool_call_id="1", tool_arguments=arguments)
            return (await tools[name].on_invoke_tool(context, arguments))["text"]

        check("openai", list(tools), await call("suggest_tools", SEARCH), await call("invoke_tools", echo("openai")))


async def langchain():
    client = MultiServerMCPClient({"navigator": {"transport": "streamable_http", "url": url, "headers": headers}})
    tools = {tool.name: tool for tool in await client.get_tools()}

    async def call(name, arguments):
        return (await tools[name].ainvoke(arguments))[0]["text"]

    check("langchain", list(tools), await call("suggest_tools", SEARCH), await call("invoke_tools", echo("langchain")))


asyncio.run(openai_agents())
asyncio.run(langchain())
