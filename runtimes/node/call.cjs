// One HTTP call, of any interface: run the code, answer for its errors, and know when it is over.
"use strict";

const { AsyncLocalStorage } = require("node:async_hooks");
const { CallError, describe, log } = require("./errors.cjs");
const { observe } = require("./observe.cjs");
const { CallOutput } = require("./output.cjs");
const { requestIdOf } = require("./protocol.cjs");

/**
 * @typedef {import("node:http").IncomingMessage} Request
 * @typedef {import("node:http").ServerResponse & {answering?: boolean}} Response
 * @typedef {{fail(error: unknown): void, awaited: boolean, requestId: string, output: CallOutput}} Owner
 */

const FUNCTION_ERROR = new CallError(
  500,
  "FunctionError",
  "the function threw an exception; its log has the stack trace, by request ID",
);

// How much earlier than the loader a router may have begun to time a call.
const MAX_ROUTER_LEAD_MS = 250;

/** @type {AsyncLocalStorage<Owner>} The call that started the code now running. */
const owners = new AsyncLocalStorage();

/**
 * Keeps an error in a timer or a forgotten promise from ending every other call.
 * @param {(error: unknown) => boolean} claim Is offered each error that would have ended a process of the function's own.
 */
function reportUncaughtErrors(claim) {
  process.on("uncaughtException", (error) => {
    const owner = owners.getStore();
    if (owner) return owner.fail(error);
    if (process.listenerCount("uncaughtException") === 1 && claim(error)) return;
    log(`uncaught exception outside any request:\n${describe(error)}`);
  });
  process.on("unhandledRejection", (error) => {
    const owner = owners.getStore();
    // A function that is still being awaited may well succeed without that promise.
    if (owner && !owner.awaited) return owner.fail(error);
    if (!owner && process.listenerCount("unhandledRejection") === 1 && claim(error)) return;
    const where = owner ? `in request ${owner.requestId}` : "outside any request";
    log(`unhandled rejection ${where}:\n${describe(error)}`, owner?.requestId);
  });
  // Reporting that the log is broken would fail, and be reported, for ever.
  process.stderr.on("error", () => {});
}

/**
 * Events come from the connection, which is older than the call and so has no owner.
 * @param {Owner} owner
 * @param {import("node:events").EventEmitter} emitter
 */
function ownEvents(owner, emitter) {
  const emit = emitter.emit.bind(emitter);
  emitter.emit = (event, ...args) => {
    try {
      return owners.run(owner, () => emit(event, ...args));
    } catch (error) {
      owner.fail(error);
      return true;
    }
  };
}

class Call {
  /** Whether the function has yet to return, or its promise to settle. */
  awaited = true;
  #request;
  #response;
  #admission;
  #tookResponse = false;
  #answered = false; // The function has begun its answer, or failed.
  #closed = false; // The response is sent, or its connection is gone.

  /**
   * @param {Request} request
   * @param {Response} response
   * @param {import("./instance.cjs").Admission} admission
   */
  constructor(request, response, admission) {
    this.requestId = requestIdOf(request);
    this.output = new CallOutput(this.requestId);
    this.#request = request;
    this.#response = response;
    this.#admission = admission;
    observe(response, {
      onBegin: () => this.#answer(),
      onLastByte: admission.release,
      onEnd: () => this.#answer(),
      onError: (error) => this.fail(error),
    });
    // "finish" comes before the event loop can read the router's next request.
    response.once("finish", admission.release);
    response.once("close", () => {
      this.#closed = true;
      // It may be waiting for a "drain" that will never come.
      if (this.#answered && this.awaited) admission.linger();
      this.closeIfOver();
    });
  }

  /** @param {() => unknown} code */
  async run(code) {
    try {
      await owners.run(this, code);
    } catch (error) {
      this.fail(error);
    }
    this.awaited = false;
    this.closeIfOver();
  }

  /** @param {unknown} error */
  fail(error) {
    const response = this.#response;
    const aborted = response.destroyed && error === this.#request.errored;
    if (!(error instanceof CallError) && !aborted) {
      log(`request ${this.requestId} failed:\n${describe(error)}`, this.requestId);
    }
    // What the function was waiting for may never come now.
    this.awaited = false;
    if (!response.headersSent && !response.destroyed) {
      const told = error instanceof CallError ? error : FUNCTION_ERROR;
      for (const name of response.getHeaderNames()) response.removeHeader(name);
      response.statusMessage = "";
      const body = told.body(this.requestId);
      response.writeHead(told.status, {
        "X-Simmer-Error": told.reason,
        "Content-Type": "application/json",
        "Content-Length": Buffer.byteLength(body),
      });
      response.end(body);
    } else if (!response.writableEnded) {
      // Only a broken connection tells the caller that the response is cut short.
      // It waits a turn, for what was written in this one to leave.
      setImmediate(() => response.destroy());
    }
    this.#answer();
  }

  /** Says that the function writes the response itself, so the call may end without an answer. */
  takeResponse() {
    if (!this.#tookResponse) ownEvents(this, this.#response);
    this.#tookResponse = true;
  }

  /**
   * Says that an app answers, which gives no sign of whether it is still working. If the caller
   * leaves early, as from a long poll, the slot is free. If the router gave up, the app is stuck.
   * @param {number} timeoutMs
   */
  awaitAnswer(timeoutMs) {
    const timesOutAt = performance.now() + timeoutMs - Math.min(timeoutMs / 10, MAX_ROUTER_LEAD_MS);
    ownEvents(this, this.#response);
    this.#response.once("close", () => {
      if (!this.#answered && !this.awaited && performance.now() < timesOutAt) this.#admission.linger();
    });
  }

  get tookResponse() {
    return this.#tookResponse;
  }

  #answer() {
    this.#answered = true;
    this.#admission.begin();
    this.closeIfOver();
  }

  /** A function whose caller left keeps its slot until it is done, or stuck. */
  closeIfOver() {
    const done = this.#answered || this.#response.answering || this.#tookResponse;
    if (!this.#closed || this.awaited || !done) return;
    this.output.end();
    this.#admission.close();
  }
}

module.exports = { Call, ownEvents, owners, reportUncaughtErrors };
