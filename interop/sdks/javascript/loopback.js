// Serves an application on a free loopback port.

import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { env } from "node:process";

/**
 * Gives `application` its URL, and writes that to ADDRESS_FILE.
 * @param {(url: string) => import("node:http").RequestListener} application
 */
export async function serve(application) {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { address, port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  const url = `http://${address}:${port}`;
  server.on("request", application(url));
  writeFileSync(String(env.ADDRESS_FILE), url);
}
