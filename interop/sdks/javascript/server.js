// The agent that `harness/peers.py` describes, on @a2a-js/sdk.

import { randomUUID } from "node:crypto";
import { appendFileSync, existsSync } from "node:fs";
import { argv } from "node:process";
import { setTimeout } from "node:timers/promises";
import { promisify } from "node:util";

import * as a2a from "@a2a-js/sdk";
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { agentCardHandler, jsonRpcHandler, restHandler } from "@a2a-js/sdk/server/express";
import { A2AService, grpcService, UserBuilder } from "@a2a-js/sdk/server/grpc";
import { Server, ServerCredentials } from "@grpc/grpc-js";
import express from "express";

import { serve } from "./loopback.js";

/** @typedef {import("@a2a-js/sdk/server").ExecutionEventBus} Bus */

/** One task, and the events that it publishes. */
class Job {
  /**
   * @param {string} taskId
   * @param {string} contextId
   * @param {string} text The text that the task began with.
   */
  constructor(taskId, contextId, text) {
    this.ids = { taskId, contextId };
    this.text = text;
    this.isCanceled = false;
  }

  /** @param {"started" | "answered" | "canceled"} event */
  record(event) {
    appendFileSync("ledger.jsonl", `${JSON.stringify({ event, text: this.text })}\n`);
  }

  /**
   * @param {string} state
   * @param {string} [text]
   */
  status(state, text) {
    const message = text && agentMessage(text);
    const status = { state: `TASK_STATE_${state}`, message, timestamp: new Date().toISOString() };
    return AgentEvent.statusUpdate(a2a.TaskStatusUpdateEvent.fromJSON({ ...this.ids, status }));
  }

  /**
   * @param {unknown[]} parts
   * @param {{append?: boolean, lastChunk?: boolean}} [chunk]
   */
  artifact(parts, chunk) {
    const update = { ...this.ids, artifact: { artifactId: "result", parts }, ...chunk };
    return AgentEvent.artifactUpdate(a2a.TaskArtifactUpdateEvent.fromJSON(update));
  }
}

/** @param {string} text */
function agentMessage(text) {
  return { messageId: randomUUID(), role: "ROLE_AGENT", parts: [{ text }] };
}

/** @type {Map<string, Job>} */
const jobs = new Map();

/**
 * @param {import("@a2a-js/sdk/server").RequestContext} request
 * @param {Bus} bus
 */
async function execute({ taskId, contextId, task, userMessage }, bus) {
  const texts = userMessage.parts.flatMap(({ content }) =>
    content?.$case === "text" ? [content.value] : [],
  );
  const text = texts.join("\n");
  const job = jobs.get(taskId) ?? new Job(taskId, contextId, text);
  jobs.set(taskId, job);
  if (task) {
    job.record("answered");
    bus.publish(AgentEvent.task(task));
    bus.publish(job.artifact([{ text: `Grüß dich, ${text}` }]));
    bus.publish(job.status("COMPLETED"));
    return;
  }

  job.record("started");
  const [word] = text.split(" ");
  const rest = text.slice(word.length + 1);
  if (word === "reply") {
    bus.publish(AgentEvent.message(a2a.Message.fromJSON(agentMessage(rest))));
    return;
  }
  const submitted = { id: taskId, contextId, status: { state: "TASK_STATE_SUBMITTED" } };
  bus.publish(AgentEvent.task({ ...a2a.Task.fromJSON(submitted), history: [userMessage] }));
  switch (word) {
    case "ask":
      bus.publish(job.status("INPUT_REQUIRED", rest));
      break;
    case "fail":
      bus.publish(job.status("FAILED", rest));
      break;
    case "hold":
      bus.publish(job.artifact([{ text: "Eins, " }]));
      bus.publish(job.status("WORKING", rest));
      while (!existsSync(rest)) {
        await setTimeout(20);
        if (job.isCanceled) return;
      }
      bus.publish(job.artifact([{ text: "zwölf, " }], { append: true }));
      bus.publish(job.artifact([{ text: "三" }], { append: true, lastChunk: true }));
      bus.publish(job.status("COMPLETED"));
      break;
    default:
      bus.publish(job.artifact(userMessage.parts.map(a2a.Part.toJSON)));
      bus.publish(job.status("COMPLETED"));
  }
}

/**
 * @param {string} taskId
 * @param {Bus} bus
 */
async function cancelTask(taskId, bus) {
  const job = /** @type {Job} */ (jobs.get(taskId));
  job.isCanceled = true;
  job.record("canceled");
  bus.publish(job.status("CANCELED"));
}

const [binding, mode] = argv.slice(2);
const grpc = new Server();
const bind = promisify(grpc.bindAsync.bind(grpc));
const grpcPort = await bind("127.0.0.1:0", ServerCredentials.createInsecure());

await serve((url) => {
  /** @type {Record<string, string>} */
  const urls = { JSONRPC: `${url}/rpc`, "HTTP+JSON": `${url}/rest`, GRPC: `127.0.0.1:${grpcPort}` };
  const card = a2a.AgentCard.fromJSON({
    name: "Puppet",
    description: "Does what the first word says",
    version: "1.0.0",
    supportedInterfaces: [{ url: urls[binding], protocolBinding: binding, protocolVersion: "1.0" }],
    capabilities: { streaming: mode === "streaming" },
    defaultInputModes: ["*/*"],
    defaultOutputModes: ["*/*"],
    skills: [{ id: "obey", name: "Obey", description: "Obeys", tags: ["test"] }],
  });
  const agent = { execute, cancelTask };
  const requestHandler = new DefaultRequestHandler(card, new InMemoryTaskStore(), agent);
  const options = { requestHandler, userBuilder: UserBuilder.noAuthentication };
  grpc.addService(A2AService, grpcService(options));
  return express()
    .use(`/${a2a.AGENT_CARD_PATH}`, agentCardHandler({ agentCardProvider: requestHandler }))
    .use("/rpc", jsonRpcHandler(options))
    .use("/rest", restHandler(options));
});
