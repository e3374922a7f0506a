"""The official clients behind one interface, which takes and gives the JSON of A2A 1.0.

Each client runs as a program, because they cannot share a process. A test POSTs it
`{operation, url, binding, params}`. It resolves the card at `url`, makes the call with the SDK's
own types, and answers in lines: `{result}` for each thing that came back, or `{error, message}`.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass

import httpx

from harness import old_json
from harness.process import PATIENCE
from harness.sdks import Sdk
from harness.wire import Json


class Refusal(Exception):
    """The SDK raised an error. The text starts with its name."""


@dataclass(frozen=True)
class Client:
    """One SDK's client on one binding."""

    sdk: Sdk
    binding: str
    relay: str

    def call(self, operation: str, url: str, /, **params: object) -> Json:
        """Makes a call that has one result."""
        [result] = self.events(operation, url, **params)
        return result

    def events(self, operation: str, url: str, /, **params: object) -> Iterator[Json]:
        """Makes a call, and yields its results as they come."""
        if self.sdk != "python_0_3":
            return self._relay(operation, url, params)
        results = self._relay(operation, url, old_json.request(operation, params))
        return (old_json.result(operation, result) for result in results)

    def parse_notification(self, body: Json) -> Json:
        """What the SDK's types make of a webhook's body, as a stream event."""
        [event] = self._relay("parse_notification", "", body)
        return old_json.event(event) if self.sdk == "python_0_3" else event

    def _relay(self, operation: str, url: str, params: Json) -> Iterator[Json]:
        call = {"operation": operation, "url": url, "binding": self.binding, "params": params}
        with httpx.stream(
            "POST", self.relay, json=call, timeout=PATIENCE, trust_env=False
        ) as reply:
            for line in map(json.loads, reply.raise_for_status().iter_lines()):
                if "error" in line:
                    raise Refusal(f"{line['error']}: {line['message']}")
                yield line["result"]
