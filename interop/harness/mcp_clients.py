"""Other people's MCP clients behind one interface.

Each runs as a program that is given its job as JSON. It lists the tools, calls one, and writes a
line for each thing that happens: `{version}`, `{tools}`, `{progress}`, `{link}`, `{form}` and at
last `{result}`. It agrees to open each link. After a form it reads the content as one line.
"""

import json
import os
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any, Literal

from harness.mcp_servers import FASTMCP_OFFLINE
from harness.process import INTEROP, PATIENCE

Sdk = Literal["python", "fastmcp", "typescript_1", "typescript_2"]

CURRENT = "2026-07-28"
LEGACY = "2025-11-25"

SPOKEN: list[tuple[Sdk, str]] = [
    ("python", CURRENT),
    ("python", LEGACY),
    ("fastmcp", CURRENT),
    ("fastmcp", LEGACY),
    ("typescript_2", CURRENT),
    ("typescript_2", LEGACY),
    ("typescript_1", LEGACY),
]
"""Each client with each era of MCP that it speaks."""


class Call:
    """A call that is under way."""

    def __init__(self, events: IO[str], replies: IO[str]) -> None:
        self._events = events
        self._replies = replies
        self.seen: dict[str, list[Any]] = defaultdict(list)

    def first(self, kind: str) -> Any:
        """Waits until something of this kind has happened."""
        while not self.seen[kind]:
            line = self._events.readline()
            if not line:
                raise RuntimeError(f"the client ended with no {kind}, after {dict(self.seen)}")
            [(happened, what)] = json.loads(line).items()
            self.seen[happened].append(what)
        return self.seen[kind][0]

    def fill(self, content: Mapping[str, object]) -> None:
        """Accepts the form that is open."""
        print(json.dumps(content), file=self._replies, flush=True)


@contextmanager
def calling(
    sdk: Sdk, version: str, server: Mapping[str, object], tool: str, **arguments: object
) -> Iterator[Call]:
    """Calls a tool of `server`, which has a `url`, or a `command` and `args`."""
    job = {**server, "sdk": sdk, "legacy": version == LEGACY, "tool": tool, "arguments": arguments}
    program = (
        ["node", str(INTEROP / "sdks/javascript/mcp-client.js")]
        if sdk.startswith("typescript")
        else [sys.executable, "-m", "sdks.mcp_clients.client"]
    )
    with subprocess.Popen(
        [*program, json.dumps(job)],
        cwd=INTEROP,
        env={"PATH": os.environ["PATH"], **FASTMCP_OFFLINE},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as client:
        try:
            assert client.stdout
            assert client.stdin
            yield Call(client.stdout, client.stdin)
            client.stdin.close()
            if client.wait(PATIENCE) != 0:
                raise RuntimeError(f"{sdk} ended with status {client.returncode}")
        finally:
            client.kill()
