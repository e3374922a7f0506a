"""A fastmcp proxy for a stdio MCP server. Usage: `fastmcp_proxy.py MCP_SERVER`."""

import sys

from fastmcp import Client
from fastmcp.client.transports import StdioTransport
from fastmcp.server import create_proxy

import loopback


async def main(program: str) -> None:
    # A client that is already connected is shared, in place of a new session for each request.
    async with Client(StdioTransport(program, [])) as client:
        proxy = create_proxy(client)
        await loopback.serve(proxy.http_app("/mcp", json_response=True, stateless_http=True))


if __name__ == "__main__":
    loopback.run(main(sys.argv[1]))
