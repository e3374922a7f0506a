"""The agent that `harness/peers.py` describes, on a2a-sdk 0.3."""

import asyncio
import sys

from a2a import types
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.apps import A2AStarletteApplication
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.utils import get_message_text, new_agent_text_message, new_task
from starlette.applications import Starlette

from sdks import ledger, loopback


def parts(text: str) -> list[types.Part]:
    return [types.Part(types.TextPart(text=text))]


def first_text(task: types.Task) -> str:
    assert task.history
    return get_message_text(task.history[0])


class Agent(AgentExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.message
        text = context.get_user_input()
        if task := context.current_task:
            ledger.record("answered", first_text(task))
            updater = TaskUpdater(event_queue, task.id, task.context_id)
            await updater.add_artifact(parts(f"Grüß dich, {text}"))
            await updater.complete()
            return

        ledger.record("started", text)
        word, _, rest = text.partition(" ")
        if word == "reply":
            await event_queue.enqueue_event(new_agent_text_message(rest))
            return
        task = new_task(context.message)
        await event_queue.enqueue_event(task)
        updater = TaskUpdater(event_queue, task.id, task.context_id)
        said = updater.new_agent_message(parts(rest))
        match word:
            case "ask":
                await updater.requires_input(said, final=True)
            case "fail":
                await updater.failed(said)
            case "hold":
                await updater.add_artifact(parts("Eins, "), "count")
                await updater.start_work(said)
                await ledger.released(rest)
                await updater.add_artifact(parts("zwölf, "), "count", append=True)
                await updater.add_artifact(parts("三"), "count", append=True, last_chunk=True)
                await updater.complete()
            case _:
                await updater.add_artifact(context.message.parts)
                await updater.complete()

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        task = context.current_task
        assert task
        ledger.record("canceled", first_text(task))
        await TaskUpdater(event_queue, task.id, task.context_id).cancel()


async def main(binding: str, mode: str) -> None:
    def application(url: str) -> Starlette:
        card = types.AgentCard(
            name="Puppet",
            description="Does what the first word says",
            version="1.0.0",
            url=url,
            preferred_transport=binding,
            capabilities=types.AgentCapabilities(streaming=mode == "streaming"),
            default_input_modes=["*/*"],
            default_output_modes=["*/*"],
            skills=[types.AgentSkill(id="obey", name="Obey", description="Obeys", tags=["test"])],
        )
        handler = DefaultRequestHandler(Agent(), InMemoryTaskStore())
        return A2AStarletteApplication(card, handler).build()

    await loopback.serve(application)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
