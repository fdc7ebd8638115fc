// The connection to the fetcher: newline-delimited JSON on a Unix socket.
"use strict";

const net = require("node:net");

const REDIAL_MS = 50;

/** Stays connected to the fetcher, which may restart while the loader serves. */
class Control {
  #path;
  /** @type {net.Socket | undefined} */
  #socket;
  #announcement = "";

  /** @param {string} path */
  constructor(path) {
    this.#path = path;
  }

  /**
   * Passes the fetcher's commands to handle, for ever.
   * @param {() => string} state
   * @param {(command: any) => void} handle
   */
  connect(state, handle) {
    const socket = net.connect(this.#path, () => {
      this.#socket = socket;
      this.send({ type: "hello", state: state() });
      if (this.#announcement) socket.write(this.#announcement);
    });
    let partial = "";
    socket.setEncoding("utf8").on("data", (data) => {
      const lines = (partial + data).split("\n");
      partial = lines.pop() ?? "";
      for (const line of lines) handle(JSON.parse(line));
    });
    socket.on("error", () => {}); // "close" follows.
    socket.on("close", () => {
      this.#socket = undefined;
      setTimeout(() => this.connect(state, handle), REDIAL_MS);
    });
  }

  /** @param {object} message */
  send(message) {
    this.#socket?.write(`${JSON.stringify(message)}\n`);
  }

  /**
   * Sends what a hello cannot say, now and after every later hello.
   * @param {object} message
   */
  announce(message) {
    const line = `${JSON.stringify(message)}\n`;
    if (line === this.#announcement) return;
    this.#announcement = line;
    this.#socket?.write(line);
  }

  /** @returns {number} The connection's file descriptor, or -1. */
  descriptor() {
    return /** @type {any} */ (this.#socket)?._handle?.fd ?? -1;
  }
}

module.exports = { Control };
