// For `node --import`: the conformance suite listens on every interface, and has no setting for it.

import dns from "node:dns";
import { Server } from "node:net";

const LOOPBACK = "127.0.0.1";
const listen = Server.prototype.listen;

Server.prototype.listen = function (port, ...rest) {
  // With a host, Node binds only after a lookup, and the suite reads the port at once.
  const lookup = dns.lookup;
  dns.lookup = (_host, options, done) => {
    done(null, ...(options.all ? [[{ address: LOOPBACK, family: 4 }]] : [LOOPBACK, 4]));
  };
  try {
    return listen.call(this, port, LOOPBACK, ...rest.filter((it) => typeof it === "function"));
  } finally {
    dns.lookup = lookup;
  }
};
