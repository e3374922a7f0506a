"""Lets a test drive an SDK's client. `harness/clients.py` describes the exchange."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from typing import Any

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import StreamingResponse
from starlette.routing import Route

from sdks import loopback

Json = dict[str, Any]


def run(perform: Callable[..., AsyncIterator[Json]], name: Callable[[Exception], str]) -> None:
    """Relays each call to `perform`. `name` says which of the SDK's errors an exception is."""

    async def lines(call: Json) -> AsyncIterator[str]:
        try:
            async for result in perform(**call):
                yield json.dumps({"result": result}) + "\n"
        except Exception as error:
            yield json.dumps({"error": name(error), "message": str(error)}) + "\n"

    async def relay(request: Request) -> StreamingResponse:
        return StreamingResponse(lines(await request.json()))

    asyncio.run(loopback.serve(lambda _: Starlette(routes=[Route("/", relay, methods=["POST"])])))
