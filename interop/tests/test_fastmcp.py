"""Workflows call a fastmcp server."""

import json

import pytest

from harness import mcp_servers, wire
from harness.crosstie import serving
from harness.process import until

TOOLS = ["same_number", "own_result", "reprs", "count", "refuse", "pay", "paid"]
HANGING = ["hang_read", "hang_idempotent", "hang_write", "hang_unannotated"]


def calling(tool):
    return {
        "description": f"Calls {tool}",
        "steps": [{"id": "call", "tool": f"tools.{tool}", "with": "${{ input.data }}"}],
        "output": {"data": "${{ steps.call.data }}"},
    }


def timing_out(tool):
    # The first step waits for the connection, so the second one's call certainly leaves.
    steps = [{"tool": "tools.paid"}, {"tool": f"tools.{tool}", "timeout": "1s"}]
    return {"description": f"Gives up on {tool}", "steps": steps}


@pytest.fixture(scope="module", params=["stdio", "http"])
def server(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fastmcp")
    agents = {tool: calling(tool) for tool in TOOLS} | {tool: timing_out(tool) for tool in HANGING}
    with (
        mcp_servers.fastmcp(request.param, folder) as entry,
        serving(folder, {"mcp": {"tools": entry}, "agents": agents}) as server,
    ):
        yield server


def data_of(server, tool, arguments=None):
    """The `.data` of the step that calls `tool`."""
    [part] = wire.result_parts(wire.send(server.agent_url(tool), arguments))
    return part["data"]["data"]


def ended(url, task):
    def look():
        now = wire.get(url, task)
        return now if now["status"]["state"].endswith(("COMPLETED", "FAILED")) else None

    return until("the task to end", look)


@pytest.mark.parametrize("number", [7, 2**53 + 1])
def test_the_wrapper_comes_off_and_the_digits_stay(server, number):
    assert json.dumps(data_of(server, "same_number", {"number": number})) == str(number)


def test_a_result_that_only_looks_wrapped_is_left_alone(server):
    assert data_of(server, "own_result") == {"result": "mine"}


def test_numbers_reach_the_tool_as_they_were_sent(server):
    seen = data_of(server, "reprs", {"values": [7, 2.5, {"big": 2**53 + 1}]})
    assert seen == ["7", "2.5", "{'big': 9007199254740993}"]


def test_progress_becomes_the_status(server):
    events = list(wire.stream(server.agent_url("count"), {"to": 3}))
    assert wire.progress(events) == ["Counted 1", "Counted 2", "Counted 3"]
    assert events[-1]["statusUpdate"]["status"]["state"] == "TASK_STATE_COMPLETED"


def test_an_error_fails_the_task_with_its_reason(server):
    status = wire.send(server.agent_url("refuse"))["status"]
    assert status["state"] == "TASK_STATE_FAILED"
    assert "the ledger is closed" in wire.status_text(status)
    assert server.inbox() == []


def test_a_destructive_tool_runs_once_and_only_when_approved(server):
    url = server.agent_url("pay")
    for amount, verdict, state in [(10, "deny", "FAILED"), (20, "approve", "COMPLETED")]:
        task = wire.send(url, {"amount": amount})
        assert task["status"]["state"] == "TASK_STATE_AUTH_REQUIRED"
        item = server.waiting_item()
        assert (item["kind"], item["task_id"]) == ("approval", task["id"])
        assert data_of(server, "paid") == []
        server.rule(verdict, item)
        assert ended(url, task)["status"]["state"] == f"TASK_STATE_{state}"
    assert data_of(server, "paid") == [20]


@pytest.mark.parametrize("tool", ["hang_read", "hang_idempotent"])
def test_a_timeout_is_a_plain_failure_when_the_tool_is_safe_to_repeat(server, tool):
    assert wire.send(server.agent_url(tool))["status"]["state"] == "TASK_STATE_FAILED"
    assert server.inbox() == []


@pytest.mark.parametrize("tool", ["hang_write", "hang_unannotated"])
def test_a_timeout_is_an_unknown_outcome_when_it_is_not(server, tool):
    url = server.agent_url(tool)
    task = wire.send(url)
    assert task["status"]["state"] == "TASK_STATE_AUTH_REQUIRED"
    item = server.waiting_item()
    server.rule("deny", item)
    assert (item["kind"], item["task_id"]) == ("unknown_outcome", task["id"])
    assert ended(url, task)["status"]["state"] == "TASK_STATE_FAILED"
