// Signs or verifies a card with the official SDK: `node signatures.js sign|verify`, JSON in and out.
import process from "node:process";
import { json } from "node:stream/consumers";

import { AgentCard, generateAgentCardSignature, verifyAgentCardSignature } from "@a2a-js/sdk";

const { card, key } = await json(process.stdin);
if (process.argv[2] === "sign") {
  const sign = generateAgentCardSignature(key, { alg: "ES256", kid: key.kid, typ: "JOSE" });
  process.stdout.write(JSON.stringify(AgentCard.toJSON(await sign(AgentCard.fromJSON(card)))));
} else {
  await verifyAgentCardSignature(async () => key)(card);
}
