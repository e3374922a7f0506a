"""The tools, under the names that the scenarios use."""

import asyncio
import json
from collections.abc import Awaitable, Callable

from conformance_fixture import tasks
from conformance_fixture.wire import (
    IMAGE,
    Json,
    Request,
    RpcError,
    asks,
    embedded,
    form,
    lacks,
    list_changed,
    resource_updated,
    says,
    send,
    text,
)

Tool = Callable[[Request], Json | Awaitable[Json]]

STRING = {"type": "string"}
NAME = form("What is your name?", name=STRING)
CONFIRMATION = form("Are you sure?", ok={"type": "boolean"})
SAMPLE = {
    "method": "sampling/createMessage",
    "params": {"messages": [{"role": "user", "content": text("Say hello")}], "maxTokens": 9},
}
ROOTS = {"method": "roots/list", "params": {}}
SILENCE = "UklGRiQAAABXQVZFZm10IBAAAAABAAEAQB8AAEAfAAABAAgAZGF0YQAAAAA="
FAILURE = {**says("This tool fails on purpose."), "isError": True}

DEFAULTS = form(
    "Check these",
    name={"type": "string", "default": "John Doe"},
    age={"type": "integer", "default": 30},
    score={"type": "number", "default": 95.5},
    status={"type": "string", "enum": ["active", "inactive", "pending"], "default": "active"},
    verified={"type": "boolean", "default": True},
)
PLAIN = {"type": "string", "enum": ["option1", "option2", "option3"]}
TITLED = [{"const": f"value{number}", "title": f"Value {number}"} for number in (1, 2, 3)]
CHOICES = form(
    "Choose",
    untitledSingle=PLAIN,
    titledSingle={"type": "string", "oneOf": TITLED},
    legacyEnum={"type": "string", "enum": ["opt1", "opt2", "opt3"], "enumNames": ["A", "B", "C"]},
    untitledMulti={"type": "array", "items": PLAIN},
    titledMulti={"type": "array", "items": {"anyOf": TITLED}},
)

SCHEMAS: dict[str, Json] = {
    "test_header": {"properties": {"region": {"type": "string", "x-mcp-header": "Region"}}},
    "json_schema_2020_12_tool": {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$defs": {"address": {"$anchor": "addressDef", "properties": {"city": STRING}}},
        "properties": {"address": {"$ref": "#/$defs/address"}, "phone": STRING, "email": STRING},
        "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
        "if": {"required": ["address"]},
        "then": {"required": ["phone"]},
        "else": {"required": ["email"]},
        "additionalProperties": False,
    },
}


def asking(state: str | None = None, **requests: Json) -> Tool:
    """A tool that asks until it has every answer, and then repeats them."""

    def tool(request: Request) -> Json:
        answers = [request.answer(key) for key in requests]
        if not all(answers) or request.params.get("requestState") != state:
            return asks(state, **requests)
        return says(f"state-ok: {json.dumps(answers)}")

    return tool


def asking_as_task(**requests: Json) -> Tool:
    async def work(task: tasks.Task) -> Json:
        return says(json.dumps(await task.ask(**requests)))

    return lambda request: tasks.start(request, work)


async def after(seconds: float, outcome: Json | RpcError) -> Json:
    await asyncio.sleep(seconds)
    if isinstance(outcome, RpcError):
        raise outcome
    return outcome


def job(seconds: float, outcome: Json | RpcError) -> Tool:
    return lambda request: tasks.start(request, lambda _: after(seconds, outcome))


def slow_compute(request: Request) -> Json | Awaitable[Json]:
    seconds, result = request.arguments.get("seconds", 0), says("Computed.")
    return job(seconds, result)(request) if tasks.are_declared(request) else after(seconds, result)


def question_then_task(request: Request) -> Json | Awaitable[Json]:
    answer = request.answer("user_name")
    return job(0.1, says(json.dumps(answer)))(request) if answer else asks(user_name=NAME)


