"""The tasks extension."""

import asyncio
import uuid
from collections.abc import Callable, Coroutine
from datetime import UTC, datetime
from typing import Any

from conformance_fixture.wire import TASKS, Json, Request, RpcError, lacks

Work = Callable[["Task"], Coroutine[Any, Any, Json]]


class Task:
    def __init__(self, work: Work) -> None:
        self.id = str(uuid.uuid4())
        self.created = datetime.now(UTC).isoformat()
        self.open: Json = {}
        self.answers: Json = {}
        self.answered = asyncio.Event()
        self.running = asyncio.create_task(work(self))

    async def ask(self, **requests: Json) -> Json:
        """Waits until each request has its answer."""
        self.open = requests
        await self.answered.wait()
        return self.answers

    def update(self, responses: Json) -> None:
        for key in responses.keys() & self.open.keys():
            self.answers[key] = responses[key]
            del self.open[key]
            if not self.open:
                self.answered.set()

    def describe(self) -> Json:
        times = {"createdAt": self.created, "lastUpdatedAt": datetime.now(UTC).isoformat()}
        return {"taskId": self.id, **times, "ttlMs": None, "pollIntervalMs": 100, **self._state()}

    def _state(self) -> Json:
        if self.running.cancelled():
            return {"status": "cancelled"}
        if not self.running.done():
            asking = {"status": "input_required", "inputRequests": self.open}
            return asking if self.open else {"status": "working"}
        if isinstance(error := self.running.exception(), RpcError):
            return {"status": "failed", "error": error.error}
        return {"status": "completed", "result": self.running.result()}


_tasks: dict[str, Task] = {}


def are_declared(request: Request) -> bool:
    return TASKS in request.capabilities.get("extensions", {})


def start(request: Request, work: Work) -> Json:
    if not are_declared(request):
        raise lacks(extensions={TASKS: {}})
    task = Task(work)
    _tasks[task.id] = task
    return {"resultType": "task", **task.describe()}


def find(request: Request) -> Task:
    if task := _tasks.get(request.params["taskId"]):
        return task
    raise RpcError(-32602, "there is no such task")
