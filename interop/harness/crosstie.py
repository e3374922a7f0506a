"""The real binary: its server, and its commands as an operator runs them."""

import json
import os
import signal
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.mcp_servers import Transport
from harness.process import PATIENCE, listening, until

ANY_PORT = {"listen": "127.0.0.1:0"}


@dataclass(frozen=True)
class Crosstie:
    """A running server."""

    folder: Path
    url: str

    def agent_url(self, name: str) -> str:
        return f"{self.url}/agents/{name}"

    def mcp_entry(self, transport: Transport) -> dict[str, object]:
        """How an MCP client reaches it."""
        if transport == "stdio":
            return {"command": _binary(), "args": ["mcp", "--url", self.url]}
        return {"url": f"{self.url}/mcp"}

    def inbox(self) -> list[dict[str, Any]]:
        items: list[dict[str, Any]] = json.loads(_command(self.folder, "inbox", "--json"))
        return items

    def waiting_item(self) -> dict[str, Any]:
        """Waits for the inbox's one item."""
        [item] = until("an item in the inbox", self.inbox)
        return item

    def rule(self, verdict: str, item: Mapping[str, Any]) -> None:
        """Runs `approve`, `deny` or `retry` on an item of the inbox."""
        _command(self.folder, verdict, item["id"])


@contextmanager
def serving(
    folder: Path, configuration: Mapping[str, Any], stop: signal.Signals = signal.SIGTERM
) -> Iterator[Crosstie]:
    """Serves `configuration` on a free port, and at the end sends the server `stop`."""
    section = {**ANY_PORT, **configuration.get("server", {})}
    (folder / "crosstie.yaml").write_text(json.dumps({**configuration, "server": section}))
    with _serve(folder, stop) as server:
        yield server


@contextmanager
def serving_starter(folder: Path, stop: signal.Signals = signal.SIGTERM) -> Iterator[Crosstie]:
    """Serves what `crosstie init` writes, on a free port."""
    _command(folder, "init")
    with (folder / "crosstie.yaml").open("a") as file:
        file.write(f"\nserver: {json.dumps(ANY_PORT)}\n")
    with _serve(folder, stop) as server:
        yield server


@contextmanager
def serving_again(stopped: Crosstie) -> Iterator[Crosstie]:
    """Serves the folder of a server that has stopped, on the port that it had."""
    file = stopped.folder / "crosstie.yaml"
    address = stopped.url.removeprefix("http://")
    file.write_text(file.read_text().replace(ANY_PORT["listen"], address))
    with _serve(stopped.folder) as server:
        yield server


@contextmanager
def _serve(folder: Path, stop: signal.Signals = signal.SIGTERM) -> Iterator[Crosstie]:
    with listening([_binary(), "serve"], folder, folder / ".crosstie/address", stop=stop) as url:
        yield Crosstie(folder, url)


def run(folder: Path, *args: str) -> subprocess.CompletedProcess[str]:
    """Runs a command to its end, whatever its exit code."""
    return subprocess.run(
        [_binary(), *args],
        cwd=folder,
        env={"PATH": os.environ["PATH"]},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )


def _command(folder: Path, *args: str) -> str:
    ended = run(folder, *args)
    if ended.returncode != 0:
        raise RuntimeError(f"{args} ended with status {ended.returncode}: {ended.stderr}")
    return ended.stdout


def _binary() -> str:
    if binary := os.environ.get("CROSSTIE_BIN"):
        return binary
    raise RuntimeError("CROSSTIE_BIN is not set; start the tests with interop/run")
