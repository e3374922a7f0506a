// For `node --import`: server-everything listens on every interface, and has no setting for it.
// This binds it to a free loopback port instead, and writes the address to ADDRESS_FILE.

import { writeFileSync } from "node:fs";
import { Server } from "node:http";
import { env } from "node:process";

const listen = Server.prototype.listen;

Server.prototype.listen = function () {
  return listen.call(this, 0, "127.0.0.1", () => {
    const { address, port } = this.address();
    writeFileSync(env.ADDRESS_FILE, `${address}:${port}\n`);
  });
};
