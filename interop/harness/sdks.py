"""Starts the programs in `sdks/`."""

import sys
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Literal

from harness.process import INTEROP, listening

Sdk = Literal["python_1", "python_0_3", "javascript"]

BINDINGS = ["JSONRPC", "HTTP+JSON", "GRPC"]

SPOKEN: list[tuple[Sdk, str]] = [
    *(("python_1", binding) for binding in BINDINGS),
    *(("javascript", binding) for binding in BINDINGS),
    ("python_0_3", "JSONRPC"),
]
"""Each SDK with each binding that Crosstie speaks in its version."""


def running(
    sdk: Sdk, program: Literal["client", "server"], folder: Path, *args: str
) -> AbstractContextManager[str]:
    """Runs an SDK's client or server in `folder`, and yields its URL."""
    commands: dict[Sdk, list[str | Path]] = {
        "python_1": [sys.executable, "-m", f"sdks.{sdk}.{program}"],
        "python_0_3": [INTEROP / ".venv-0.3/bin/python", "-m", f"sdks.{sdk}.{program}"],
        "javascript": ["node", INTEROP / f"sdks/{sdk}/{program}.js"],
    }
    address = folder / "address"
    env = {
        "ADDRESS_FILE": str(address),
        "PYTHONPATH": str(INTEROP),
        "OTEL_INSTRUMENTATION_A2A_SDK_ENABLED": "false",
    }
    return listening([*commands[sdk], *args], folder, address, env)
