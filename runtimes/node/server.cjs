// The traffic port: who may call, and whether there is room.
"use strict";

const { createHmac } = require("node:crypto");
const { once } = require("node:events");
const http = require("node:http");
const { callApp, upgradeApp } = require("./app.cjs");
const { callFunction } = require("./function.cjs");
const { FORBIDDEN, isEqual, notRun, refuse, requestIdOf, takePrivateHeaders } = require("./protocol.cjs");
const { Request } = require("./request.cjs");
const { Response } = require("./response.cjs");
const { callWithWebSocket } = require("./websocket.cjs");

/**
 * @typedef {import("node:stream").Duplex} Socket
 * @typedef {import("./instance.cjs").LoadedFunction} LoadedFunction
 * @typedef {import("./instance.cjs").Admission} Admission
 */

const MAX_HEAD_BYTES = 128 * 1024;

/** Serves an instance's function to routers that hold its token. */
class Server {
  #instance;
  #http;
  /** @type {Set<Socket>} Connections that passed the challenge and have no call. */
  #idle = new Set();

  /** @param {import("./instance.cjs").Instance} instance */
  constructor(instance) {
    this.#instance = instance;
    this.#http = this.#newHTTPServer({ IncomingMessage: Request, ServerResponse: /** @type {any} */ (Response) });
    this.#http.on("upgrade", (request, socket, head) => this.#upgrade(request, socket, head));
    this.#http.on("connection", (socket) => Request.offerWebSockets(socket, () => takesWebSockets(instance.function)));
  }

  /** @param {LoadedFunction} loaded */
  serve(loaded) {
    if (loaded.app) this.#handOver(loaded.app);
    this.#instance.serve(loaded);
  }

  /**
   * @param {number} port
   * @param {string} [host] By default every address, of either family.
   * @returns {Promise<number>} The port.
   */
  async listen(port, host) {
    await once(this.#http.listen({ port, host, backlog: 4096 }), "listening");
    this.#http.unref(); // The control connection keeps the process alive.
    return /** @type {import("node:net").AddressInfo} */ (this.#http.address()).port;
  }

  close() {
    this.#http.close();
  }

  /** Tells a router that is writing a request as the process exits that it did not run. */
  refuseIdleConnections() {
    const loaded = this.#instance.function;
    for (const socket of this.#idle) {
      if (loaded && socket.writable) socket.write(notRun("retired", loaded.token));
    }
  }

  /** @param {http.ServerOptions} classes */
  #newHTTPServer(classes) {
    const server = http.createServer({ ...classes, maxHeaderSize: MAX_HEAD_BYTES, noDelay: true });
    // The router keeps the time. A connection closed here could take a call with it.
    server.keepAliveTimeout = server.headersTimeout = server.requestTimeout = 0;
    server.maxHeadersCount = 0;
    for (const event of ["request", "checkContinue", "checkExpectation"]) {
      server.on(event, (request, response) => this.#answer(request, response, event === "checkContinue"));
    }
    return server.on("connection", (socket) => socket.on("close", () => this.#idle.delete(socket)));
  }

  /**
   * Gives connections to a parser that makes Node's own requests and responses. The app's
   * server does not get them, since its timeouts and its close() would end them under a router.
   * @param {http.Server} app
   */
  #handOver(app) {
    const plain = this.#newHTTPServer({});
    // As in Node, an upgrade is an ordinary request unless something listens for it.
    const offerUpgrades = () => {
      plain.removeAllListeners("upgrade").on("upgrade", (request, socket, head) => this.#upgrade(request, socket, head));
    };
    if (app.listenerCount("upgrade") > 0) offerUpgrades();
    else app.on("newListener", (event) => event === "upgrade" && offerUpgrades());

    this.#http.closeAllConnections();
    this.#http.removeAllListeners("connection").on("connection", (socket) => {
      plain.emit("connection", socket);
      Object.assign(socket, { server: app });
    });
  }

  /**
   * @param {http.IncomingMessage} request
   * @param {http.ServerResponse} response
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
    if (request instanceof Request && response instanceof Response) {
      callFunction(admitted.loaded, admitted.admission, request, response);
    } else {
      callApp(admitted.loaded, admitted.admission, request, response);
    }
  }

  /**
   * @param {http.IncomingMessage} request
   * @param {Socket} socket
   * @param {Buffer} head
   */
  #upgrade(request, socket, head) {
    socket.on("error", () => {}); // Node no longer listens, and "close" follows.
    const admitted = this.#admit(request);
    if (!admitted) return;
    if (request instanceof Request) callWithWebSocket(admitted.loaded, admitted.admission, request, head);
    else upgradeApp(admitted.loaded, admitted.admission, request, head);
  }

  /**
   * Admits the request, or else refuses it and ends its connection.
   * @param {http.IncomingMessage} request
   * @returns {{loaded: LoadedFunction, admission: Admission} | undefined}
   */
  #admit(request) {
    this.#idle.delete(request.socket);
    const loaded = this.#instance.function;
    const { token, params } = takePrivateHeaders(request);
    if (!loaded || !isEqual(token, loaded.token)) return refuse(request, FORBIDDEN);
    if (request instanceof Request) request.parseTarget(params);
    const admission = this.#instance.admit(loaded, requestIdOf(request));
    return typeof admission === "string" ? refuse(request, notRun(admission, loaded.token)) : { loaded, admission };
  }
}

/** @param {LoadedFunction | undefined} loaded */
function takesWebSockets(loaded) {
  return loaded?.interface === "websocket" || (loaded?.interface === "function" && loaded.handler.length >= 2);
}

module.exports = { Server };
