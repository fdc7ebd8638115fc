// Runs first in each Node.js process of a start script that the supervisor runs. It moves
// the first HTTP server to loopback and $PORT, where the supervisor looks.
"use strict";

const http = require("node:http");
const { isMainThread } = require("node:worker_threads");
const { parseListen } = require("./port.cjs");

const OPTION = `--require ${JSON.stringify(__filename)}`;
// The script's own shell may have changed PORT.
const wanted = Number(process.env.SIMMER_PORT ?? process.env.PORT);

/** @type {(this: http.Server, ...args: any[]) => http.Server} */
function listen(...args) {
  const { port, host, callback } = parseListen(args);
  const inherited = Object.getPrototypeOf(http.Server.prototype).listen;
  // Any free port of one address is what a tool takes for its own use.
  if (port === undefined || (port === 0 && host)) return inherited.apply(this, args);
  withdraw();
  if (port !== wanted) process.stderr.write(`simmer: moving the server from port ${port} to $PORT, which is ${wanted}\n`);
  return inherited.call(this, { host: "127.0.0.1", port: wanted }, callback);
}

/** Later servers and child processes are the app's own. */
function withdraw() {
  Reflect.deleteProperty(http.Server.prototype, "listen");
  process.env.NODE_OPTIONS = process.env.NODE_OPTIONS?.replace(OPTION, "").trim() ?? "";
  if (!process.env.NODE_OPTIONS) delete process.env.NODE_OPTIONS;
  delete process.env.SIMMER_PORT;
}

if (wanted && isMainThread) http.Server.prototype.listen = listen;
