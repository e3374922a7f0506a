"""A2A as plain JSON-RPC. The SDKs turn every number into a double; this keeps the digits."""

import json
import uuid
from collections.abc import Iterator
from typing import Any

import httpx

from harness.process import PATIENCE, until

Json = dict[str, Any]


def send(url: str, data: object = None) -> Json:
    """Sends one data part, and returns the task when it has ended or waits."""
    task: Json = _call(url, "SendMessage", _message(data))["task"]
    return task


def say(url: str, text: str, task: Json | None = None) -> Json:
    """Like `send`, for a text, which may be the answer to a task's question."""
    answered: Json = _call(url, "SendMessage", {"message": message(text, task)})["task"]
    return answered


def start(url: str, message: Json) -> Json:
    """Sends a message, and returns the task at once."""
    params = {"message": message, "configuration": {"returnImmediately": True}}
    task: Json = _call(url, "SendMessage", params)["task"]
    return task


def cancel(url: str, task: Json) -> Json:
    """Cancels the task, and returns it."""
    return _call(url, "CancelTask", {"id": task["id"]})


def settled(url: str, task: Json) -> Json:
    """Returns the task once it has ended or waits."""

    def look() -> Json | None:
        now = get(url, task)
        return None if state(now) in ("SUBMITTED", "WORKING") else now

    return until("the task to end or wait", look)


def get(url: str, task: Json) -> Json:
    """Returns the task as it is now."""
    return _call(url, "GetTask", {"id": task["id"]})


def stream(url: str, data: object = None) -> Iterator[Json]:
    """Sends one data part, and yields the events."""
    request = _request("SendStreamingMessage", _message(data))
    with _client() as client, client.stream("POST", url, json=request) as response:
        for line in response.raise_for_status().iter_lines():
            if line.startswith("data:"):
                yield _result(line.removeprefix("data:"))


def message(content: str | list[Json], task: Json | None = None) -> Json:
    """A user's message of a text or of parts, which answers `task` if there is one."""
    parts = [{"text": content}] if isinstance(content, str) else content
    ids = {"taskId": task["id"], "contextId": task["contextId"]} if task else {}
    return {"messageId": str(uuid.uuid4()), "role": "ROLE_USER", "parts": parts, **ids}


def state(holder: Json) -> str:
    """The state of a task or a status update, without its prefix."""
    return str(holder["status"]["state"]).removeprefix("TASK_STATE_")


def result_parts(task: Json) -> list[Json]:
    """The parts of a completed task's one artifact."""
    if task["status"]["state"] != "TASK_STATE_COMPLETED":
        raise AssertionError(f"the task is not completed: {task['status']}")
    [artifact] = task["artifacts"]
    parts: list[Json] = artifact["parts"]
    return parts


def status_text(status: Json) -> str:
    """What a status says."""
    return "".join(part.get("text", "") for part in status.get("message", {}).get("parts", []))


def progress(events: list[Json]) -> list[str]:
    """What a stream's working statuses say, in order."""
    statuses = [event["statusUpdate"]["status"] for event in events if "statusUpdate" in event]
    working = [status for status in statuses if status["state"] == "TASK_STATE_WORKING"]
    return [text for status in working if (text := status_text(status))]


def _call(url: str, method: str, params: Json) -> Json:
    with _client() as client:
        return _result(client.post(url, json=_request(method, params)).raise_for_status().text)


def _client() -> httpx.Client:
    return httpx.Client(headers={"A2A-Version": "1.0"}, timeout=PATIENCE, trust_env=False)


def _message(data: object) -> Json:
    return {"message": message([{"data": {} if data is None else data}])}


def _request(method: str, params: Json) -> Json:
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def _result(text: str) -> Json:
    reply = json.loads(text)
    if "error" in reply:
        raise AssertionError(f"the server refused: {reply['error']}")
    result: Json = reply["result"]
    return result
