// Calls a handler that takes a fetch Request and returns a Response.
"use strict";

const { hasBody } = require("./body.cjs");
const { describe, log } = require("./errors.cjs");
const { isBodiless } = require("./observe.cjs");
const { originOf } = require("./prefix.cjs");
const { requestIdOf } = require("./protocol.cjs");

/**
 * @typedef {import("node:http").IncomingMessage} Incoming
 * @typedef {import("node:http").ServerResponse} Outgoing
 */

// fetch() has already undone the encoding that these describe.
const STALE_HEADERS = ["content-encoding", "content-length", "connection", "transfer-encoding"];

/**
 * @param {import("./instance.cjs").Handler} handler
 * @returns {(incoming: Incoming, outgoing: Outgoing) => Promise<void>}
 */
function adaptFetch(handler) {
  const variables = { ...process.env };
  return async (incoming, outgoing) => {
    /** @type {Promise<unknown>[]} */
    const background = [];
    const requestId = requestIdOf(incoming);
    const context = {
      waitUntil(/** @type {unknown} */ work) {
        const report = (/** @type {unknown} */ error) => log(`waitUntil failed:\n${describe(error)}`, requestId);
        background.push(Promise.resolve(work).catch(report));
      },
      passThroughOnException() {},
    };
    // Cloudflare's handlers look here for variables, and Hono's helpers for Node's objects.
    const env = { __proto__: variables, incoming, outgoing };
    const request = newRequest(incoming, outgoing);
    try {
      await send(await handler(request, env, context), outgoing);
    } catch (error) {
      if (!request.signal.aborted || /** @type {any} */ (error)?.name !== "AbortError") throw error;
      outgoing.end();
    }
    for (const work of background) await work;
  };
}

/**
 * @param {Incoming} incoming
 * @param {Outgoing} outgoing
 */
function newRequest(incoming, outgoing) {
  const { method = "GET", rawHeaders } = incoming;
  const headers = new Headers();
  for (let i = 0; i < rawHeaders.length; i += 2) headers.append(rawHeaders[i], rawHeaders[i + 1]);
  const caller = new AbortController();
  outgoing.once("close", () => outgoing.writableFinished || caller.abort());
  const body = hasBody(incoming) && method !== "GET" && method !== "HEAD" ? bodyOf(incoming, outgoing) : null;
  return new Request(originOf(incoming) + incoming.url, { method, headers, body, duplex: "half", signal: caller.signal });
}

/**
 * Not Readable.toWeb, which ends the connection when the stream is cancelled, and stalls it when it is left.
 * @param {Incoming} incoming
 * @param {Outgoing} outgoing
 */
function bodyOf(incoming, outgoing) {
  const chunks = incoming.iterator({ destroyOnReturn: false });
  const discard = () => void chunks.return?.().then(() => incoming.resume(), () => {});
  const stream = new ReadableStream(
    {
      async pull(controller) {
        const { value, done } = await chunks.next();
        if (!done) controller.enqueue(value);
        else if (incoming.readableEnded && !discarded) controller.close();
        else controller.error(new Error("the response ended before the request's body was read"));
      },
      cancel: discard,
    },
    { highWaterMark: 0 },
  );
  let discarded = false;
  outgoing.once("finish", () => {
    discarded = !incoming.readableEnded;
    discard();
  });
  return stream;
}

/**
 * @param {Response} response
 * @param {Outgoing} outgoing
 */
async function send(response, outgoing) {
  if (outgoing.headersSent) return;
  if (typeof response?.status !== "number" || typeof response.headers?.get !== "function") {
    throw new TypeError("the fetch handler did not return a Response");
  }
  outgoing.statusCode = response.status;
  for (const [name, value] of headersOf(response)) outgoing.appendHeader(name, value);
  const reader = response.body?.getReader();
  const cancel = () => void reader?.cancel().catch(() => {});
  if (!reader || outgoing.destroyed || isBodiless(outgoing)) {
    cancel();
    outgoing.end();
    return;
  }
  outgoing.once("close", cancel);
  // A stream's first event may be far off. One that fails at once can still become a 500.
  const flush = setImmediate(() => outgoing.headersSent || outgoing.flushHeaders());
  try {
    for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
      if (!outgoing.write(chunk.value) && !outgoing.destroyed) await drained(outgoing);
    }
  } finally {
    clearImmediate(flush);
  }
  outgoing.end();
}

/** @param {Outgoing} outgoing */
function drained(outgoing) {
  return new Promise((resolve) => {
    const done = () => resolve(void outgoing.off("drain", done).off("close", done));
    outgoing.on("drain", done).on("close", done);
  });
}

/** @param {Response} response */
function headersOf({ headers, url }) {
  return [...headers].filter(([name]) => !url || !STALE_HEADERS.includes(name));
}

module.exports = { adaptFetch, headersOf };
