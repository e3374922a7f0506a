"""An MCP server on fastmcp: on stdio, or given a file to write its address to, on HTTP."""

import asyncio
import socket
import sys
from pathlib import Path

from fastmcp import Context, FastMCP
from fastmcp.exceptions import ToolError
from mcp.types import ToolAnnotations

READ = ToolAnnotations(read_only_hint=True)

server = FastMCP("interop")
payments: list[int] = []


@server.tool(annotations=READ)
def same_number(number: int) -> int:
    """Returns no object, so fastmcp wraps the result."""
    return number


@server.tool(annotations=READ)
def own_result() -> dict[str, str]:
    """Returns an object that only looks like fastmcp's wrapper."""
    return {"result": "mine"}


@server.tool(annotations=READ)
def reprs(values: list[object]) -> list[str]:
    """Shows the values as Python got them."""
    return [repr(value) for value in values]


@server.tool(annotations=READ)
async def count(to: int, context: Context) -> str:
    for number in range(1, to + 1):
        await context.report_progress(number, to, f"Counted {number}")
    return "done"


@server.tool
def refuse() -> str:
    raise ToolError("the ledger is closed")


@server.tool(annotations=ToolAnnotations(destructive_hint=True))
def pay(amount: int) -> str:
    payments.append(amount)
    return "paid"


@server.tool(annotations=READ)
def paid() -> list[int]:
    return payments


async def hang() -> None:
    """Never answers, so that the caller must judge by the annotations what may have happened."""
    await asyncio.Event().wait()


server.tool(hang, name="hang_read", annotations=READ)
server.tool(hang, name="hang_idempotent", annotations=ToolAnnotations(idempotent_hint=True))
server.tool(hang, name="hang_write", annotations=ToolAnnotations(destructive_hint=False))
server.tool(hang, name="hang_unannotated")


def serve_http(address_file: Path) -> None:
    listener = socket.create_server(("127.0.0.1", 0))
    host, port = listener.getsockname()
    address_file.write_text(f"{host}:{port}\n")
    asyncio.run(server.run_http_async(show_banner=False, host=host, port=port, sockets=[listener]))


if __name__ == "__main__":
    if len(sys.argv) > 1:
        serve_http(Path(sys.argv[1]))
    else:
        server.run(show_banner=False)
