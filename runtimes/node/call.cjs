// One HTTP call: run the function, send its result, and know when it is over.
"use strict";

const { AsyncLocalStorage } = require("node:async_hooks");
const { hasBody, parseBody } = require("./body.cjs");
const { CallError, describe, log } = require("./errors.cjs");
const { CallOutput } = require("./output.cjs");

/**
 * @typedef {import("./request.cjs").Request} Request
 * @typedef {import("./response.cjs").Response} Response
 * @typedef {{fail(error: unknown): void, awaited: boolean, requestId: string, output: CallOutput}} Owner
 */

const FUNCTION_ERROR = new CallError(
  500,
  "FunctionError",
  "the function threw an exception; its log has the stack trace, by request ID",
);

/** @type {AsyncLocalStorage<Owner>} The call that started the code now running. */
const owners = new AsyncLocalStorage();

/** Keeps an error in a timer or a forgotten promise from ending every other call. */
function reportUncaughtErrors() {
  process.on("uncaughtException", (error) => {
    const owner = owners.getStore();
    if (owner) owner.fail(error);
    else log(`uncaught exception outside any request:\n${describe(error)}`);
  });
  process.on("unhandledRejection", (error) => {
    const owner = owners.getStore();
    // A function that is still being awaited may well succeed without that promise.
    if (owner && !owner.awaited) return owner.fail(error);
    const where = owner ? `in request ${owner.requestId}` : "outside any request";
    log(`unhandled rejection ${where}:\n${describe(error)}`, owner?.requestId);
  });
  // Reporting that the log is broken would fail, and be reported, for ever.
  process.stderr.on("error", () => {});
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
    this.requestId = request.requestId;
    this.output = new CallOutput(this.requestId);
    this.#request = request;
    this.#response = response;
    this.#admission = admission;
    response.observe({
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
      this.#closeIfOver();
    });
  }

  /** @param {import("./instance.cjs").LoadedFunction} loaded */
  async run({ handler, bodyLimit }) {
    try {
      if (!handler.streamBody && hasBody(this.#request)) await parseBody(this.#request, bodyLimit);
      if (hasBody(this.#request) && !this.#request.readableEnded) this.#ownEvents(this.#request);
      await owners.run(this, () => this.#invoke(handler));
    } catch (error) {
      this.fail(error);
    }
    this.awaited = false;
    this.#closeIfOver();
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
      response.status(told.status).set("X-Simmer-Error", told.reason).setHeader("Content-Type", "application/json");
      response.send(told.body(this.requestId));
    } else if (!response.writableEnded) {
      // Only a broken connection tells the caller that the response is cut short.
      // It waits a turn, for what was written in this one to leave.
      setImmediate(() => response.destroy());
    }
    this.#answer();
  }

  /**
   * Events come from the connection, which is older than the call and so has no owner.
   * @param {import("node:events").EventEmitter} emitter
   */
  #ownEvents(emitter) {
    const emit = emitter.emit.bind(emitter);
    emitter.emit = (event, ...args) => owners.run(this, () => emit(event, ...args));
  }

  /** @param {import("./instance.cjs").Handler} handler */
  async #invoke(handler) {
    const takeResponse = () => {
      if (!this.#tookResponse) this.#ownEvents(this.#response);
      this.#tookResponse = true;
      return this.#response;
    };
    const context = {
      request: this.#request,
      get response() {
        return takeResponse();
      },
    };
    if (handler.length < 2) {
      const result = await handler(context);
      if (result !== undefined || !this.#tookResponse) this.#sendResult(result);
      return;
    }
    const result = await handler(context, this.#callback.bind(this));
    if (isEnvelope(result)) this.#sendResult(result);
  }

  /**
   * @param {unknown} status
   * @param {unknown} body
   * @param {Record<string, unknown>} [headers]
   */
  #callback(status, body, headers) {
    try {
      if (status instanceof Error) throw status;
      // As in Fission, no status means that the function answers by itself.
      if (status || body !== undefined) this.#send(status || 200, body, headers);
    } catch (error) {
      this.fail(error);
    }
  }

  /** @param {any} result */
  #sendResult(result) {
    const response = this.#response;
    if (result === response || response.answering) return;
    if (result === undefined || result === null) {
      this.#send(204);
    } else if (result[Symbol.toStringTag] === "Response") {
      // fetch() has already undone the encoding that these describe.
      const stale = result.url ? ["content-encoding", "content-length", "connection", "transfer-encoding"] : [];
      for (const [name, value] of result.headers) if (!stale.includes(name)) response.append(name, value);
      this.#send(result.status, result.body);
    } else if (isEnvelope(result)) {
      // In {status: 404, message: "..."} the rest is surely meant for the caller.
      const isData = !("body" in result || "headers" in result) && Object.keys(result).length > 1;
      this.#send(result.status ?? response.statusCode, isData ? result : result.body, result.headers);
    } else {
      this.#send(response.statusCode, result);
    }
  }

  /**
   * @param {any} status
   * @param {unknown} [body]
   * @param {Record<string, unknown>} [headers]
   */
  #send(status, body, headers) {
    this.#response.status(status).set(headers ?? {}).send(body);
    this.#closeIfOver();
  }

  #answer() {
    this.#answered = true;
    this.#admission.begin();
    this.#closeIfOver();
  }

  /** A function whose caller left keeps its slot until it is done, or stuck. */
  #closeIfOver() {
    const done = this.#answered || this.#response.answering || this.#tookResponse;
    if (!this.#closed || this.awaited || !done) return;
    this.output.end();
    this.#admission.close();
  }
}

/**
 * Tells Fission's {status, body, headers} from data such as {status: "ok"}.
 * @param {any} result
 */
function isEnvelope(result) {
  if (typeof result !== "object" || result === null) return false;
  if (result.status !== undefined) return /^[2-5]\d\d$/.test(result.status);
  return "body" in result && Object.keys(result).every((key) => ["status", "body", "headers"].includes(key));
}

module.exports = { Call, owners, reportUncaughtErrors };
