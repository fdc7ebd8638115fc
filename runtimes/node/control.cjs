// The connection to the supervisor: newline-delimited JSON on an inherited socket.
"use strict";

const fs = require("node:fs");
const net = require("node:net");

const DESCRIPTOR = 3;

/** @type {net.Socket | undefined} */
let socket;

/**
 * Says that the loader is ready, and passes each command to handle.
 * @param {(command: any) => void} handle
 */
function obey(handle) {
  let partial = "";
  socket = new net.Socket({ fd: DESCRIPTOR });
  socket.setEncoding("utf8").on("data", (data) => {
    const lines = (partial + data).split("\n");
    partial = lines.pop() ?? "";
    for (const line of lines) handle(JSON.parse(line));
  });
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
