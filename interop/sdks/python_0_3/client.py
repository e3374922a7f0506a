"""The client of a2a-sdk 0.3. It takes and gives the JSON of 0.3."""

from collections.abc import AsyncIterator

import httpx
from a2a import types
from a2a.client import BaseClient, ClientConfig, ClientEvent, ClientFactory
from a2a.client.errors import A2AClientJSONRPCError
from pydantic import BaseModel

from sdks import relay
from sdks.relay import Json

ERRORS = {
    error.model_fields["code"].default: error.__name__
    for error in (
        types.TaskNotFoundError,
        types.TaskNotCancelableError,
        types.UnsupportedOperationError,
    )
}


async def perform(operation: str, url: str, binding: str, params: Json) -> AsyncIterator[Json]:
    if operation == "parse_notification":
        yield dump(types.Task.model_validate(params))
        return
    async with httpx.AsyncClient(timeout=None) as http:
        config = ClientConfig(
            streaming=operation != "send", httpx_client=http, supported_transports=[binding]
        )
        client = await ClientFactory.connect(url, config)
        assert isinstance(client, BaseClient)
        async for result in results(client, operation, params):
            yield dump(result)


async def results(client: BaseClient, operation: str, params: Json) -> AsyncIterator[BaseModel]:
    match operation:
        case "send" | "stream":
            sent = types.MessageSendParams.model_validate(params)
            async for event in client.send_message(sent.message, configuration=sent.configuration):
                yield news(event)
        case "subscribe":
            async for event in client.resubscribe(types.TaskIdParams.model_validate(params)):
                yield news(event)
        case "get":
            yield await client.get_task(types.TaskQueryParams.model_validate(params))
        case "cancel":
            yield await client.cancel_task(types.TaskIdParams.model_validate(params))
        case "set_webhook":
            webhook = types.TaskPushNotificationConfig.model_validate(params)
            yield await client.set_task_callback(webhook)
        case "get_webhook":
            request = types.GetTaskPushNotificationConfigParams(
                id=params["taskId"], push_notification_config_id=params["id"]
            )
            yield await client.get_task_callback(request)
        case _:
            raise NotImplementedError(operation)


def news(event: ClientEvent | types.Message) -> BaseModel:
    if isinstance(event, types.Message):
        return event
    task, update = event
    return update or task


def dump(model: BaseModel) -> Json:
    return model.model_dump(mode="json", exclude_none=True)


def name(error: Exception) -> str:
    """This client raises one exception for every refusal, with the code inside."""
    code = error.error.code if isinstance(error, A2AClientJSONRPCError) else None
    return ERRORS.get(code, type(error).__name__)


if __name__ == "__main__":
    relay.run(perform, name)
