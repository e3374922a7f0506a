"""JSON-RPC on standard output, and the shapes that every answer is made of."""

import json
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]

META = "io.modelcontextprotocol/"
TASKS = f"{META}tasks"
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
IMAGE = {"type": "image", "data": PNG, "mimeType": "image/png"}
UNCACHED = {"ttlMs": 0, "cacheScope": "private"}


class RpcError(Exception):
    def __init__(self, code: int, message: str, data: Json | None = None) -> None:
        self.error: Json = {"code": code, "message": message, **({"data": data} if data else {})}


@dataclass(frozen=True)
class Request:
    id: str | int
    params: Json

    @property
    def arguments(self) -> Json:
        return self.params.get("arguments") or {}

    @property
    def capabilities(self) -> Json:
        return self.params["_meta"].get(f"{META}clientCapabilities") or {}

    def answer(self, key: str) -> Json | None:
        """The client's answer to an input request, if this request brings one."""
        answer = (self.params.get("inputResponses") or {}).get(key)
        return answer if isinstance(answer, dict) else None


listeners: dict[str | int, Json] = {}
"""The filter of each open `subscriptions/listen`, by its id."""


def send(message: Json) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def notify(listener: str | int, method: str, **params: object) -> None:
    meta = {f"{META}subscriptionId": listener}
    send({"method": f"notifications/{method}", "params": {**params, "_meta": meta}})


def list_changed(kind: str) -> None:
    for listener, wanted in listeners.items():
        if wanted.get(f"{kind}ListChanged"):
            notify(listener, f"{kind}/list_changed")


def resource_updated(uri: str) -> None:
    for listener, wanted in listeners.items():
        if uri in wanted.get("resourceSubscriptions", []):
            notify(listener, "resources/updated", uri=uri)


def text(words: str) -> Json:
    return {"type": "text", "text": words}


def embedded(uri: str, words: str, media_type: str = "text/plain") -> Json:
    return {"type": "resource", "resource": {"uri": uri, "mimeType": media_type, "text": words}}


def says(words: str) -> Json:
    return {"content": [text(words)]}


def form(message: str, **properties: Json) -> Json:
    schema = {"type": "object", "properties": properties}
    return {
        "method": "elicitation/create",
        "params": {"message": message, "requestedSchema": schema},
    }


def asks(state: str | None = None, **requests: Json) -> Json:
    result = {"resultType": "input_required", "inputRequests": requests}
    return {**result, "requestState": state} if state else result


def lacks(**capabilities: Json) -> RpcError:
    return RpcError(-32021, "a capability is missing", {"requiredCapabilities": capabilities})
