// Calls a function as (context) or (context, callback), and sends its result.
"use strict";

const { hasBody, parseBody } = require("./body.cjs");
const { Call, ownEvents } = require("./call.cjs");
const { CallError, log } = require("./errors.cjs");
const { headersOf } = require("./fetch.cjs");
const { mount } = require("./prefix.cjs");

/**
 * @typedef {import("./request.cjs").Request} Request
 * @typedef {import("./response.cjs").Response} Response
 */

const ONLY_WEBSOCKETS = new CallError(400, "BadRequest", "the function takes only WebSocket connections");

let hintedAtLambda = false;

/**
 * Also calls a (request, response) handler that needs the helpers, as Lambda's adapter does.
 * @param {import("./instance.cjs").LoadedFunction} loaded
 * @param {import("./instance.cjs").Admission} admission
 * @param {Request} request
 * @param {Response} response
 */
function callFunction(loaded, admission, request, response) {
  const call = new Call(request, response, admission);
  const begin = () => {
    if (loaded.interface === "websocket") throw ONLY_WEBSOCKETS;
    if (loaded.interface === "function") {
      if (hasBody(request) && !request.readableEnded) ownEvents(call, request);
      return invoke(loaded.handler, call, request, response);
    }
    if (loaded.interface === "http") mount(request, response);
    ownEvents(call, request);
    call.awaitAnswer(loaded.timeoutMs);
    return loaded.handler(request, response);
  };
  // Each promise is dear, since it carries the call's owner.
  const parses = !loaded.handler.streamBody && hasBody(request);
  void call.run(parses ? () => parseBody(request, loaded.bodyLimit).then(begin) : begin);
}

/**
 * @param {import("./instance.cjs").Handler} handler
 * @param {Call} call
 * @param {Request} request
 * @param {Response} response
 */
async function invoke(handler, call, request, response) {
  const context = {
    request,
    get response() {
      call.takeResponse();
      return response;
    },
  };
  if (handler.length < 2) {
    const result = await handler(context);
    hintAtLambda(result);
    if (result !== undefined || !call.tookResponse) sendResult(response, result);
    return;
  }
  /** @type {(status: unknown, body: unknown, headers?: Record<string, unknown>) => void} */
  const callback = (status, body, headers) => {
    try {
      if (status instanceof Error) throw status;
      if (!status) hintAtLambda(body);
      // As in Fission, no status means that the function answers by itself.
      if (status || body !== undefined) send(response, status || 200, body, headers);
      call.closeIfOver();
    } catch (error) {
      call.fail(error);
    }
  };
  const result = await handler(context, callback);
  hintAtLambda(result);
  if (isEnvelope(result)) sendResult(response, result);
}

/**
 * @param {Response} response
 * @param {any} result
 */
function sendResult(response, result) {
  if (result === response || response.answering) return;
  if (result === undefined || result === null) {
    send(response, 204);
  } else if (result[Symbol.toStringTag] === "Response") {
    for (const [name, value] of headersOf(result)) response.append(name, value);
    send(response, result.status, result.body);
  } else if (isEnvelope(result)) {
    // In {status: 404, message: "..."} the rest is surely meant for the caller.
    const isData = !("body" in result || "headers" in result) && Object.keys(result).length > 1;
    send(response, result.status ?? response.statusCode, isData ? result : result.body, result.headers);
  } else {
    send(response, response.statusCode, result);
  }
}

/**
 * @param {Response} response
 * @param {any} status
 * @param {unknown} [body]
 * @param {Record<string, unknown>} [headers]
 */
function send(response, status, body, headers) {
  response.status(status).set(headers ?? {}).send(body);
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

/** @param {any} result */
function hintAtLambda(result) {
  if (hintedAtLambda || typeof result?.statusCode !== "number" || result.constructor !== Object) return;
  hintedAtLambda = true;
  log("the function's result has a statusCode, which only AWS Lambda's interface obeys; set spec.interface to lambda, or return status");
}

module.exports = { callFunction };
