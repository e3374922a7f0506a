"""The official Python client, or fastmcp's."""

import asyncio
import json
import sys
from typing import Any, Literal

import fastmcp
import mcp
from fastmcp.client.transports import StdioTransport, StreamableHttpTransport
from mcp.client import streamable_http
from mcp.types import CallToolResult, ElicitRequestParams, ElicitResult

# Its two tries to resume a stream are enough for a restart, but not on a machine under load.
streamable_http.MAX_RECONNECTION_ATTEMPTS = 20

JOB: dict[str, Any] = json.loads(sys.argv[1])
MODE: Literal["auto", "legacy"] = "legacy" if JOB["legacy"] else "auto"


def tell(**event: object) -> None:
    print(json.dumps(event), flush=True)


async def progress(progress: float, total: float | None, message: str | None) -> None:
    tell(progress=message)


async def elicit(params: ElicitRequestParams) -> ElicitResult:
    if params.mode == "url":
        tell(link=params.url)
        return ElicitResult(action="accept")
    tell(form=params.message)
    content = json.loads(await asyncio.to_thread(sys.stdin.readline))
    return ElicitResult(action="accept", content=content)


async def with_mcp() -> CallToolResult:
    server = JOB.get("url") or mcp.StdioServerParameters(command=JOB["command"], args=JOB["args"])
    async with mcp.Client(
        server, mode=MODE, elicitation_callback=lambda context, params: elicit(params)
    ) as client:
        tell(version=client.protocol_version)
        tell(tools=[tool.name for tool in (await client.list_tools()).tools])
        return await client.call_tool(JOB["tool"], JOB["arguments"], progress_callback=progress)


async def with_fastmcp() -> CallToolResult:
    transport = (
        StreamableHttpTransport(JOB["url"])
        if "url" in JOB
        else StdioTransport(JOB["command"], JOB["args"], keep_alive=False)
    )
    async with fastmcp.Client(
        transport,
        mode=MODE,
        elicitation_handler=lambda message, kind, params, context: elicit(params),
        progress_handler=progress,
    ) as client:
        tell(version=client.protocol_version)
        tell(tools=[tool.name for tool in await client.list_tools()])
        result: CallToolResult = await client.call_tool_mcp(JOB["tool"], JOB["arguments"])
        return result


if __name__ == "__main__":
    result = asyncio.run(with_fastmcp() if JOB["sdk"] == "fastmcp" else with_mcp())
    tell(result=result.model_dump(mode="json", by_alias=True, exclude_none=True))
