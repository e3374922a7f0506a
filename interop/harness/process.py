"""A server as a child process."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

INTEROP = Path(__file__).parent.parent

PATIENCE = 60.0
"""Seconds to wait for anything. Only a failing test waits this long."""

T = TypeVar("T")


def until(what: str, look: Callable[[], T | None]) -> T:
    """Returns the first thing that `look` finds; an empty result is nothing."""
    deadline = time.monotonic() + PATIENCE
    while not (found := look()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.02)
    return found


@contextmanager
def listening(
    command: Sequence[str | Path],
    folder: Path,
    address_file: Path,
    env: Mapping[str, str] | None = None,
    stop: signal.Signals = signal.SIGTERM,
) -> Iterator[str]:
    """Runs a server that writes its address to `address_file`, and yields its URL.

    It gets only PATH and `env`, so no proxy, exporter or secret of the shell reaches it.
    Its output is the test's, which pytest shows on a failure.
    """
    address_file.unlink(missing_ok=True)
    environment = {"PATH": os.environ["PATH"], **(env or {})}
    process = subprocess.Popen(command, cwd=folder, env=environment, stdin=subprocess.DEVNULL)

    def address() -> str | None:
        if process.poll() is not None:
            raise RuntimeError(f"{command} ended with status {process.returncode}")
        return address_file.read_text().strip() if address_file.exists() else None

    try:
        bound = until(f"the address of {command}", address).removeprefix("http://")
        if not bound.startswith("127.0.0.1:"):
            raise RuntimeError(f"{command} listens on {bound}, which is not loopback")
        yield f"http://{bound}".removesuffix("/")
    finally:
        process.send_signal(stop)
        try:
            process.wait(PATIENCE)
        finally:
            process.kill()
