"""The files through which a test watches and steers an agent. See `harness/peers.py`."""

import asyncio
import json
import os


def record(event: str, text: str) -> None:
    """Notes that the task which began with `text` has `started`, been `answered` or `canceled`."""
    with open("ledger.jsonl", "a") as ledger:
        print(json.dumps({"event": event, "text": text}), file=ledger)


async def released(name: str) -> None:
    """Waits until the test makes the file `name`."""
    while not await asyncio.to_thread(os.path.exists, name):  # noqa: ASYNC110
        await asyncio.sleep(0.02)
