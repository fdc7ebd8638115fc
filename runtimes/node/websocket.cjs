// Calls a function as (ws, clients), through the package ws.
"use strict";

const { createRequire } = require("node:module");
const path = require("node:path");
const { owners } = require("./call.cjs");
const { describe, CallError, log } = require("./errors.cjs");
const { CallOutput } = require("./output.cjs");
const { refuse } = require("./protocol.cjs");

const INTERNAL_ERROR = 1011;
const NO_PACKAGE = new CallError(
  500,
  "ModuleNotFound",
  "WebSockets need the package ws; install it in the pool's image or add it to the function's node_modules",
);

/** @type {import("ws").WebSocketServer | undefined} */
let server;

/**
 * @param {import("./instance.cjs").LoadedFunction} loaded
 * @param {import("./instance.cjs").Admission} admission
 * @param {import("./request.cjs").Request} request
 * @param {Buffer} head
 */
function callWithWebSocket({ handler, dir }, admission, request, head) {
  const { socket, requestId } = request;
  // The router sees the end of a refused handshake before "close" fires here.
  socket.once("finish", admission.release).once("close", admission.close);
  try {
    server ??= new (createRequire(dir + path.sep)("ws").Server)({ noServer: true });
  } catch (error) {
    log(`request ${requestId} failed: ${NO_PACKAGE.message}\n${describe(error)}`, requestId);
    refuseForLackOfPackage(request);
    return;
  }
  server?.handleUpgrade(request, socket, head, (ws) => {
    admission.release();
    const fail = (/** @type {unknown} */ error) => {
      log(`request ${requestId} failed:\n${describe(error)}`, requestId);
      ws.close(INTERNAL_ERROR);
    };
    ws.on("error", fail);
    // Events come from the connection, which is older than the call and so has no owner.
    const owner = { requestId, fail, awaited: false, output: new CallOutput(requestId) };
    ws.once("close", () => owner.output.end());
    const emit = ws.emit.bind(ws);
    ws.emit = (event, ...args) => {
      // Text is a string, as in the ws 7 of Fission's image. As a Buffer it would be echoed as binary.
      if (event === "message" && args[1] === false) args[0] = String(args[0]);
      try {
        return owners.run(owner, () => emit(event, ...args));
      } catch (error) {
        fail(error);
        return true;
      }
    };
    owners.run(owner, async () => handler(ws, server?.clients)).catch(fail);
  });
}

/** @param {import("./request.cjs").Request} request */
function refuseForLackOfPackage(request) {
  const body = NO_PACKAGE.body(request.requestId);
  refuse(
    request,
    `HTTP/1.1 500 Internal Server Error\r\nX-Simmer-Error: ${NO_PACKAGE.reason}\r\n` +
      `Content-Type: application/json\r\nContent-Length: ${Buffer.byteLength(body)}\r\n` +
      `Connection: close\r\n\r\n${body}`,
  );
}

module.exports = { callWithWebSocket };
