"""MCP servers, each as an entry for the `mcp` section."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from harness.process import INTEROP, listening

Transport = Literal["stdio", "http"]

EVERYTHING = INTEROP / "node_modules/@modelcontextprotocol/server-everything/dist/index.js"
FASTMCP = INTEROP / "servers/fastmcp_tools.py"
FASTMCP_OFFLINE = {"FASTMCP_CHECK_FOR_UPDATES": "off", "FASTMCP_TELEMETRY_MODE": "off"}

CONFORMANCE_FIXTURE = {
    "command": sys.executable,
    "args": ["-m", "conformance_fixture"],
    "cwd": str(INTEROP / "servers"),
}
"""Our own server of 2026, with what the conformance suite calls."""


@contextmanager
def everything(transport: Transport | Literal["sse"], folder: Path) -> Iterator[dict[str, object]]:
    """The reference server of the MCP project."""
    if transport == "stdio":
        yield {"command": "node", "args": [str(EVERYTHING), "stdio"]}
        return
    address = folder / "everything.address"
    loopback = INTEROP / "tests/loopback.js"
    mode = "sse" if transport == "sse" else "streamableHttp"
    command = ["node", "--import", loopback.as_uri(), str(EVERYTHING), mode]
    with listening(command, folder, address, {"ADDRESS_FILE": str(address)}) as url:
        yield {"type": "sse", "url": f"{url}/sse"} if transport == "sse" else {"url": f"{url}/mcp"}


@contextmanager
def fastmcp(transport: Transport, folder: Path) -> Iterator[dict[str, object]]:
    """A few tools written with fastmcp."""
    if transport == "stdio":
        yield {"command": sys.executable, "args": [str(FASTMCP)], "env": FASTMCP_OFFLINE}
        return
    address = folder / "fastmcp.address"
    with listening([sys.executable, FASTMCP, address], folder, address, FASTMCP_OFFLINE) as url:
        yield {"url": f"{url}/mcp"}
