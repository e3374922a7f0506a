"""A LangGraph agent whose tool calls, made with the official MCP client, pass the gate."""

import sys

import pytest

from harness import mcp_servers, wire
from harness.crosstie import run, serving
from harness.process import INTEROP, listening

PROGRAM = [sys.executable, "-m", "sdks.mcp_program"]


@pytest.fixture(params=["command", "http"])
def clerk(request, tmp_path):
    if request.param == "command":
        yield {"command": PROGRAM, "cwd": str(INTEROP)}
        return
    address = tmp_path / "clerk.address"
    with listening([*PROGRAM, "serve"], INTEROP, address, {"ADDRESS_FILE": str(address)}) as url:
        yield {"http": url}


def test_a_programs_payment_waits_for_a_person_and_shows_under_its_task(clerk, tmp_path):
    with mcp_servers.fastmcp("stdio", tmp_path) as erp:
        agents = {
            "clerk": {**clerk, "tools": ["erp.pa*"]},
            "paid": {"steps": [{"tool": "erp.paid"}]},
        }
        with serving(tmp_path, {"mcp": {"erp": erp}, "agents": agents}) as server:
            url = server.agent_url("clerk")
            for amount, verdict, receipt in [
                (7, "deny", "refused"),
                (8, "approve", {"result": "paid"}),
            ]:
                task = wire.send(url, {"amount": amount})
                item = server.waiting_item()
                assert (item["task_id"], item["arguments"]) == (task["id"], {"amount": amount})
                server.rule(verdict, item)
                [part] = wire.result_parts(wire.settled(url, task))
                assert part["data"] == {"tools": ["paid", "pay"], "receipt": receipt}

            assert "erp.pay (irreversible)" in run(tmp_path, "tasks", "show", task["id"]).stdout
            assert wire.result_parts(wire.send(server.agent_url("paid")))[-1]["data"] == [8]
