"""Headless Chromium, as a person at the console."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, ConsoleMessage, Page, expect, sync_playwright

from harness.crosstie import Crosstie, run
from harness.process import PATIENCE

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@contextmanager
def chromium() -> Iterator[Browser]:
    path = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    if not path:
        raise RuntimeError("install Chromium, or name it in CHROMIUM")
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE)


@contextmanager
def visiting(browser: Browser) -> Iterator[Page]:
    """A tab with a profile of its own. A script's error or a blocked load fails the test."""
    faults: list[str] = []

    def note(message: ConsoleMessage) -> None:
        if "Content Security Policy" in message.text or "Trusted" in message.text:
            faults.append(message.text)

    with browser.new_context(viewport={"width": 1280, "height": 900}, locale="en-US") as context:
        context.set_default_timeout(PATIENCE * 1000)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(f"{error}\n{error.stack}"))
        page.on("console", note)
        yield page
    if faults:
        raise AssertionError("\n".join(faults))


def sign_in(page: Page, server: Crosstie) -> str:
    """Signs in as the operator, and gives the link that did it."""
    link = run(server.folder, "console").stdout.strip()
    page.goto(link)
    expect(page.get_by_role("heading", name="Tasks", exact=True)).to_be_visible()
    return link
