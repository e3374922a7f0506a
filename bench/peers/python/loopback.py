"""Serves an application on a free loopback port, as fast as uvicorn can."""

import socket
from collections.abc import Coroutine
from pathlib import Path

import uvicorn
import uvloop
from starlette.applications import Starlette


def run(main: Coroutine[None, None, None]) -> None:
    uvloop.run(main)


async def serve(application: Starlette) -> None:
    """Writes the address to the file `address`."""
    # Without the protocol's number, the event loop would leave TCP_NODELAY off.
    with socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP) as listener:
        listener.bind(("127.0.0.1", 0))
        listener.listen(1024)
        config = uvicorn.Config(
            application,
            http="httptools",
            log_level="warning",
            access_log=False,
            timeout_keep_alive=600,
        )
        _announce(listener.getsockname()[1])
        await uvicorn.Server(config).serve([listener])


def _announce(port: int) -> None:
    Path("address").write_text(f"127.0.0.1:{port}")
