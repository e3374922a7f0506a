"""The official conformance suite against our MCP client, for each revision that it freezes."""

import os
import sys

import pytest
import yaml

from harness import conformance
from harness.process import INTEROP, PATIENCE

REVISIONS = ["2026-07-28", "2025-11-25"]

LEFT_OUT = {
    "auth/offline-access-scope": "the suite may fetch a document from another host",
}

# The rest of what the suite lists without scoring it are OAuth extensions that we do not offer.
UNSCORED = ["auth/client-credentials-basic", "json-schema-2020-12-preservation"]

# It allows a reconnection to be 200 ms late, which a busy machine does not always manage.
ATTEMPTS = {"sse-retry": 5}


def scenarios(revision):
    requirements = conformance.PACKAGE / f"requirements/{revision}.yaml"
    required = yaml.safe_load(requirements.read_text())["client"]
    return [name for name in required + UNSCORED if name not in LEFT_OUT]


@pytest.mark.parametrize(
    ("revision", "scenario"),
    [(revision, scenario) for revision in REVISIONS for scenario in scenarios(revision)],
)
def test_our_client_conforms(revision, scenario):
    for _ in range(ATTEMPTS.get(scenario, 1)):
        ended = conformance.run(
            "client",
            *("--command", f"{sys.executable} -m harness.conformance_client"),
            *("--scenario", scenario, "--spec-version", revision, "--force"),
            *("--timeout", str(int(2 * PATIENCE * 1000))),
            env={"CROSSTIE_BIN": os.environ["CROSSTIE_BIN"], "PYTHONPATH": str(INTEROP)},
        )
        if ended.returncode == 0:
            break
    assert ended.returncode == 0, ended.stdout
    # Where the client is to refuse, the suite takes any failure of it for a refusal.
    assert "Traceback" not in ended.stdout, ended.stdout
    assert "OVERALL: PASSED" in ended.stdout, ended.stdout
