"""The official Python client, a2a-sdk 1.x, drives the onboarding example."""

import asyncio
import json
from contextlib import asynccontextmanager

import grpc
import httpx
import pytest
from a2a.client import ClientConfig, create_client
from a2a.helpers import get_data_parts, get_message_text, new_text_message
from a2a.types import (
    CancelTaskRequest,
    GetTaskRequest,
    ListTasksRequest,
    Role,
    SendMessageRequest,
    SubscribeToTaskRequest,
    TaskState,
)
from a2a.utils.errors import TaskNotCancelableError, TaskNotFoundError, UnsupportedOperationError

from harness.crosstie import serving_starter
from harness.process import PATIENCE, until
from harness.sdks import BINDINGS

NO_PROXY = [("grpc.enable_http_proxy", 0)]

WORKING = TaskState.TASK_STATE_WORKING
INPUT_REQUIRED = TaskState.TASK_STATE_INPUT_REQUIRED
AUTH_REQUIRED = TaskState.TASK_STATE_AUTH_REQUIRED
COMPLETED = TaskState.TASK_STATE_COMPLETED
CANCELED = TaskState.TASK_STATE_CANCELED


@pytest.fixture
def server(tmp_path):
    with serving_starter(tmp_path) as server:
        yield server


@pytest.fixture(params=BINDINGS)
def connect(request, server):
    """Makes clients that find the agent by its card, and use one binding."""

    @asynccontextmanager
    async def connect(patience=PATIENCE, **options):
        async with httpx.AsyncClient(timeout=patience, trust_env=False) as http:
            config = ClientConfig(
                httpx_client=http,
                grpc_channel_factory=lambda url: grpc.aio.insecure_channel(url, NO_PROXY),
                supported_protocol_bindings=[request.param],
                **options,
            )
            async with await create_client(server.agent_url("onboarding"), config) as client:
                yield client

    return connect


@pytest.fixture
async def blocking(connect):
    async with connect(streaming=False) as client:
        yield client


@pytest.fixture
async def streaming(connect):
    async with connect(streaming=True) as client:
        yield client


def saying(text, task=None):
    message = new_text_message(text, role=Role.ROLE_USER, task_id=task and task.id)
    return SendMessageRequest(message=message)


async def read_all(stream):
    return [event async for event in stream]


async def send(client, text, task=None):
    [reply] = await read_all(client.send_message(saying(text, task)))
    return reply.task


async def reaches(client, task, state):
    async with asyncio.timeout(PATIENCE):
        while (await client.get_task(GetTaskRequest(id=task.id))).status.state != state:
            pass


async def asked(client, name="Ada Lovelace"):
    """A new task that waits for its floor."""
    task = await send(client, name)
    await reaches(client, task, INPUT_REQUIRED)
    return task


def statuses(events):
    return [event.status_update.status for event in events if event.HasField("status_update")]


def streamed_artifacts(events):
    return [event.artifact_update.artifact for event in events if event.HasField("artifact_update")]


def laptops(server):
    ledger = server.folder / "records/laptops.jsonl"
    lines = ledger.read_text().splitlines() if ledger.exists() else []
    return [json.loads(line)["name"] for line in lines]


def approve_laptop(server):
    item = server.waiting_item()
    assert item["kind"] == "approval"
    assert laptops(server) == []
    server.rule("approve", item)


async def follow_and_approve(server, stream):
    """Reads a stream to its end, and approves the order when the stream asks for it."""
    events, approved = [], False
    async for event in stream:
        events.append(event)
        status = event.task.status if event.HasField("task") else event.status_update.status
        if status.state == AUTH_REQUIRED and not approved:
            approve_laptop(server)
            approved = True
    return events


def assert_onboarded(server, artifacts):
    assert sorted(artifact.name for artifact in artifacts) == ["badge", "summary"]
    parts = {artifact.name: artifact.parts for artifact in artifacts}
    [summary] = get_data_parts(parts["summary"])
    assert (summary["name"], summary["desk"]) == ("Ada Lovelace", "3-01")
    [badge] = [part for part in parts["badge"] if part.HasField("raw")]
    assert badge.media_type == "application/pdf"
    assert badge.raw.startswith(b"%PDF-")
    assert laptops(server) == ["Ada Lovelace"]


async def test_streaming_from_the_question_through_the_approval(server, streaming):
    first = await read_all(streaming.send_message(saying("Ada Lovelace")))
    assert first[0].HasField("task")
    *progress, question = statuses(first)
    assert "Handing over to HR" in [get_message_text(status.message) for status in progress]
    assert question.state == INPUT_REQUIRED
    assert "Which floor should Ada Lovelace sit on?" in get_message_text(question.message)

    task = first[0].task
    second = await follow_and_approve(server, streaming.send_message(saying("3", task)))
    assert (second[0].task.id, second[0].task.context_id) == (task.id, task.context_id)
    assert second[-1].status_update.status.state == COMPLETED
    assert_onboarded(server, streamed_artifacts(second))


