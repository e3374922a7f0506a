// A Restate service whose handler returns its text from one durable step.
// It listens on a free loopback port, and writes the address to the file `address`.

import { writeFileSync } from "node:fs";
import { createServer } from "node:http2";

import { createEndpointHandler, service } from "@restatedev/restate-sdk";

const bench = service({
  name: "bench",
  handlers: {
    /**
     * @param {import("@restatedev/restate-sdk").Context} context
     * @param {string} text
     */
    echo: async (context, text) => await context.run("echo", () => text),
  },
});

const server = createServer(createEndpointHandler({ services: [bench] }));
server.listen(0, "127.0.0.1", () => {
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  writeFileSync("address", `127.0.0.1:${port}`);
});
