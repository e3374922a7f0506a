"""The agent that `harness/peers.py` describes, on a2a-sdk 1.x."""

import asyncio
import sys

import grpc
from a2a import types
from a2a.helpers import get_message_text, new_task_from_user_message, new_text_message
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler, GrpcHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import Part, a2a_pb2_grpc
from starlette.applications import Starlette

from sdks import ledger, loopback


class Agent(AgentExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.message
        text = context.get_user_input()
        if task := context.current_task:
            ledger.record("answered", get_message_text(task.history[0]))
            updater = TaskUpdater(event_queue, task.id, task.context_id)
            await updater.add_artifact([Part(text=f"Grüß dich, {text}")])
            await updater.complete()
            return

        ledger.record("started", text)
        word, _, rest = text.partition(" ")
        if word == "reply":
            await event_queue.enqueue_event(new_text_message(rest))
            return
        task = new_task_from_user_message(context.message)
        await event_queue.enqueue_event(task)
        updater = TaskUpdater(event_queue, task.id, task.context_id)
        said = updater.new_agent_message([Part(text=rest)])
        match word:
            case "ask":
                await updater.requires_input(said)
            case "fail":
                await updater.failed(said)
            case "hold":
                await updater.add_artifact([Part(text="Eins, ")], "count")
                await updater.start_work(said)
                await ledger.released(rest)
                await updater.add_artifact([Part(text="zwölf, ")], "count", append=True)
                await updater.add_artifact([Part(text="三")], "count", append=True, last_chunk=True)
                await updater.complete()
            case _:
                await updater.add_artifact(list(context.message.parts))
                await updater.complete()

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        task = context.current_task
        assert task
        ledger.record("canceled", get_message_text(task.history[0]))
        await TaskUpdater(event_queue, task.id, task.context_id).cancel()


async def main(binding: str, mode: str) -> None:
    grpc_server = grpc.aio.server()
    grpc_url = f"127.0.0.1:{grpc_server.add_insecure_port('127.0.0.1:0')}"
    interface = types.AgentInterface(url=grpc_url, protocol_binding=binding, protocol_version="1.0")
    card = types.AgentCard(
        name="Puppet",
        description="Does what the first word says",
        version="1.0.0",
        supported_interfaces=[interface],
        capabilities=types.AgentCapabilities(streaming=mode == "streaming"),
        default_input_modes=["*/*"],
        default_output_modes=["*/*"],
        skills=[types.AgentSkill(id="obey", name="Obey", description="Obeys", tags=["test"])],
    )
    handler = DefaultRequestHandler(Agent(), InMemoryTaskStore(), card)
    a2a_pb2_grpc.add_A2AServiceServicer_to_server(GrpcHandler(handler), grpc_server)  # type: ignore[no-untyped-call]
    await grpc_server.start()

    def application(url: str) -> Starlette:
        urls = {"JSONRPC": url, "HTTP+JSON": f"{url}/rest", "GRPC": grpc_url}
        card.supported_interfaces[0].url = urls[binding]
        routes = [
            *create_agent_card_routes(card),
            *create_jsonrpc_routes(handler, "/"),
            *create_rest_routes(handler, path_prefix="/rest"),
        ]
        return Starlette(routes=routes)

    await loopback.serve(application)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
