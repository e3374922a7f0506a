"""The examples that are written in Python, served from their own configurations."""

import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from harness import wire
from harness.crosstie import serving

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
