"""Serves an application on a free loopback port."""

import os
import socket
from collections.abc import Callable
from pathlib import Path

import uvicorn
from starlette.applications import Starlette


async def serve(application: Callable[[str], Starlette]) -> None:
    """Gives `application` its URL, and writes that to ADDRESS_FILE."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        config = uvicorn.Config(application(url), log_level="warning", timeout_graceful_shutdown=1)
        _announce(url)
        await uvicorn.Server(config).serve([listener])


def _announce(url: str) -> None:
    Path(os.environ["ADDRESS_FILE"]).write_text(url)
