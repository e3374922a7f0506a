"""Other people's servers, exported, as the official Python client sees them."""

import asyncio

import pytest
from mcp import Client, MCPError, StdioServerParameters
from mcp.types import PromptReference, ResourceUpdatedNotification

from harness import mcp_servers
from harness.crosstie import serving
from harness.process import PATIENCE

CALLS = [
    ("get-tiny-image", {}),
    ("get-annotated-message", {"messageType": "error", "includeImage": True}),
    ("get-resource-links", {"count": 2}),
    ("get-structured-content", {"location": "Chicago"}),
]
DOCUMENT = "demo://resource/static/document/architecture.md"


async def everything_seen(client, prefix):
    """All that a client can learn, less what each server writes of itself."""
    tools = {it.name.removeprefix(prefix): it for it in (await client.list_tools()).tools}
    seen = {
        "tools": [(tools[name].input_schema, tools[name].annotations) for name, _ in CALLS],
        "resources": (await client.list_resources()).resources,
        "templates": (await client.list_resource_templates()).resource_templates,
        "prompts": [it.name.removeprefix(prefix) for it in (await client.list_prompts()).prompts],
        "document": (await client.read_resource(DOCUMENT)).contents,
        "prompt": (await client.get_prompt(f"{prefix}args-prompt", {"city": "Köln"})).messages,
    }
    for name, arguments in CALLS:
        result = await client.call_tool(f"{prefix}{name}", arguments)
        seen[name] = (result.content, result.structured_content, result.is_error)
    return seen


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_the_reference_server_looks_the_same_through_an_export(mode, tmp_path):
    with mcp_servers.everything("stdio", tmp_path) as entry:
        async with Client(StdioServerParameters(**entry), mode="legacy") as client:
            directly = await everything_seen(client, "")
        exported = {**entry, "effect": "read", "export": True}
        with serving(tmp_path, {"mcp": {"demo": exported}}) as server:
            async with Client(f"{server.url}/mcp", mode=mode) as client:
                assert await everything_seen(client, "demo.") == directly


@pytest.fixture
def two_servers(tmp_path):
    """One of 2025 and one of 2026, so that a URI has to find its own."""
    with mcp_servers.everything("stdio", tmp_path) as demo:
        servers = {"demo": demo, "fixture": mcp_servers.CONFORMANCE_FIXTURE}
        servers = {name: {**it, "effect": "read", "export": True} for name, it in servers.items()}
        with serving(tmp_path, {"mcp": servers}) as server:
            yield f"{server.url}/mcp"


CHANGES = [
    ("test://watched-resource", "fixture.test_trigger_resource_update"),
    (DOCUMENT, "demo.toggle-subscriber-updates"),
]


async def test_a_uri_and_a_completion_go_to_their_server(two_servers):
    async with Client(two_servers) as client:
        for uri in ["test://template/7/data", "demo://resource/dynamic/text/7", DOCUMENT]:
            assert [it.uri for it in (await client.read_resource(uri)).contents] == [uri]
        with pytest.raises(MCPError, match="no server here has the resource"):
            await client.read_resource("other://7")
        prompt = PromptReference(name="demo.completable-prompt")
        completed = await client.complete(prompt, {"name": "department", "value": "Eng"})
        assert completed.completion.values == ["Engineering"]


@pytest.mark.parametrize(("uri", "trigger"), CHANGES)
async def test_a_client_of_2026_hears_of_a_resource(uri, trigger, two_servers):
    async with Client(two_servers) as client, client.listen(resource_subscriptions=[uri]) as news:
        await client.call_tool(trigger)
        assert (await asyncio.wait_for(anext(aiter(news)), PATIENCE)).uri == uri


@pytest.mark.filterwarnings("ignore:resources/subscribe is removed")
@pytest.mark.parametrize(("uri", "trigger"), CHANGES)
async def test_a_client_of_2025_hears_of_a_resource(uri, trigger, two_servers):
    updated = asyncio.Queue()

    async def hear(message):
        if isinstance(message, ResourceUpdatedNotification):
            updated.put_nowait(message.params.uri)

    async with Client(two_servers, mode="legacy", message_handler=hear) as client:
        await client.subscribe_resource(uri)
        # Nothing tells a client when its stream has opened.
        async with asyncio.timeout(PATIENCE):
            while updated.empty():
                await client.call_tool(trigger)
        assert updated.get_nowait() == uri
