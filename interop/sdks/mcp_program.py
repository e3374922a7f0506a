"""A LangGraph agent that uses an ERP server through the official MCP client.

It knows nothing of Crosstie but where to find its server's address. As a command it takes an
invoice on standard input. With the argument `serve`, it is a web service.
"""

import asyncio
import json
import os
import sys
from typing import Any, NotRequired, TypedDict

from langgraph.graph import START, StateGraph
from mcp import Client
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from sdks import loopback


class Invoice(TypedDict):
    erp: str
    amount: int
    tools: NotRequired[list[str]]
    receipt: NotRequired[Any]


async def look(state: Invoice) -> dict[str, list[str]]:
    async with Client(state["erp"]) as erp:
        return {"tools": sorted(tool.name for tool in (await erp.list_tools()).tools)}


async def pay(state: Invoice) -> dict[str, Any]:
    async with Client(state["erp"]) as erp:
        result = await erp.call_tool("pay", {"amount": state["amount"]})
    return {"receipt": "refused" if result.is_error else result.structured_content}


graph = StateGraph(Invoice).add_sequence([look, pay]).add_edge(START, "look").compile()


async def run(link: str, amount: int) -> dict[str, Any]:
    state = await graph.ainvoke(Invoice(erp=f"{link}&server=erp", amount=amount))
    return {"tools": state["tools"], "receipt": state["receipt"]}


async def serve(request: Request) -> JSONResponse:
    invoice = await request.json()
    return JSONResponse(await run(request.headers["Crosstie-Mcp-Link"], invoice["amount"]))


if __name__ == "__main__":
    if sys.argv[1:] == ["serve"]:
        application = Starlette(routes=[Route("/", serve, methods=["POST"])])
        asyncio.run(loopback.serve(lambda _: application))
    else:
        amount = json.load(sys.stdin)["amount"]
        print(json.dumps(asyncio.run(run(os.environ["CROSSTIE_MCP_LINK"], amount))))
