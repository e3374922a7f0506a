"""The examples that are written in Python, served from their own configurations."""

import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from harness import wire
from harness.crosstie import run, serving

EXAMPLES = Path(__file__).parents[2] / "examples"


def serving_example(name, folder):
    ignore = shutil.ignore_patterns(".*")
    shutil.copytree(EXAMPLES / name, folder, ignore=ignore, dirs_exist_ok=True)
    return serving(folder, yaml.safe_load((folder / "crosstie.yaml").read_text()))


@pytest.fixture
def graph_url():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-m", "uvicorn", "serve:app", "--fd", str(listener.fileno())]
        process = subprocess.Popen(
            command, cwd=EXAMPLES / "langgraph", env={}, pass_fds=[listener.fileno()]
        )
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
    with process:
        yield url
        process.kill()


def test_a_langgraph_graph_answers_as_an_agent(graph_url, tmp_path):
    (tmp_path / ".env").write_text(f"GRAPH_URL={graph_url}\n")
    with serving_example("langgraph", tmp_path) as server:
        url = server.agent_url("triage")
        for text, urgent, reply in [
            ("The shop is down", True, "This goes to the engineer on call."),
            ("Könnte ich eine Rechnung haben?", False, "We will answer within two working days."),
        ]:
            [part] = wire.result_parts(wire.send(url, {"text": text}))
            assert part["data"] == {"text": text, "urgent": urgent, "reply": reply}
        assert wire.send(url, {})["status"]["state"] == "TASK_STATE_REJECTED"


def test_a_script_asks_back_and_goes_on_after_a_restart(tmp_path):
    with serving_example("ask-back", tmp_path) as server:
        url = server.agent_url("table")
        assert wire.send(url, {})["status"]["state"] == "TASK_STATE_REJECTED"
        task = wire.say(url, "Café Müller")
        assert task["status"]["state"] == "TASK_STATE_INPUT_REQUIRED"
        assert wire.status_text(task["status"]) == "For how many people at Café Müller?"

    with serving_example("ask-back", tmp_path) as server:
        url = server.agent_url("table")
        task = wire.say(url, "a few", task)
        assert wire.status_text(task["status"]) == "Please give a number, such as 4."
        assert wire.result_parts(wire.say(url, "4", task)) == [
            {"text": "A table for 4 at Café Müller, please."},
            {"data": {"restaurant": "Café Müller", "people": 4}},
        ]


def test_the_script_passes_its_own_cases_through_crashes():
    result = run(EXAMPLES / "ask-back", "test", "tests.yaml", "--crash")
    assert result.stdout.endswith("2 passed, 0 failed\n"), result.stdout + result.stderr


PAYER = """
import json, os, urllib.request
call = {"name": "erp.pay", "arguments": {"amount": 7}}
request = urllib.request.Request(
    os.environ["CROSSTIE_MCP_LINK"],
    json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}).encode(),
    {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"},
)
print("Paid" if "R-1" in urllib.request.urlopen(request).read().decode() else "Not paid")
"""


def test_a_case_scripts_and_approves_the_tools_of_a_real_program(tmp_path):
    config = {
        "mcp": {"erp": {"url": "${NOT_SET}", "tools": {"pay": {"effect": "irreversible"}}}},
        "agents": {"payer": {"command": [sys.executable, "-c", PAYER], "tools": ["erp.*"]}},
    }
    case = {
        "name": "pays",
        "input": "INV-7",
        "real": ["payer"],
        "tools": {"erp.pay": "R-1"},
        "approvals": {"erp.pay": "approve"},
        "expect": {"output": "Paid", "calls": {"erp.pay": [{"amount": 7}]}},
    }
    (tmp_path / "crosstie.yaml").write_text(yaml.safe_dump(config))
    (tmp_path / "tests.yaml").write_text(yaml.safe_dump({"cases": [case]}))
    result = run(tmp_path, "test", "tests.yaml", "--crash")
    assert result.returncode == 0, result.stdout + result.stderr
