"""The resources and the prompts."""

import json
import re

from conformance_fixture.wire import (
    IMAGE,
    PNG,
    UNCACHED,
    Json,
    Request,
    RpcError,
    asks,
    embedded,
    form,
    text,
)

RESOURCES = {
    "test://static-text": {"mimeType": "text/plain", "text": "The same each time."},
    "test://static-binary": {"mimeType": "image/png", "blob": PNG},
    "test://watched-resource": {"mimeType": "text/plain", "text": "It may change."},
}
TEMPLATE = {"uriTemplate": "test://template/{id}/data", "name": "data", "description": "By id"}
PROMPTS = {
    "test_simple_prompt": [],
    "test_prompt_with_arguments": ["arg1", "arg2"],
    "test_prompt_with_embedded_resource": ["resourceUri"],
    "test_prompt_with_image": [],
    "test_input_required_result_prompt": [],
}


def resources() -> list[Json]:
    return [
        {"uri": uri, "name": uri.removeprefix("test://"), "description": "For a scenario"}
        for uri in RESOURCES
    ]


def read(request: Request) -> Json:
    uri = request.params["uri"]
    content = RESOURCES.get(uri)
    if match := re.fullmatch(r"test://template/([^/]+)/data", uri):
        content = {"mimeType": "application/json", "text": json.dumps({"id": match[1]})}
    if content is None:
        raise RpcError(-32602, "there is no such resource", {"uri": uri})
    return {"contents": [{"uri": uri, **content}], **UNCACHED}


def prompts() -> list[Json]:
    return [
        {
            "name": name,
            "description": "For a scenario",
            "arguments": [{"name": argument, "required": True} for argument in arguments],
        }
        for name, arguments in PROMPTS.items()
    ]


def prompt(request: Request) -> Json:
    blocks = [text(f"A prompt with {json.dumps(request.arguments)}")]
    match request.params["name"]:
        case "test_prompt_with_embedded_resource":
            blocks.insert(0, embedded(request.arguments["resourceUri"], "Embedded."))
        case "test_prompt_with_image":
            blocks.insert(0, IMAGE)
        case "test_input_required_result_prompt" if not request.answer("user_context"):
            return asks(user_context=form("In which context?", context={"type": "string"}))
    return {"messages": [{"role": "user", "content": block} for block in blocks]}


def complete(request: Request) -> Json:
    begun = request.params["argument"]["value"]
    values = [word for word in ("paris", "park", "test") if word.startswith(begun)]
    return {"completion": {"values": values, "total": len(values), "hasMore": False}}
