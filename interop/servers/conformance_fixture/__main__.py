"""Reads requests from standard input until it closes, and answers each as soon as it can."""

import asyncio
import inspect
import json
import sys

from conformance_fixture import library, tasks, tools
from conformance_fixture.wire import (
    META,
    TASKS,
    UNCACHED,
    Json,
    Request,
    RpcError,
    listeners,
    notify,
    send,
)

DISCOVERY = {
    "supportedVersions": ["2026-07-28"],
    "capabilities": {
        "tools": {"listChanged": True},
        "prompts": {"listChanged": True},
        "resources": {"listChanged": True, "subscribe": True},
        "completions": {},
        "extensions": {TASKS: {}},
    },
    "_meta": {f"{META}serverInfo": {"name": "fixture", "version": "1"}},
    **UNCACHED,
}


async def listen(request: Request) -> Json:
    listeners[request.id] = wanted = request.params["notifications"]
    notify(request.id, "subscriptions/acknowledged", notifications=wanted)
    try:
        return await asyncio.Future[Json]()
    finally:
        del listeners[request.id]


def update_task(request: Request) -> Json:
    tasks.find(request).update(request.params["inputResponses"])
    return {}


def cancel_task(request: Request) -> Json:
    tasks.find(request).running.cancel()
    return {}


METHODS: dict[str, tools.Tool] = {
    "server/discover": lambda _: DISCOVERY,
    "subscriptions/listen": listen,
    "tools/list": lambda _: {"tools": tools.listed(), **UNCACHED},
    "tools/call": lambda request: tools.TOOLS[request.params["name"]](request),
    "resources/list": lambda _: {"resources": library.resources(), **UNCACHED},
    "resources/templates/list": lambda _: {"resourceTemplates": [library.TEMPLATE], **UNCACHED},
    "resources/read": library.read,
    "prompts/list": lambda _: {"prompts": library.prompts(), **UNCACHED},
    "prompts/get": library.prompt,
    "completion/complete": library.complete,
    "tasks/get": lambda request: tasks.find(request).describe(),
    "tasks/update": update_task,
    "tasks/cancel": cancel_task,
}


async def answer(method: str, request: Request) -> None:
    try:
        if method not in METHODS:
            raise RpcError(-32601, f"there is no method {method}")
        outcome = METHODS[method](request)
        result = await outcome if inspect.isawaitable(outcome) else outcome
        send({"id": request.id, "result": {"resultType": "complete", **result}})
    except RpcError as refusal:
        send({"id": request.id, "error": refusal.error})


async def main() -> None:
    running: dict[str | int, asyncio.Task[None]] = {}
    while line := await asyncio.to_thread(sys.stdin.readline):
        message = json.loads(line)
        params = message.get("params", {})
        if "id" in message:
            request = Request(message["id"], params)
            running[request.id] = asyncio.create_task(answer(message["method"], request))
        elif message["method"] == "notifications/cancelled" and params["requestId"] in running:
            running[params["requestId"]].cancel()


asyncio.run(main())
