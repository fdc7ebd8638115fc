// Calls a handler that was written for AWS Lambda, as docs/reference/lambda.md says.
"use strict";

const { CallError } = require("./errors.cjs");
const { isPlainDelivery, readBody, requestEvent, triggerEvent } = require("./lambda-event.cjs");
const { sendResult } = require("./lambda-result.cjs");
const { STREAMING, awslambda, callStreaming } = require("./lambda-stream.cjs");

/**
 * @typedef {import("node:http").IncomingMessage} Request
 * @typedef {import("node:http").ServerResponse} Response
 * @typedef {{function: string, dir: string, handler?: string, timeoutMs: number, lambdaEnv?: Record<string, string>}} Load
 * @typedef {(...args: any[]) => any} Handler
 */

// How long after its deadline a call whose stream has closed gives up its turn.
const ABANDON_MS = 1000;
const HIDES_PARAMETERS = /\barguments\b|\[native code\]|^[^)]*(\.\.\.|\b(succeed|done)\b)/;
const SECOND_PARAMETER = /^[^(]*\((?:\s*\{[^}]*\}|[^,]*)\s*,\s*(\w+)/;
// A name that is used whole, or for a member that ends the call.
const WHOLE_OR_OUTCOME = /\b\w+\b(?!\.(?!succeed|fail|done))/g;

/**
 * Sets the variables and the global that libraries read at import. Those that are set already stay.
 * @param {Load} load
 */
function setEnvironment(load) {
  const variables = { ...load.lambdaEnv, LAMBDA_TASK_ROOT: load.dir, _HANDLER: load.handler ?? "" };
  for (const [name, value] of Object.entries(variables)) process.env[name] ??= value;
  // The AWS SDK keeps state of its own there.
  Object.assign((/** @type {any} */ (globalThis).awslambda ??= {}), awslambda);
}

/**
 * Returns a request listener that calls handler with each request as an event.
 * @param {Handler} handler
 * @param {Load} load
 * @param {boolean} firstFormat
 * @returns {(request: Request, response: Response) => Promise<void>}
 */
function adapt(handler, load, firstFormat) {
  // Lambda runs one call at a time in a process, and handlers keep a call's state in globals.
  const turns = new Semaphore(Math.max(1, parseInt(process.env.AWS_LAMBDA_MAX_CONCURRENCY ?? "") || 1));
  const callsBack = mayCallBack(handler);
  return async (request, response) => {
    const deadline = Date.now() + load.timeoutMs;
    const body = await readBody(request);
    const triggered = isPlainDelivery(request);
    const event = triggered ? triggerEvent(request, body) : requestEvent(request, body, load.function, firstFormat);
    const context = newContext(String(request.headers["x-fission-request-id"] ?? ""), deadline);

    const release = await turns.acquire();
    /** @type {NodeJS.Timeout | undefined} */
    let abandon;
    // A handler may never settle once its stream has closed, or the loader has answered for its uncaught exception.
    const onClose = () => {
      if (STREAMING in handler) abandon = setTimeout(release, Math.max(0, deadline - Date.now()) + ABANDON_MS).unref();
      else if (response.writableEnded) release();
    };
    try {
      if (response.destroyed || Date.now() >= deadline) {
        throw new CallError(504, "Timeout", "the call timed out while it waited for its turn");
      }
      response.once("close", onClose);
      if (STREAMING in handler) await callStreaming(handler, event, context, response);
      else sendResult(await call(handler, event, context, callsBack), response, firstFormat, triggered);
    } finally {
      response.off("close", onClose);
      clearTimeout(abandon);
      release();
    }
  };
}

/**
 * Returns the first outcome that the handler gives: by its promise, its callback or its context.
 * @param {Handler} handler
 * @param {unknown} event
 * @param {object} context
 * @param {boolean} callsBack
 */
function call(handler, event, context, callsBack) {
  return new Promise((succeed, fail) => {
    /** @type {(error?: unknown, result?: unknown) => void} */
    const done = (error, result) => (error === undefined || error === null ? succeed(result) : fail(error));
    const result = handler(event, Object.assign(context, { succeed, fail, done }), done);
    if (typeof result?.then === "function") result.then(succeed, fail);
    else if (!callsBack) succeed(result);
    else if (result?.constructor === Object && "statusCode" in result) succeed(result);
  });
}

/**
 * Lambda ends a call that gives no outcome once the event loop is empty, which the loader's never
 * is. So this tells whether a handler can reach its callback, or context.succeed and its like.
 * @param {Handler} handler
 */
function mayCallBack(handler) {
  const source = String(handler);
  if (handler.length > 2 || HIDES_PARAMETERS.test(source)) return true;
  if (handler.length < 2) return false;
  const name = SECOND_PARAMETER.exec(source)?.[1];
  const uses = source.match(WHOLE_OR_OUTCOME)?.filter((word) => word === name);
  return uses?.length !== 1; // The one is the parameter itself.
}

/**
 * @param {string} awsRequestId
 * @param {number} deadline
 */
function newContext(awsRequestId, deadline) {
  const { env } = process;
  return {
    awsRequestId,
    functionName: env.AWS_LAMBDA_FUNCTION_NAME,
    functionVersion: env.AWS_LAMBDA_FUNCTION_VERSION,
    memoryLimitInMB: env.AWS_LAMBDA_FUNCTION_MEMORY_SIZE,
    logGroupName: env.AWS_LAMBDA_LOG_GROUP_NAME,
    logStreamName: env.AWS_LAMBDA_LOG_STREAM_NAME,
    invokedFunctionArn: `arn:aws:lambda:${env.AWS_REGION ?? ""}:000000000000:function:${env.AWS_LAMBDA_FUNCTION_NAME}`,
    callbackWaitsForEmptyEventLoop: true,
    getRemainingTimeInMillis: () => Math.max(0, deadline - Date.now()),
  };
}

/** Gives out turns in the order in which they were asked for. */
class Semaphore {
  #free;
  /** @type {((value?: unknown) => void)[]} */
  #waiting = [];

  /** @param {number} size */
  constructor(size) {
    this.#free = size;
  }

  /** @returns {Promise<() => void>} What ends the turn. It may be called again. */
  async acquire() {
    if (this.#free > 0) this.#free--;
    else await new Promise((resolve) => this.#waiting.push(resolve));
    let held = true;
    return () => {
      if (!held) return;
      held = false;
      const next = this.#waiting.shift();
      if (next) next();
      else this.#free++;
    };
  }
}

module.exports = { adapt, setEnvironment };
