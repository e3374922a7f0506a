"""`crosstie probe` says what other people's servers are."""

import json

import pytest

from harness import crosstie, mcp_servers


def probe(folder, url):
    probed = crosstie.run(folder, "probe", url, "--json")
    assert probed.returncode == 0, probed.stdout + probed.stderr
    return json.loads(probed.stdout)


def test_an_agent_is_named_with_its_version_and_binding_and_gets_no_work(peer, tmp_path):
    before = peer.ledger()
    found = probe(tmp_path, peer.url)
    assert (found["protocol"], found["name"]) == ("a2a", "Puppet")
    if peer.binding == "GRPC":
        # These servers give gRPC a port of its own, and only the named origin is contacted.
        [finding] = found["findings"]
        assert (finding["severity"], "not tried" in finding["message"]) == ("warning", True)
    else:
        assert found["findings"] == []
    version = "0.3.0" if peer.sdk == "python_0_3" else "1.0"
    interfaces = [(each["version"], each["transport"]) for each in found["interfaces"]]
    assert interfaces == [(version, peer.binding)]
    assert [offer["description"] for offer in found["offers"]] == ["Obeys"]
    assert peer.ledger() == before


@pytest.mark.parametrize(
    ("server", "tool"), [(mcp_servers.everything, "echo"), (mcp_servers.fastmcp, "pay")]
)
def test_an_mcp_server_is_named_as_one(server, tool, tmp_path):
    with server("http", tmp_path) as entry:
        found = probe(tmp_path, entry["url"])
        sent = crosstie.run(tmp_path, "send", entry["url"], "Hallo")
    assert (found["protocol"], found["findings"]) == ("mcp", [])
    assert tool in [offer["name"] for offer in found["offers"]]
    assert sent.returncode != 0
    assert "this is an MCP server; list it under mcp:" in sent.stderr


def test_an_agent_listed_as_an_mcp_server_is_explained(peer, tmp_path):
    configuration = {"mcp": {"far": {"url": peer.url}}, "agents": {"hello": {"output": "Hallo"}}}
    (tmp_path / "crosstie.yaml").write_text(json.dumps(configuration))
    checked = crosstie.run(tmp_path, "check", "--connect")
    assert checked.returncode == 1
    assert "this is an A2A agent; list it under peers:" in checked.stdout
