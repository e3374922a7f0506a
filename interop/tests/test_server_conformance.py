"""The official conformance suite against /mcp, which exports a server with what it calls."""

import json

import pytest
import yaml

from harness import conformance, mcp_servers
from harness.crosstie import serving

SAMPLING = "It needs sampling, which MCP has deprecated and Crosstie does not pass on."
ROOTS = "It needs roots, which MCP has deprecated and Crosstie does not pass on."
LOGGING = "It needs logging, which MCP has deprecated and Crosstie does not pass on."

EXPECTED_FAILURES = {
    "2026-07-28": {
        "input-required-result-basic-sampling": SAMPLING,
        "input-required-result-basic-list-roots": ROOTS,
        "input-required-result-multiple-input-requests": f"{SAMPLING} {ROOTS}",
        "input-required-result-capability-check": SAMPLING,
    },
    "2025-11-25": {
        "logging-set-level": LOGGING,
        "tools-call-with-logging": LOGGING,
        "tools-call-sampling": SAMPLING,
    },
}

FIXTURE = {**mcp_servers.CONFORMANCE_FIXTURE, "effect": "read", "export": {"prefix": ""}}


def required_scenarios(revision):
    requirements = yaml.safe_load(
        (conformance.PACKAGE / f"requirements/{revision}.yaml").read_text()
    )
    unscored = [it["scenario"] for it in requirements["not_scored"] if it["leg"] == "server"]
    return {*requirements["server"], *unscored}


@pytest.mark.timeout(900)
@pytest.mark.parametrize("revision", EXPECTED_FAILURES)
def test_server_conformance(revision, tmp_path):
    results = tmp_path / "results"
    with serving(tmp_path, {"mcp": {"fixture": FIXTURE}}) as server:
        url = f"{server.url}/mcp"
        ran = conformance.run("server", "--url", url, "--requirements", revision, "-o", results)

    # The suite's exit code leaves out warnings and the scenarios of extensions, such as tasks.
    faults = {}
    for scenario in required_scenarios(revision):
        found = list(results.glob(f"server-{scenario}-2*/checks.json"))
        assert found, f"{scenario} did not run:\n{ran.stdout}"
        checks = json.loads(found[0].read_text())
        if failed := [check for check in checks if check["status"] in {"FAILURE", "WARNING"}]:
            faults[scenario] = [f"{check['id']}: {check.get('errorMessage')}" for check in failed]
    expected = EXPECTED_FAILURES[revision].keys()
    unexpected = {scenario: faults[scenario] for scenario in faults.keys() - expected}
    assert not unexpected, json.dumps(unexpected, indent=2)
    assert faults.keys() == expected, "a scenario that was expected to fail has passed"
