"""Between the JSON of A2A 1.0 and 0.3, by the translation in the official 1.x SDK."""

from a2a import types
from a2a.compat.v0_3 import conversions
from a2a.compat.v0_3 import types as old
from google.protobuf.json_format import MessageToDict, ParseDict
from pydantic import BaseModel

from harness.wire import Json


def request(operation: str, params: Json) -> Json:
    """The parameters of an operation, in 0.3."""
    translated: BaseModel
    match operation:
        case "send" | "stream":
            sent = ParseDict(params, types.SendMessageRequest())
            translated = conversions.to_compat_send_message_request(sent, 1).params
        case "set_webhook":
            webhook = ParseDict(params, types.TaskPushNotificationConfig())
            translated = conversions.to_compat_task_push_notification_config(webhook)
        case _:
            return params
    return translated.model_dump(mode="json", exclude_none=True)


def result(operation: str, value: Json) -> Json:
    """A result of an operation, in 1.0."""
    match operation:
        case "get" | "cancel":
            return MessageToDict(conversions.to_core_task(old.Task.model_validate(value)))
        case "set_webhook" | "get_webhook":
            webhook = old.TaskPushNotificationConfig.model_validate(value)
            return MessageToDict(conversions.to_core_task_push_notification_config(webhook))
        case _:
            return event(value)


def event(value: Json) -> Json:
    """A task, a message or an update, as a stream event of 1.0."""
    response = old.SendStreamingMessageSuccessResponse.model_validate({"result": value})
    return MessageToDict(conversions.to_core_stream_response(response))
