"""Questions, resources and prompts of other people's MCP servers."""

import signal
import sys

import pytest

from harness import mcp_servers, wire
from harness.crosstie import serving
from harness.process import INTEROP

INPUT = "${{ input.data }}"
LINK = "https://pay.example/connect"


def on_fastmcp(**settings):
    script = str(INTEROP / "servers/fastmcp_questions.py")
    entry = {"command": sys.executable, "args": [script], "env": mcp_servers.FASTMCP_OFFLINE}
    steps = {
        "book": {"tool": "f.book", "with": INPUT},
        "greet": {"tool": "f.greet"},
        "seats": {"resource": "f.trains://{number}/seats", "with": INPUT},
    }
    agents = {name: {"steps": [step]} for name, step in steps.items()}
    return {"mcp": {"f": entry | settings}, "agents": agents}


def text_of(task):
    return "".join(part.get("text", "") for part in wire.result_parts(task))


def test_a_2026_question_survives_a_kill_that_takes_the_servers_key_with_it(tmp_path):
    with serving(tmp_path, on_fastmcp(), signal.SIGKILL) as server:
        task = wire.send(server.agent_url("book"), {"train": "ICE 7"})
        assert wire.status_text(task["status"]) == "MCP server `f` asks: How many seats?"
    with serving(tmp_path, on_fastmcp()) as server:
        assert text_of(wire.say(server.agent_url("book"), "2", task)) == "2 seats on ICE 7"
        parts = wire.result_parts(wire.send(server.agent_url("seats"), {"number": "ICE 7"}))
        assert parts[-1]["data"] == {"train": "ICE 7"}


def test_a_tool_that_asks_only_in_the_older_way_names_the_setting_that_lets_it(tmp_path):
    with serving(tmp_path, on_fastmcp()) as server:
        assert "`legacy: true`" in wire.status_text(wire.send(server.agent_url("greet"))["status"])
    with serving(tmp_path, on_fastmcp(legacy=True)) as server:
        url = server.agent_url("greet")
        tasks = [wire.send(url), wire.send(url)]
        assert text_of(wire.say(url, "decline me", tasks[1])) == "Hello, decline me"
        refusal = wire.message([{"data": {"action": "decline"}}], tasks[0])
        assert text_of(wire.settled(url, wire.start(url, refusal))) == "decline"


@pytest.fixture(scope="module", params=["stdio", "http", "sse"])
def everything(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("everything")
    steps = {
        "form": {"tool": "e.trigger-elicitation-request"},
        "link": {"tool": "e.trigger-url-elicitation", "with": INPUT},
        "resource": {"resource": "e.demo://resource/dynamic/{kind}/{id}", "with": INPUT},
        "prompt": {"prompt": "e.args-prompt", "with": INPUT},
    }
    agents = {name: {"steps": [step]} for name, step in steps.items()}
    with (
        mcp_servers.everything(request.param, folder) as entry,
        serving(folder, {"mcp": {"e": entry}, "agents": agents}) as server,
    ):
        yield server


def test_a_form_is_filled_with_its_defaults(everything):
    url = everything.agent_url("form")
    task = wire.send(url)
    assert wire.state(task) == "INPUT_REQUIRED"
    said = text_of(wire.say(url, '{"name": "Zoë"}', task))
    assert "Zoë" in said
    assert "dark and stormy" in said


@pytest.mark.parametrize("as_error", [False, True])
def test_a_link_is_auth_required(everything, as_error):
    url = everything.agent_url("link")
    task = wire.send(url, {"url": LINK, "errorPath": as_error})
    assert wire.state(task) == "AUTH_REQUIRED"
    task = wire.say(url, "Done", task)
    if as_error:
        # That was its prerequisite, and now comes the link itself.
        assert wire.state(task) == "AUTH_REQUIRED"
        assert wire.status_text(task["status"]).endswith(LINK)
        task = wire.say(url, "Done", task)
    assert "accept" in text_of(task)


def test_resources_and_prompts_are_read(everything):
    url = everything.agent_url("resource")
    assert text_of(wire.send(url, {"kind": "text", "id": 3})).startswith("Resource 3")
    [blob] = wire.result_parts(wire.send(url, {"kind": "blob", "id": 3}))
    assert blob["raw"]
    assert "Oslo" in text_of(wire.send(everything.agent_url("prompt"), {"city": "Oslo"}))
