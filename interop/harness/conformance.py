"""The official MCP conformance suite."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from harness.process import INTEROP

PACKAGE = INTEROP / "node_modules/@modelcontextprotocol/conformance"
LOOPBACK = INTEROP / "harness/only_loopback.js"


def run(
    *args: str | Path, env: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    """Runs the suite to its end, whatever its exit code. All its output is in `stdout`."""
    return subprocess.run(
        ["node", "--import", LOOPBACK.as_uri(), PACKAGE / "dist/index.js", *args],
        env={"PATH": os.environ["PATH"], "NO_COLOR": "1", **(env or {})},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
