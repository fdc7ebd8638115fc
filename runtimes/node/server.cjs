// The traffic port: who may call, and whether there is room.
"use strict";

const { createHmac, timingSafeEqual } = require("node:crypto");
const { once } = require("node:events");
const http = require("node:http");
const { Call } = require("./call.cjs");
const { Request } = require("./request.cjs");
const { Response } = require("./response.cjs");
const { callWithWebSocket } = require("./websocket.cjs");

/**
 * @typedef {import("node:stream").Duplex} Socket
 * @typedef {import("./instance.cjs").LoadedFunction} LoadedFunction
 * @typedef {import("./instance.cjs").Admission} Admission
 */

const MAX_HEAD_BYTES = 128 * 1024;
const FORBIDDEN = "HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";

/** Serves an instance's function to routers that hold its token. */
class Server {
  #instance;
  #http;
  /** @type {Set<Socket>} Connections that passed the challenge and have no call. */
  #idle = new Set();

  /** @param {import("./instance.cjs").Instance} instance */
  constructor(instance) {
    this.#instance = instance;
    const server = http.createServer({
      IncomingMessage: Request,
      ServerResponse: /** @type {any} */ (Response),
      maxHeaderSize: MAX_HEAD_BYTES,
      noDelay: true,
    });
    // The router keeps the time. A connection closed here could take a call with it.
    server.keepAliveTimeout = server.headersTimeout = server.requestTimeout = 0;
    server.maxHeadersCount = 0;
    for (const event of ["request", "checkContinue", "checkExpectation"]) {
      server.on(event, (request, response) => this.#answer(request, response, event === "checkContinue"));
    }
    server.on("upgrade", (request, socket, head) => this.#upgrade(request, socket, head));
    server.on("connection", (socket) => {
      socket.on("close", () => this.#idle.delete(socket));
      Request.offerWebSockets(socket, () => (instance.function?.handler.length ?? 0) >= 2);
    });
    this.#http = server;
  }

  /**
   * @param {number} port
   * @param {string} [host] By default every address, of either family.
   * @returns {Promise<number>} The port.
   */
  async listen(port, host) {
    await once(this.#http.listen({ port, host, backlog: 4096 }), "listening");
    return /** @type {import("node:net").AddressInfo} */ (this.#http.address()).port;
  }

  close() {
    this.#http.close();
  }

  /** Tells a router that is writing a request as the process exits that it did not run. */
  refuseIdleConnections() {
    const loaded = this.#instance.function;
    for (const socket of this.#idle) {
      if (loaded && socket.writable) socket.write(notRun("retired", loaded));
    }
  }

  /**
   * @param {Request} request
   * @param {Response} response
   * @param {boolean} expectsContinue
   */
  #answer(request, response, expectsContinue) {
    const { socket, headers } = request;
    const loaded = this.#instance.function;
    const nonce = headers["x-simmer-challenge"];
    if (loaded && typeof nonce === "string" && !headers["x-simmer-token"]) {
      const proof = createHmac("sha256", loaded.token).update(nonce, "latin1").digest("hex");
      response.writeHead(204, { "X-Simmer-Proof": proof }).end();
      this.#idle.add(socket);
      return;
    }
    const proven = this.#idle.has(socket);
    const admitted = this.#admit(request);
    if (!admitted) return;
    if (proven) response.once("finish", () => socket.destroyed || this.#idle.add(socket));
    if (expectsContinue) response.writeContinue();
    void new Call(request, response, admitted.admission).run(admitted.loaded);
  }

  /**
   * @param {Request} request
   * @param {Socket} socket
   * @param {Buffer} head
   */
  #upgrade(request, socket, head) {
    socket.on("error", () => {}); // Node no longer listens, and "close" follows.
    const admitted = this.#admit(request);
    if (admitted) callWithWebSocket(admitted.loaded, admitted.admission, request, head);
  }

  /**
   * Admits the request, or else refuses it and ends its connection.
   * @param {Request} request
   * @returns {{loaded: LoadedFunction, admission: Admission} | undefined}
   */
  #admit(request) {
    this.#idle.delete(request.socket);
    const loaded = this.#instance.function;
    if (!loaded || !isEqual(request.takePrivateHeaders(), loaded.token)) return request.refuse(FORBIDDEN);
    const admission = this.#instance.admit(loaded, request.requestId);
    return typeof admission === "string" ? request.refuse(notRun(admission, loaded)) : { loaded, admission };
  }
}

/**
 * @param {string} why
 * @param {LoadedFunction} loaded
 */
function notRun(why, { token }) {
  return (
    `HTTP/1.1 503 Service Unavailable\r\nX-Simmer-Not-Run: ${why}\r\nX-Simmer-Token: ${token}\r\n` +
    "Content-Length: 0\r\nConnection: close\r\n\r\n"
  );
}

/**
 * @param {string} given
 * @param {string} secret
 */
function isEqual(given, secret) {
  const [a, b] = [Buffer.from(given), Buffer.from(secret)];
  return a.length === b.length && timingSafeEqual(a, b);
}

module.exports = { Server };