async def test_blocking_with_the_approval_first(server, blocking):
    task = await send(blocking, "Ada Lovelace")
    # The two departments run side by side, so either may be the first to wait.
    assert task.status.state in (INPUT_REQUIRED, AUTH_REQUIRED)
    approve_laptop(server)
    await reaches(blocking, task, INPUT_REQUIRED)

    done = await send(blocking, "3", task)
    assert done.status.state == COMPLETED
    assert_onboarded(server, done.artifacts)
    assert await blocking.get_task(GetTaskRequest(id=task.id)) == done


async def test_blocking_with_the_answer_first_and_then_a_subscription(server, blocking, streaming):
    task = await asked(blocking)
    waiting = await send(blocking, "3", task)
    assert waiting.status.state == AUTH_REQUIRED
    assert "order_laptop" in get_message_text(waiting.status.message)

    subscription = streaming.subscribe(SubscribeToTaskRequest(id=task.id))
    events = await follow_and_approve(server, subscription)
    assert events[0].task.id == task.id
    assert events[-1].status_update.status.state == COMPLETED
    assert_onboarded(server, streamed_artifacts(events))


async def test_a_task_can_be_sent_without_waiting_and_polled(connect):
    async with connect(streaming=False, polling=True) as client:
        task = await send(client, "Ada Lovelace")
        assert task.status.state in (TaskState.TASK_STATE_SUBMITTED, WORKING)
        await reaches(client, task, INPUT_REQUIRED)


async def test_get_gives_as_much_history_as_is_asked_for(blocking):
    task = await asked(blocking)
    await send(blocking, "3", task)
    # Ended, its history cannot change between the calls.
    await blocking.cancel_task(CancelTaskRequest(id=task.id))

    async def history(**length):
        return list((await blocking.get_task(GetTaskRequest(id=task.id, **length))).history)

    whole = await history()
    ours = [get_message_text(message) for message in whole if message.role == Role.ROLE_USER]
    assert ours == ["Ada Lovelace", "3"]
    assert await history(history_length=1) == whole[-1:]
    assert await history(history_length=0) == []


async def test_list_pages_and_filters(blocking):
    tasks = [await asked(blocking, name) for name in ["Ada", "Grace", "Edsger"]]
    for task in tasks:
        await blocking.cancel_task(CancelTaskRequest(id=task.id))
    waiting = await asked(blocking, "Barbara")

    async def listed(**filters):
        page = await blocking.list_tasks(ListTasksRequest(**filters))
        return [task.id for task in page.tasks], page

    first, page = await listed(page_size=3)
    assert (len(first), page.total_size) == (3, 4)
    rest, page = await listed(page_size=3, page_token=page.next_page_token)
    assert page.next_page_token == ""
    assert first + rest == [task.id for task in reversed([*tasks, waiting])]
    assert (await listed(status=INPUT_REQUIRED))[0] == [waiting.id]
    assert (await listed(context_id=tasks[1].context_id))[0] == [tasks[1].id]


async def test_cancel_ends_the_subscription_and_withdraws_the_order(server, blocking, streaming):
    task = await asked(blocking)
    server.waiting_item()
    subscription = streaming.subscribe(SubscribeToTaskRequest(id=task.id))
    assert (await anext(subscription)).task.status.state == INPUT_REQUIRED

    canceled = await blocking.cancel_task(CancelTaskRequest(id=task.id))
    assert canceled.status.state == CANCELED
    assert statuses(await read_all(subscription))[-1].state == CANCELED
    until("the inbox to empty", lambda: server.inbox() == [])
    assert laptops(server) == []


async def test_a_quiet_subscription_outlasts_the_clients_default_timeout(connect, blocking):
    default_timeout = 5
    task = await asked(blocking)
    async with connect(patience=default_timeout) as client:
        subscription = client.subscribe(SubscribeToTaskRequest(id=task.id))
        reading = asyncio.create_task(read_all(subscription))
        await asyncio.wait([reading], timeout=default_timeout + 2)
        await blocking.cancel_task(CancelTaskRequest(id=task.id))
        assert statuses(await reading)[-1].state == CANCELED


async def test_refusals_arrive_as_the_sdks_own_errors(blocking, streaming):
    with pytest.raises(TaskNotFoundError):
        await blocking.get_task(GetTaskRequest(id="no-such-task"))

    task = await send(blocking, "")
    assert task.status.state == TaskState.TASK_STATE_REJECTED
    with pytest.raises(TaskNotCancelableError):
        await blocking.cancel_task(CancelTaskRequest(id=task.id))
    with pytest.raises(UnsupportedOperationError):
        await send(blocking, "3", task)
    with pytest.raises(UnsupportedOperationError):
        await anext(streaming.subscribe(SubscribeToTaskRequest(id=task.id)))
