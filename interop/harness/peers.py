"""The same agent on each official server. The first word of a message says what it does.

| Message | The agent |
|---|---|
| `reply TEXT` | Answers TEXT in a message, and makes no task |
| `ask TEXT` | Asks TEXT, and completes with `Grüß dich, ANSWER` |
| `fail TEXT` | Fails with the reason TEXT |
| `hold NAME` | Sends a chunk of COUNT and the progress NAME, and once released the other chunks |
| anything else | Completes with the parts that it got |
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from harness import sdks

COUNT = "Eins, zwölf, 三"

Mode = Literal["streaming", "polled"]


@dataclass(frozen=True)
class Peer:
    """A running server, whose card offers one binding."""

    sdk: sdks.Sdk
    binding: str
    folder: Path
    url: str

    def release(self, name: str) -> None:
        """Lets `hold NAME` go on."""
        (self.folder / name).touch()

    def ledger(self) -> list[str]:
        """A line for everything that the agent was asked to do."""
        return (self.folder / "ledger.jsonl").read_text().splitlines()

    def seen(self, text: str) -> list[str]:
        """Each `started`, `answered` and `canceled` of the tasks that began with `text`."""
        lines = map(json.loads, self.ledger())
        return [line["event"] for line in lines if line["text"] == text]


@contextmanager
def serving(sdk: sdks.Sdk, binding: str, mode: Mode, folder: Path) -> Iterator[Peer]:
    """Runs the agent. A `polled` one says on its card that it cannot stream."""
    (folder / "ledger.jsonl").touch()
    with sdks.running(sdk, "server", folder, binding, mode) as url:
        yield Peer(sdk, binding, folder, url)
