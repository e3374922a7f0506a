"""The client of a2a-sdk 1.x."""

from collections.abc import AsyncIterator

import grpc
import httpx
from a2a import types
from a2a.client import Client, ClientConfig, create_client
from google.protobuf.json_format import MessageToDict, ParseDict
from google.protobuf.message import Message

from sdks import relay
from sdks.relay import Json


async def perform(operation: str, url: str, binding: str, params: Json) -> AsyncIterator[Json]:
    if operation == "parse_notification":
        yield MessageToDict(ParseDict(params, types.StreamResponse()))
        return
    async with httpx.AsyncClient(timeout=None) as http:
        config = ClientConfig(
            streaming=operation != "send",
            httpx_client=http,
            grpc_channel_factory=grpc.aio.insecure_channel,
            supported_protocol_bindings=[binding],
        )
        async with await create_client(url, config) as client:
            async for result in results(client, operation, params):
                yield MessageToDict(result)


async def results(client: Client, operation: str, params: Json) -> AsyncIterator[Message]:
    match operation:
        case "send" | "stream":
            async for event in client.send_message(ParseDict(params, types.SendMessageRequest())):
                yield event
        case "subscribe":
            async for event in client.subscribe(ParseDict(params, types.SubscribeToTaskRequest())):
                yield event
        case "get":
            yield await client.get_task(ParseDict(params, types.GetTaskRequest()))
        case "list":
            yield await client.list_tasks(ParseDict(params, types.ListTasksRequest()))
        case "cancel":
            yield await client.cancel_task(ParseDict(params, types.CancelTaskRequest()))
        case "set_webhook":
            webhook = ParseDict(params, types.TaskPushNotificationConfig())
            yield await client.create_task_push_notification_config(webhook)
        case "get_webhook":
            request = ParseDict(params, types.GetTaskPushNotificationConfigRequest())
            yield await client.get_task_push_notification_config(request)
        case _:
            raise NotImplementedError(operation)


if __name__ == "__main__":
    relay.run(perform, lambda error: type(error).__name__)
