// The connection to the supervisor: newline-delimited JSON on an inherited socket.
"use strict";

const fs = require("node:fs");
const net = require("node:net");
const { StringDecoder } = require("node:string_decoder");

const DESCRIPTOR = 3;
const BUFFER_BYTES = 16 * 1024;

/** @type {net.Socket | undefined} */
let socket;

/**
 * Says that the loader is ready, and passes each command to handle.
 * @param {(command: any) => void} handle
 */
function obey(handle) {
  let partial = "";
  const decoder = new StringDecoder();
  const receive = (/** @type {number} */ size, /** @type {Uint8Array} */ bytes) => {
    const lines = (partial + decoder.write(bytes.subarray(0, size))).split("\n");
    partial = lines.pop() ?? "";
    for (const line of lines) handle(JSON.parse(line));
    return true;
  };
  // A caller waits for the first command, so it passes no stream, and meets code that has run before.
  const buffer = Buffer.alloc(BUFFER_BYTES);
  receive(0, buffer);
  socket = new net.Socket(/** @type {net.SocketConstructorOpts} */ ({ fd: DESCRIPTOR, onread: { buffer, callback: receive } }));
  report({ type: "hello" });
}

/**
 * Writes at once and on any thread. A report is far smaller than the socket's buffer.
 * @param {object} message
 */
function report(message) {
  fs.writeSync(DESCRIPTOR, `${JSON.stringify(message)}\n`);
}

/**
 * Calls back once the function's code has nothing left to do, which is when Node would have exited.
 * @param {() => void} callback
 * @returns {() => void} Ends the wait. It must be called, from the callback at the latest.
 */
function whenIdle(callback) {
  socket?.unref();
  process.once("beforeExit", callback);
  return () => {
    process.off("beforeExit", callback);
    socket?.ref();
  };
}

module.exports = { obey, report, whenIdle };
