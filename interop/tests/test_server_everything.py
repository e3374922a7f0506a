"""Workflows call the MCP project's reference server, and only its tools that stay local."""

import base64

import pytest

from harness import mcp_servers, wire
from harness.crosstie import serving

TOOLS = ["echo", "get-structured-content", "get-tiny-image", "trigger-long-running-operation"]


@pytest.fixture(scope="module", params=["stdio", "http", "sse"])
def server(request, tmp_path_factory):
    """An agent for each tool, which passes its data on as the arguments."""
    folder = tmp_path_factory.mktemp("everything")
    agents = {
        tool: {
            "description": f"Calls {tool}",
            "steps": [{"tool": f"everything.{tool}", "with": "${{ input.data }}"}],
        }
        for tool in TOOLS
    }
    with (
        mcp_servers.everything(request.param, folder) as entry,
        serving(folder, {"mcp": {"everything": entry}, "agents": agents}) as server,
    ):
        yield server


def test_text_goes_there_and_back(server):
    message = 'Zoë said "hi"\n${{ 1 + 1 }} 🚂'
    [part] = wire.result_parts(wire.send(server.agent_url("echo"), {"message": message}))
    assert part["text"] == f"Echo: {message}"


def test_structured_content_is_a_data_part(server):
    task = wire.send(server.agent_url("get-structured-content"), {"location": "New York"})
    data = [part["data"] for part in wire.result_parts(task) if "data" in part]
    assert data == [{"temperature": 33, "conditions": "Cloudy", "humidity": 82}]


def test_an_image_is_a_file_part(server):
    parts = wire.result_parts(wire.send(server.agent_url("get-tiny-image")))
    [image] = [part for part in parts if "raw" in part]
    assert image["mediaType"] == "image/png"
    png = base64.b64decode(image["raw"], validate=True)
    assert png.startswith(b"\x89PNG\r\n\x1a\n")
    assert png.endswith(b"IEND\xaeB`\x82")
    assert "MCP logo" in "".join(part.get("text", "") for part in parts)


def test_progress_becomes_the_status(server):
    url = server.agent_url("trigger-long-running-operation")
    events = list(wire.stream(url, {"duration": 0.3, "steps": 3}))
    assert wire.progress(events) == ["1 of 3", "2 of 3", "3 of 3"]
    assert events[-1]["statusUpdate"]["status"]["state"] == "TASK_STATE_COMPLETED"


def test_arguments_that_do_not_fit_the_schema_fail_by_name(server):
    status = wire.send(server.agent_url("get-structured-content"), {"location": "Oslo"})["status"]
    assert status["state"] == "TASK_STATE_FAILED"
    assert "location" in wire.status_text(status)
