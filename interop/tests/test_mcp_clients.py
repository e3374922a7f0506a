"""The official MCP clients and fastmcp's, at /mcp and through `crosstie mcp`."""

import base64
import signal
from contextlib import ExitStack

import pytest

from harness import crosstie, mcp_servers
from harness.mcp_clients import SPOKEN, calling


@pytest.mark.parametrize("transport", ["http", "stdio"])
@pytest.mark.parametrize(("sdk", "version"), SPOKEN)
def test_onboarding_goes_on_through_a_kill_at_its_question(sdk, version, transport, tmp_path):
    with ExitStack() as running:
        server = running.enter_context(crosstie.serving_starter(tmp_path, signal.SIGKILL))
        entry = server.mcp_entry(transport)
        with calling(sdk, version, entry, "onboarding", message="Ada Lovelace") as call:
            assert call.first("tools") == ["onboarding", "hr", "it", "facilities"]
            assert call.first("form") == "Which floor should Ada Lovelace sit on?"
            # From here on no write is under way, whose outcome the kill would leave unknown.
            item = server.waiting_item()

            running.close()
            running.enter_context(crosstie.serving_again(server))
            call.fill({"answer": "3"})
            assert call.first("link") == f"{server.url}/console/inbox/{item['id']}"
            server.rule("approve", item)
            result = call.first("result")

    assert set(call.seen["version"]) <= {version}
    assert len(call.seen["form"]) == 1
    assert call.seen["progress"][0] == "Handing over to HR"
    assert not result["isError"]
    summary = result["structuredContent"]
    assert (summary["state"], summary["data"]["name"]) == ("completed", "Ada Lovelace")
    assert summary["data"]["desk"].startswith("3")
    [badge] = [block["resource"] for block in result["content"] if block["type"] == "resource"]
    assert base64.b64decode(badge["blob"]).startswith(b"%PDF")


@pytest.mark.parametrize(("sdk", "version"), SPOKEN)
def test_a_failure_passes_the_clients_check_of_the_output_schema(sdk, version, tmp_path):
    agent = {
        "output_schema": {"type": "object", "required": ["n"]},
        "steps": [{"fail": "It broke"}],
    }
    with (
        crosstie.serving(tmp_path, {"agents": {"broken": agent}}) as server,
        calling(sdk, version, server.mcp_entry("http"), "broken", message="hi") as call,
    ):
        result = call.first("result")
    assert result["isError"]
    assert "It broke" in result["content"][0]["text"]


@pytest.mark.parametrize(("sdk", "version"), SPOKEN)
def test_the_question_of_a_peers_tool_comes_up_and_its_answer_goes_down(
    sdk, version, tmp_path_factory
):
    far_folder, near_folder = tmp_path_factory.mktemp("far"), tmp_path_factory.mktemp("near")
    with ExitStack() as running:
        tools = running.enter_context(mcp_servers.everything("stdio", far_folder))
        asker = {"steps": [{"tool": "everything.trigger-elicitation-request"}]}
        far = {"mcp": {"everything": tools}, "agents": {"asker": asker}}
        peer = running.enter_context(crosstie.serving(far_folder, far)).agent_url("asker")
        near = {"peers": {"far": {"url": peer}}, "agents": {"front": {"steps": [{"agent": "far"}]}}}
        server = running.enter_context(crosstie.serving(near_folder, near))
        with calling(sdk, version, server.mcp_entry("http"), "front", message="hi") as call:
            assert call.first("form").startswith("Peer `far` asks: MCP server `everything` asks:")
            call.fill({"name": "Zoë"})
            assert "Name: Zoë" in call.first("result")["structuredContent"]["text"]
