"""FastMCP as a proxy at its fastest: one shared upstream client, JSON answers, uvloop and no logs."""

import sys

import uvloop
from fastmcp import Client
from fastmcp.server import create_proxy


async def serve(port: int, upstream: str, token: str) -> None:
    async with Client(upstream, auth=token) as client:
        await create_proxy(client).run_http_async(
            show_banner=False, host="127.0.0.1", port=port, log_level="error", json_response=True
        )


if __name__ == "__main__":
    uvloop.run(serve(int(sys.argv[1]), sys.argv[2], sys.argv[3]))
