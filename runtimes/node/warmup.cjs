// Runs the code of a load and a first call before there is a caller waiting for it.
// V8 compiles each function on its first use, and Node loads much of itself as late.
"use strict";

const { once } = require("node:events");
const fs = require("node:fs");
const net = require("node:net");
const path = require("node:path");
const { bodyLimit } = require("./body.cjs");
const { Instance } = require("./instance.cjs");
const { loadFunction } = require("./load.cjs");
const { Server } = require("./server.cjs");

// V8 compiles a regular expression again on its second use.
const ROUNDS = 2;
// Enough for V8 to optimize the handling of paths now. It would otherwise start on that during the load.
const PATH_ROUNDS = 200;

/** @param {import("./instance.cjs").Observer} observer */
async function warmUp(observer) {
  const dir = fs.realpathSync.native(path.join(__dirname, "warmup"));
  const post = "POST /?a=b HTTP/1.1\r\nContent-Type: application/json\r\nContent-Length: 2\r\n";
  const variables = new Set(Object.keys(process.env));
  for (let round = 0; round < PATH_ROUNDS; round++) path.dirname(path.resolve(path.join(dir, "..", "index.js")));
  for (let round = 0; round < ROUNDS; round++) {
    await loadAndCall(observer, dir, "", "GET / HTTP/1.1\r\n", "");
    await loadAndCall(observer, dir, "echo.default", post, "{}");
    await loadAndCall(observer, dir, "lambda", "GET / HTTP/1.1\r\n", "");
    // Loading a Lambda handler leaves these behind, and libraries take them to mean Lambda.
    for (const name of Object.keys(process.env)) if (!variables.has(name)) delete process.env[name];
    Reflect.deleteProperty(globalThis, "awslambda");
  }
  // Node sets these up on first use.
  process.chdir(".");
  process.stdout.write("");
  process.stderr.write("");
}

/**
 * Loads and calls a function as a router would, on an instance that the traffic port never serves.
 * @param {import("./instance.cjs").Observer} observer
 * @param {string} dir
 * @param {string} handler
 * @param {string} head The start of the request.
 * @param {string} body
 */
async function loadAndCall(observer, dir, handler, head, body) {
  delete require.cache[path.join(dir, "index.js")];
  const outcome = await loadFunction({ dir, handler, function: "warm-up", timeoutMs: 60_000 });
  if ("command" in outcome) return;
  const token = String(Math.random());
  const server = new Server(new Instance({ ...observer, onRetired() {} }));
  server.serve({
    ...outcome.target,
    dir,
    token,
    concurrency: 1,
    singleUse: true,
    timeoutMs: 60_000,
    bodyLimit: bodyLimit(undefined),
  });
  const client = net.connect(await server.listen(0, "127.0.0.1"), "127.0.0.1");
  client.write(
    "GET / HTTP/1.1\r\nHost: warm-up\r\nX-Simmer-Challenge: nonce\r\n\r\n" +
      `${head}Host: warm-up\r\nX-Simmer-Token: ${token}\r\nConnection: close\r\n\r\n${body}`,
  );
  await once(client.resume(), "close");
  server.close();
}

module.exports = { warmUp };
