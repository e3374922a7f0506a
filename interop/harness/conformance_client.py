"""The client that the conformance suite runs: the real binary, and a person at it.

It writes the configuration that an operator would for the scenario's server, sends one message,
and then answers questions and follows links to consent. It speaks no MCP to that server.
"""

import json
import os
import sys
import tempfile
from pathlib import Path
from urllib.parse import urljoin

import httpx

from harness import wire
from harness.crosstie import serving
from harness.process import PATIENCE, until
from harness.wire import Json

MOST_WAITS = 8

METADATA_DOCUMENT = "https://conformance-test.local/client-metadata.json"
"""The id that the suite expects. Nobody fetches it."""

PRESERVATION = "json-schema-2020-12-preservation"

INVALID_TOOLS = [
    "empty_header",
    "object_header",
    "array_header",
    "null_header",
    "duplicate_same_case",
    "duplicate_diff_case",
    "space_in_name",
    "colon_in_name",
    "non_ascii_name",
    "control_char_name",
]


def call(tool: str, **arguments: object) -> Json:
    return {"tool": f"suite.{tool}", "with": arguments}


def attempt(tool: str, **arguments: object) -> Json:
    """A call that the scenario's server does not offer, or does not answer."""
    return {**call(tool, **arguments), "on_error": "continue"}


STEPS: dict[str, list[Json]] = {
    "initialize": [attempt("none")],
    "request-metadata": [attempt("none")],
    "tools_call": [call("add_numbers", a=2, b=3)],
    "elicitation-sep1034-client-defaults": [call("test_client_elicitation_defaults")],
    "sse-retry": [call("test_reconnection")],
    "sep-2322-client-request-state": [
        {"parallel": [call("test_mrtr_echo_state"), call("test_mrtr_unrelated")]},
        call("test_mrtr_no_state"),
        call("test_mrtr_no_result_type"),
    ],
    "http-standard-headers": [
        call("test_headers"),
        call("my-hyphenated-tool"),
        call("resources/list"),
        {"resource": "suite.file:///path/to/file%20name.txt"},
        {"prompt": "suite.test_prompt"},
    ],
    "http-invalid-tool-headers": [
        *(attempt(f"invalid_{name}") for name in INVALID_TOOLS),
        call("valid_tool", region="us-west1"),
    ],
    "json-schema-ref-no-deref": [attempt("lookup_user", id="ana", profile={})],
    PRESERVATION: [call("json_schema_echo", schema="${{ input.data }}")],
}


def steps(scenario: str, context: Json) -> list[Json]:
    if scenario.startswith("auth/"):
        return [call("test-tool")]
    if "toolCalls" in context:
        # One gives null for a boolean, against its own schema, which Crosstie does not send.
        # The check takes a value that is left out for the same.
        return [
            call(it["name"], **{k: v for k, v in it["arguments"].items() if v is not None})
            for it in context["toolCalls"]
        ]
    return STEPS[scenario]


def credential(scenario: str, context: Json, url: str) -> Json:
    is_service = scenario.startswith("auth/client-credentials")
    entry: Json = {"grant": "client_credentials" if is_service else "authorization_code"}
    if scenario == "auth/basic-cimd":
        entry["client_id"] = METADATA_DOCUMENT
    if "client_secret" in context:
        # Whoever is given a secret is told where it counts. The suite says so only here.
        with browser() as client:
            about = client.get(urljoin(url, "/.well-known/oauth-protected-resource/mcp")).json()
        entry["issuer"] = about["authorization_servers"][0]
        entry |= {key: context[key] for key in ("client_id", "client_secret")}
    return entry


def browser() -> httpx.Client:
    def stay_here(request: httpx.Request) -> None:
        if request.url.host not in ("127.0.0.1", "localhost"):
            raise RuntimeError(f"{request.url} is not on this machine")

    hooks = {"request": [stay_here]}
    return httpx.Client(follow_redirects=True, trust_env=False, timeout=PATIENCE, event_hooks=hooks)


def consent(agent: str, task: Json) -> Json:
    """Follows the task's link, and returns the task when it has moved on."""
    with browser() as client:
        page = client.get(wire.status_text(task["status"]).split()[-1])
    if page.status_code != 200:
        sys.exit(f"Consent was not given: {page.text}")
    until("the task to go on", lambda: wire.get(agent, task)["status"] != task["status"])
    return wire.settled(agent, task)


def schema_as_seen(url: str) -> Json:
    """The input schema of the scenario's tool, as Crosstie passes it on."""
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    headers = {"Accept": "application/json, text/event-stream"}
    with browser() as client:
        tools = client.post(f"{url}/mcp", json=request, headers=headers).json()["result"]["tools"]
    [schema] = [tool["inputSchema"] for tool in tools if "2020_12" in tool["name"]]
    return dict(schema)


def main(url: str) -> None:
    scenario = os.environ["MCP_CONFORMANCE_SCENARIO"]
    context = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
    server: Json = {"url": url, "export": scenario == PRESERVATION}
    configuration: Json = {
        "mcp": {"suite": server},
        "agents": {"client": {"steps": steps(scenario, context)}},
    }
    if scenario.startswith("auth/"):
        server["credentials"] = "suite"
        configuration["credentials"] = {"suite": credential(scenario, context, url)}
    with tempfile.TemporaryDirectory() as folder, serving(Path(folder), configuration) as crosstie:
        agent = crosstie.agent_url("client")
        task = wire.send(agent, schema_as_seen(crosstie.url) if scenario == PRESERVATION else {})
        for _ in range(MOST_WAITS):
            if wire.state(task) == "AUTH_REQUIRED":
                task = consent(agent, task)
            elif wire.state(task) == "INPUT_REQUIRED":
                task = wire.say(agent, "{}", task)
        if wire.state(task) != "COMPLETED":
            sys.exit(f"The task is not completed: {task['status']}")


if __name__ == "__main__":
    main(sys.argv[-1])
