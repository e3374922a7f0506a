// The official TypeScript MCP client, in either major version. `harness/mcp_clients.py` says how
// it is driven.

import { once } from "node:events";
import { argv, stdin, stdout } from "node:process";
import { createInterface } from "node:readline";
import { URL } from "node:url";

import * as current from "@modelcontextprotocol/client";
import * as currentStdio from "@modelcontextprotocol/client/stdio";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const job = JSON.parse(argv[2]);
const info = { name: "interop", version: "1" };
const capabilities = { elicitation: { form: {}, url: {} } };
const call = { name: job.tool, arguments: job.arguments };
const command = { command: job.command, args: job.args };

// Its two tries to resume a stream are enough for a restart, but not on a machine under load.
const reconnectionOptions = {
  maxRetries: 20,
  initialReconnectionDelay: 1000,
  maxReconnectionDelay: 30_000,
  reconnectionDelayGrowFactor: 1.5,
};

const options = {
  timeout: 180_000,
  /** @param {{message?: string}} progress */
  onprogress: ({ message }) => tell({ progress: message }),
};

/** @param {object} event */
function tell(event) {
  stdout.write(`${JSON.stringify(event)}\n`);
}

/**
 * @param {{params: {message: string, url?: string}}} request
 * @returns {Promise<{action: "accept", content?: Record<string, string>}>}
 */
async function elicit({ params }) {
  if (params.url) {
    tell({ link: params.url });
    return { action: "accept" };
  }
  const lines = createInterface({ input: stdin });
  tell({ form: params.message });
  const [line] = await once(lines, "line");
  lines.close();
  return { action: "accept", content: JSON.parse(line) };
}

async function withVersion2() {
  const mode = job.legacy ? "legacy" : "auto";
  const client = new current.Client(info, { capabilities, versionNegotiation: { mode } });
  client.setRequestHandler("elicitation/create", elicit);
  await client.connect(
    job.url
      ? new current.StreamableHTTPClientTransport(new URL(job.url), { reconnectionOptions })
      : new currentStdio.StdioClientTransport(command),
  );
  tell({ version: client.getNegotiatedProtocolVersion() });
  tell({ tools: (await client.listTools()).tools.map((tool) => tool.name) });
  tell({ result: await client.callTool(call, options) });
  await client.close();
}

async function withVersion1() {
  const client = new Client(info, { capabilities });
  client.setRequestHandler(ElicitRequestSchema, elicit);
  await client.connect(
    job.url
      ? new StreamableHTTPClientTransport(new URL(job.url), { reconnectionOptions })
      : new StdioClientTransport(command),
  );
  tell({ tools: (await client.listTools()).tools.map((tool) => tool.name) });
  tell({ result: await client.callTool(call, undefined, options) });
  await client.close();
}

await (job.sdk === "typescript_1" ? withVersion1() : withVersion2());
