"""Times the console's pages in Chromium, with a million stored tasks and two large ones."""

import sqlite3
import statistics
import tempfile
from contextlib import closing
from pathlib import Path

from playwright.sync_api import Page

from harness import mcp_servers, wire
from harness.browser import chromium, sign_in, visiting
from harness.crosstie import serving

TASKS = 1_000_000
CALLERS = 1_000
EVENTS = 5_000
LOADS = 7


def for_each(step: wire.Json) -> wire.Json:
    each = {"each": "${{ input.data }}", "concurrency": 8, "steps": [step]}
    return {"steps": [each], "output": "Done"}


AGENTS = {
    "echo": {"output": "${{ input }}"},
    "refuser": {"steps": [{"fail": "No stock"}]},
    "caller": for_each({"tool": "t.echo", "with": {"message": "a"}, "status": "At ${{ item }}"}),
    "delegator": for_each({"agent": "echo", "with": "Item ${{ item }}"}),
}


def multiply(database: Path) -> None:
    """Copies the stored tasks, each copy a second older, until there are `TASKS`."""
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.create_function("id_of", 1, lambda number: number.to_bytes(8) + bytes(8))
        connection.executescript(f"""
            CREATE TEMP TABLE originals AS SELECT row_number() OVER () - 1 AS place, * FROM tasks;
            CREATE TEMP TABLE copies AS
                WITH RECURSIVE counter(n) AS
                    (SELECT 1 UNION ALL SELECT n + 1 FROM counter WHERE n < {TASKS})
                SELECT n, originals.*, (SELECT max(id) FROM segments) + n AS segment,
                    (SELECT min(number) FROM tasks) - (n * 1000 << 16) AS new_number
                FROM counter JOIN originals ON place = n % (SELECT count(*) FROM originals);
            INSERT INTO segments (id, previous, last_seq, conversation, artifacts, journal)
                SELECT segment, previous, last_seq, conversation, artifacts, journal
                FROM copies JOIN segments ON segments.id = last_segment;
            INSERT INTO tasks (number, id, owner, agent, context_id, opens_context, state,
                    updated_at, version, last_segment)
                SELECT new_number, id_of(new_number), 'key:' || (n / 10 % {CALLERS}), agent,
                    'context-' || n, 0, state, updated_at - n * 1000000, version, segment
                FROM copies ORDER BY new_number;
            DELETE FROM task_counts;
            INSERT INTO task_counts
                SELECT owner, agent, state, count(*) FROM tasks GROUP BY 1, 2, 3;
        """)


def load(page: Page, url: str, sign: str) -> float:
    """Milliseconds from asking for a page until `sign` is in it."""
    page.goto("about:blank")
    page.goto(url, wait_until="commit")
    seen = page.wait_for_function("it => document.querySelector(it) && performance.now()", arg=sign)
    return float(seen.json_value())


def main(folder: Path) -> None:
    with serving(
        folder, {"agents": {name: AGENTS[name] for name in ("echo", "refuser")}}
    ) as server:
        for number in range(10):
            wire.say(server.agent_url("echo" if number else "refuser"), f"Order {number}, please")
    multiply(folder / ".crosstie/crosstie.db")

    with (
        mcp_servers.everything("stdio", folder) as tools,
        serving(folder, {"mcp": {"t": tools}, "agents": AGENTS}) as server,
        chromium() as browser,
        visiting(browser) as page,
    ):
        large = {}
        for name in ("caller", "delegator"):
            url = server.agent_url(name)
            events = list(wire.stream(url, list(range(EVENTS))))
            assert wire.state(events[-1]["statusUpdate"]) == "COMPLETED"
            assert name != "caller" or len(wire.progress(events)) >= EVENTS
            large[name] = events[0]["task"]["id"]
        sign_in(page, server)
        for title, path, sign in [
            ("The empty inbox, for comparison", "inbox", ".empty h2"),
            ("The list", "tasks", "tbody tr"),
            ("Only failed tasks", "tasks?state=failed", "tbody tr"),
            ("One caller's tasks", "tasks?caller=key:7", "tbody tr"),
            ("A search that finds nothing", "tasks?q=zebra", ".card-foot"),
            (f"A task of {EVENTS} events and calls", f"tasks/{large['caller']}", ".fall-row"),
            (f"A task of {EVENTS} children", f"tasks/{large['delegator']}", ".fall-row"),
        ]:
            times = [load(page, f"{server.url}/console/{path}", sign) for _ in range(LOADS)]
            print(f"| {title} | {statistics.median(times):.0f} ms |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
