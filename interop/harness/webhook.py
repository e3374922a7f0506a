"""A receiver of push notifications, on loopback."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

from harness.wire import Json


@dataclass(frozen=True)
class Notification:
    headers: Message
    body: Json


@dataclass(frozen=True)
class Webhook:
    url: str
    received: list[Notification]


@contextmanager
def receiving() -> Iterator[Webhook]:
    """Accepts every POST, and keeps them in order."""
    received: list[Notification] = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            received.append(Notification(self.headers, body))
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield Webhook(f"http://127.0.0.1:{server.server_port}/hook", received)
        finally:
            server.shutdown()
