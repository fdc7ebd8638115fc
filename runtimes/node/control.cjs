// The connection to the supervisor: newline-delimited JSON on an inherited socket.
"use strict";

const fs = require("node:fs");
const net = require("node:net");

const DESCRIPTOR = 3;

/**
 * Says that the loader is ready, and passes each command to handle.
 * @param {(command: any) => void} handle
 */
function obey(handle) {
  let partial = "";
  new net.Socket({ fd: DESCRIPTOR }).setEncoding("utf8").on("data", (data) => {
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

module.exports = { obey, report };