def two_rounds(request: Request) -> Json:
    match request.params.get("requestState"):
        case "first" if request.answer("step1"):
            return asks("second", step2=form("Which colour?", color=STRING))
        case "second" if request.answer("step2"):
            return says("Both are answered.")
    return asks("first", step1=NAME)


async def progress(request: Request) -> Json:
    for done in (0, 50, 100):
        if (token := request.params["_meta"].get("progressToken")) is not None:
            report = {"progressToken": token, "progress": done, "total": 100}
            send({"method": "notifications/progress", "params": report})
        await asyncio.sleep(0.05)
    return says("Done.")


def needs_sampling(request: Request) -> Json:
    if "sampling" not in request.capabilities:
        raise lacks(sampling={})
    return says("The client can sample.")


def announcing(announce: Callable[[str], None], subject: str) -> Tool:
    def tool(_: Request) -> Json:
        announce(subject)
        return says("Announced.")

    return tool


ASKS = "test_input_required_result"
TOOLS: dict[str, Tool] = {
    "test_simple_text": lambda _: says("This is a simple text response for testing."),
    "test_image_content": lambda _: {"content": [IMAGE]},
    "test_audio_content": lambda _: {
        "content": [{"type": "audio", "data": SILENCE, "mimeType": "audio/wav"}]
    },
    "test_embedded_resource": lambda _: {"content": [embedded("test://embedded-resource", "Hi")]},
    "test_multiple_content_types": lambda _: {
        "content": [text("Three:"), IMAGE, embedded("test://mixed", "{}", "application/json")]
    },
    "test_error_handling": lambda _: FAILURE,
    "test_tool_with_progress": progress,
    "test_tool_with_logging": lambda _: says("Nobody asked for a log."),
    "test_logging_tool": lambda _: says("Nobody asked for a log."),
    "test_sampling": asking(reply=SAMPLE),
    "test_missing_capability": needs_sampling,
    "test_elicitation": asking(user=form("Who are you?", username=STRING, email=STRING)),
    "test_elicitation_sep1034_defaults": asking(person=DEFAULTS),
    "test_elicitation_sep1330_enums": asking(choices=CHOICES),
    "test_streaming_elicitation": asking(user_name=NAME),
    "test_trigger_tool_change": announcing(list_changed, "tools"),
    "test_trigger_prompt_change": announcing(list_changed, "prompts"),
    "test_trigger_resource_update": announcing(resource_updated, "test://watched-resource"),
    "test_header": lambda request: says(json.dumps(request.arguments)),
    "json_schema_2020_12_tool": lambda request: says(json.dumps(request.arguments)),
    f"{ASKS}_elicitation": asking(user_name=NAME),
    f"{ASKS}_sampling": asking(capital_question=SAMPLE),
    f"{ASKS}_list_roots": asking(client_roots=ROOTS),
    f"{ASKS}_request_state": asking("state", confirm=CONFIRMATION),
    f"{ASKS}_multiple_inputs": asking("state", user_name=NAME, greeting=SAMPLE, roots=ROOTS),
    f"{ASKS}_multi_round": two_rounds,
    f"{ASKS}_tampered_state": asking("state", confirm=CONFIRMATION),
    f"{ASKS}_capabilities": asking(greeting=SAMPLE),
    "greet": lambda request: says(f"Hello, {request.arguments.get('name')}!"),
    "slow_compute": slow_compute,
    "failing_job": job(1, FAILURE),
    "protocol_error_job": job(0.1, RpcError(-32603, "This job breaks on purpose.")),
    "confirm_delete": asking_as_task(confirm=form("Delete it?", confirm={"type": "boolean"})),
    "multi_input": asking_as_task(name=NAME, confirm=CONFIRMATION),
    "test_tool_with_task": question_then_task,
}


def listed() -> list[Json]:
    schemas = {name: {"type": "object", **SCHEMAS.get(name, {})} for name in TOOLS}
    return [
        {"name": name, "description": "For a scenario", "inputSchema": schema}
        for name, schema in schemas.items()
    ]
