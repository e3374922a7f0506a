"""An echo agent on a2a-sdk, with its tasks in a database.

Usage: `a2a_sdk.py [POSTGRES_URL]`. Without the URL it uses SQLite, in the current folder.
"""

import sqlite3
import sys

from a2a import types
from a2a.helpers import new_task_from_user_message
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_jsonrpc_routes
from a2a.server.tasks import DatabaseTaskStore
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine
from starlette.applications import Starlette

import loopback


class Echo(AgentExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        """Emits the finished task as one event, which costs the SDK the fewest saves."""
        if context.message is None:
            raise ValueError("the request has no message")
        task = new_task_from_user_message(context.message)
        task.status.state = types.TaskState.TASK_STATE_COMPLETED
        task.artifacts.add(artifact_id="result", parts=[types.Part(text=context.get_user_input())])
        await event_queue.enqueue_event(task)

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        raise NotImplementedError("an echo ends at once")


def open_database(url: str | None) -> AsyncEngine:
    if url:
        url = url.replace("postgres://", "postgresql+asyncpg://")
        return create_async_engine(url, pool_size=16, max_overflow=0)
    # As Crosstie's: a write-ahead log, with SQLite's default of an fsync for each commit.
    sqlite3.connect("tasks.db").execute("PRAGMA journal_mode = WAL").connection.close()
    # One connection, since more would only sleep on the database's lock.
    return create_async_engine("sqlite+aiosqlite:///tasks.db", pool_size=1, max_overflow=0)


async def main(url: str | None = None) -> None:
    store = DatabaseTaskStore(open_database(url))
    await store.initialize()
    handler = DefaultRequestHandler(Echo(), store, types.AgentCard(name="echo"))
    await loopback.serve(Starlette(routes=create_jsonrpc_routes(handler, "/")))


if __name__ == "__main__":
    loopback.run(main(*sys.argv[1:]))
