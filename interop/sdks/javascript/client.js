// The client of @a2a-js/sdk. `harness/clients.py` describes how a test drives it.

import { json } from "node:stream/consumers";

import * as a2a from "@a2a-js/sdk";
import { ClientFactory, JsonRpcTransportFactory, RestTransportFactory } from "@a2a-js/sdk/client";
import { GrpcTransportFactory } from "@a2a-js/sdk/client/grpc";
import * as errors from "@a2a-js/sdk/errors";

import { serve } from "./loopback.js";

/** @typedef {{operation: string, url: string, binding: string, params: unknown}} Call */

const TRANSPORTS = [
  new JsonRpcTransportFactory(),
  new RestTransportFactory(),
  new GrpcTransportFactory(),
];
const ERRORS = /** @type {const} */ ([
  "TaskNotFoundError",
  "TaskNotCancelableError",
  "UnsupportedOperationError",
]);

/**
 * @param {Call} call
 * @returns {AsyncGenerator<unknown>}
 */
async function* perform({ operation, url, binding, params }) {
  if (operation === "parse_notification") {
    yield a2a.StreamResponse.toJSON(a2a.StreamResponse.fromJSON(params));
    return;
  }
  const transports = TRANSPORTS.filter((transport) => transport.protocolName === binding);
  // The SDK resolves the card's path as a relative URL, which drops a last segment without a slash.
  const client = await new ClientFactory({ transports }).createFromUrl(`${url}/`);
  switch (operation) {
    case "send": {
      const reply = await client.sendMessage(a2a.SendMessageRequest.fromJSON(params));
      yield "messageId" in reply
        ? { message: a2a.Message.toJSON(reply) }
        : { task: a2a.Task.toJSON(reply) };
      break;
    }
    case "stream":
      yield* events(client.sendMessageStream(a2a.SendMessageRequest.fromJSON(params)));
      break;
    case "subscribe":
      yield* events(client.resubscribeTask(a2a.SubscribeToTaskRequest.fromJSON(params)));
      break;
    case "get":
      yield a2a.Task.toJSON(await client.getTask(a2a.GetTaskRequest.fromJSON(params)));
      break;
    case "list": {
      const page = await client.listTasks(a2a.ListTasksRequest.fromJSON(params));
      yield a2a.ListTasksResponse.toJSON(page);
      break;
    }
    case "cancel":
      yield a2a.Task.toJSON(await client.cancelTask(a2a.CancelTaskRequest.fromJSON(params)));
      break;
    case "set_webhook": {
      const webhook = a2a.TaskPushNotificationConfig.fromJSON(params);
      const stored = await client.createTaskPushNotificationConfig(webhook);
      yield a2a.TaskPushNotificationConfig.toJSON(stored);
      break;
    }
    case "get_webhook": {
      const request = a2a.GetTaskPushNotificationConfigRequest.fromJSON(params);
      const stored = await client.getTaskPushNotificationConfig(request);
      yield a2a.TaskPushNotificationConfig.toJSON(stored);
      break;
    }
    default:
      throw new Error(`no operation ${operation}`);
  }
}

/**
 * @param {AsyncIterable<a2a.StreamResponse>} stream
 * @returns {AsyncGenerator<unknown>}
 */
async function* events(stream) {
  for await (const event of stream) {
    yield a2a.StreamResponse.toJSON(event);
  }
}

await serve(() => async (request, response) => {
  try {
    for await (const result of perform(/** @type {Call} */ (await json(request)))) {
      response.write(`${JSON.stringify({ result })}\n`);
    }
  } catch (thrown) {
    const error = ERRORS.find((name) => thrown instanceof errors[name]) ?? "Error";
    response.write(`${JSON.stringify({ error, message: String(thrown) })}\n`);
  }
  response.end();
});
