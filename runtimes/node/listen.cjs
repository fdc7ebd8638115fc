// Catches the HTTP servers that a function's code starts, so that the loader can feed one without a port.
"use strict";

const http = require("node:http");
const { report, whenIdle } = require("./control.cjs");
const { LoadError, log } = require("./errors.cjs");
const { parseListen } = require("./port.cjs");

/** @typedef {{server: http.Server, port: number, args: unknown[]}} Caught */

// How long a program that could be served already gets to start the server that it seems to mean.
const PATIENCE_MS = 5000;
const REMINDER_MS = 500;

/** @type {Listens | undefined} */
let current;

/** @type {(this: http.Server, ...args: any[]) => http.Server} */
function listen(...args) {
  return current?.catch(this, args) ? this : Object.getPrototypeOf(http.Server.prototype).listen.apply(this, args);
}
http.Server.prototype.listen = listen;

/**
 * Fails a load that is waiting for its server.
 * @param {unknown} error One that nothing caught.
 * @returns {boolean} Whether there was such a load.
 */
function failStartup(error) {
  return current?.fail(error) ?? false;
}

/** The calls to listen that one load makes. */
class Listens {
  /** @type {Caught[]} */
  #caught = [];
  /** @type {Caught | undefined} */
  #chosen;
  #settled = false;
  /** @type {{error: unknown} | undefined} */
  #failure;
  #onChange = () => {};
  /** Whether the code is run as a program. A module's server on port 0 is its own affair. */
  #program;
  /** @type {(server: http.Server) => boolean} Whether a server that is not on $PORT may be the app's. */
  accepts = () => true;

  /** @param {boolean} program */
  constructor(program) {
    this.#program = program;
    current = this;
  }

  /** Whether a server listens that may be the app's. */
  get any() {
    return this.#candidates().length > 0;
  }

  /**
   * @param {http.Server} server
   * @param {unknown[]} args
   * @returns {boolean} Whether the server now only seems to listen.
   */
  catch(server, args) {
    const { port, callback } = parseListen(args);
    if (port === undefined || (port === 0 && !this.#program)) return false;
    // For "localhost", Fastify starts a server on each address.
    if (this.#settled && !(this.#chosen && port === seemingPort(this.#chosen))) {
      if (port !== 0 && this.#chosen) noteOther(port);
      return false;
    }
    const caught = { server, port, args: args.filter((arg) => arg !== callback) };
    if (!this.#caught.some((other) => seemingPort(other) === port)) this.#caught.push(caught);
    pretend(caught, () => (this.#caught = this.#caught.filter((other) => other !== caught)));
    if (callback) server.once("listening", callback);
    process.nextTick(() => server.emit("listening"));
    this.#onChange();
    return true;
  }

  /** @param {unknown} error */
  fail(error) {
    if (this.#settled || !this.#program) return false;
    this.#failure ??= { error };
    this.#onChange();
    return true;
  }

  /** Settles if the program leaves it to other processes to listen. */
  whenForked() {
    /** @type {any} Its declared type is that of the ES module. */
    const cluster = require("node:cluster");
    return new Promise((resolve) => cluster.once("fork", () => this.any || resolve(undefined)));
  }

  /**
   * Waits for a program's import, or for its server if the program goes on awaiting something after that.
   * @template T
   * @param {Promise<T>} importing
   * @returns {Promise<T | undefined>}
   */
  async awaitImport(importing) {
    /** @type {T | undefined} */
    let exported;
    importing.then((value) => (exported = value), (error) => this.fail(error)).then(() => this.#onChange());
    await this.#until(() => exported !== undefined || this.any);
    await this.#until(() => exported !== undefined, PATIENCE_MS);
    return exported;
  }

  /**
   * Waits until a server listens, or the code has nothing left to do.
   * @param {boolean} required Whether there is nothing else to serve.
   * @param {boolean} onPort Whether the code seems to mean the server on $PORT.
   */
  async awaitServer(required, onPort) {
    this.#program = true;
    await this.#until(() => this.any, required ? undefined : PATIENCE_MS);
    if (onPort && this.any) await this.#until(() => this.#onPort() !== undefined, PATIENCE_MS);
    // The code that follows listen may add to the server, or fail.
    await new Promise(setImmediate);
    if (this.#failure) throw this.#failure.error;
  }

  /**
   * Returns the server that gets the calls. Any other really listens, as it would under Node.
   * @param {string} file
   */
  choose(file) {
    const candidates = this.#candidates();
    if (candidates.length > 1) {
      const ports = candidates.map(({ port }) => port).join(" and ");
      throw new LoadError("LoadFailed", `${file} listens on the ports ${ports}; set the function's variable PORT to the one that takes calls`);
    }
    [this.#chosen] = candidates;
    for (const caught of this.#caught) if (caught !== this.#chosen) noteOther(caught.port);
    this.release();
    return this.#chosen;
  }

  /** Lets the servers that were not chosen listen after all. */
  release() {
    if (this.#settled) return;
    this.#settled = true;
    for (const { server, args } of this.#caught.filter((caught) => caught !== this.#chosen)) {
      stopPretending(server);
      Reflect.apply(server.listen, server, args);
    }
  }

  #candidates() {
    const onPort = this.#onPort();
    return onPort ? [onPort] : this.#caught.filter(({ server }) => this.accepts(server));
  }

  #onPort() {
    return this.#caught.find(({ port }) => port === Number(process.env.PORT));
  }

  /**
   * Also ends when the code has nothing left to do, and throws what it did not catch.
   * @param {() => boolean} done
   * @param {number} [limitMs]
   */
  async #until(done, limitMs) {
    if (!done() && !this.#failure) {
      await new Promise((resolve) => {
        const end = () => {
          this.#onChange = () => {};
          stopWatching();
          clearTimeout(timer);
          resolve(undefined);
        };
        const stopWatching = whenIdle(end);
        const timer = setTimeout(limitMs ? end : remind, limitMs ?? REMINDER_MS).unref();
        this.#onChange = () => void ((done() || this.#failure) && end());
      });
    }
    if (this.#failure) throw this.#failure.error;
  }
}

/**
 * @param {Caught} caught
 * @param {() => void} onClose
 */
function pretend(caught, onClose) {
  const { server } = caught;
  const close = (/** @type {(() => void) | undefined} */ callback) => {
    stopPretending(server);
    onClose();
    // Node's own would give the callback an error, since the server has no socket.
    if (callback) server.once("close", callback);
    return http.Server.prototype.close.call(server);
  };
  const address = () => ({ address: "127.0.0.1", family: "IPv4", port: seemingPort(caught) });
  Object.defineProperty(Object.assign(server, { address, close }), "listening", { value: true, configurable: true });
}

/** @param {http.Server} server */
function stopPretending(server) {
  for (const member of ["address", "close", "listening"]) Reflect.deleteProperty(server, member);
}

/** @param {Caught} caught */
function seemingPort({ port }) {
  return port || 49152; // The first that a system may choose.
}

/** @param {number} port */
function noteOther(port) {
  log(`another server listens on port ${port}, and gets no calls; if it should, set the function's variable PORT=${port}`);
}

function remind() {
  report({ type: "waiting", summary: "the program has not called listen on an HTTP server yet; make it do so, or raise spec.loadTimeout" });
}

module.exports = { Listens, failStartup };
