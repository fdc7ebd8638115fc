// Runs the code of a load and a first call before there is a caller waiting for it.
// V8 compiles each function on its first use, and Node loads much of itself as late.
"use strict";

const { once } = require("node:events");
const fs = require("node:fs");
const net = require("node:net");
const path = require("node:path");
const { bodyLimit } = require("./body.cjs");
const { findEntry, importEntry } = require("./entry.cjs");
const { Instance } = require("./instance.cjs");
const { Server } = require("./server.cjs");

async function warmUp() {
  const dir = fs.realpathSync(path.join(__dirname, "warmup"));
  await loadAndCall(dir, "", "GET / HTTP/1.1\r\n", "");
  const post = "POST /?a=b HTTP/1.1\r\nContent-Type: application/json\r\nContent-Length: 2\r\n";
  await loadAndCall(dir, "echo.default", post, "{}");
  // Node sets these up on first use.
  process.stdout.write("");
  process.stderr.write("");
}

/**
 * Loads and calls a function as a router would, on an instance that the traffic port never serves.
 * @param {string} dir
 * @param {string} name The function's handler.
 * @param {string} head The start of the request.
 * @param {string} body
 */
async function loadAndCall(dir, name, head, body) {
  const { handler } = await importEntry(dir, findEntry(dir, name));
  const token = String(Math.random());
  const instance = new Instance({ onRetired() {}, onDeadline() {} });
  instance.serve({
    handler,
    dir,
    token,
    concurrency: 1,
    singleUse: true,
    timeoutMs: 60_000,
    bodyLimit: bodyLimit(undefined),
  });
  const server = new Server(instance);
  const client = net.connect(await server.listen(0, "127.0.0.1"), "127.0.0.1");
  client.write(
    "GET / HTTP/1.1\r\nHost: warm-up\r\nX-Simmer-Challenge: nonce\r\n\r\n" +
      `${head}Host: warm-up\r\nX-Simmer-Token: ${token}\r\nConnection: close\r\n\r\n${body}`,
  );
  await once(client.resume(), "close");
  server.close();
}

module.exports = { warmUp };
