// Lambda's response streaming, and the global awslambda through which handlers ask for it.
"use strict";

const { Writable, finished } = require("node:stream");
const { MalformedResultError, setHead } = require("./lambda-result.cjs");

/** @typedef {import("node:http").ServerResponse} Response */

/** Marks a handler that streams. Libraries know it by this name. */
const STREAMING = Symbol.for("aws.lambda.runtime.handler.streaming");
// A stream of this type begins with a prelude: its status and headers as JSON, and a delimiter.
const PRELUDE_TYPE = "application/vnd.awslambda.http-integration-response";
const DELIMITER = Buffer.alloc(8);
const MAX_PRELUDE_BYTES = 128 * 1024;

const awslambda = {
  /** @param {Function} handler */
  streamifyResponse: (handler) => Object.assign(handler, { [STREAMING]: "response" }),
  HttpResponseStream: {
    /**
     * @param {ResponseStream} stream
     * @param {object} prelude
     */
    from(stream, prelude) {
      stream.setContentType(PRELUDE_TYPE);
      stream.write(Buffer.concat([Buffer.from(JSON.stringify(prelude)), DELIMITER]));
      return stream;
    },
  },
};

/** A streaming handler's second argument. */
class ResponseStream extends Writable {
  #response;
  #type = "application/octet-stream";
  /** @type {Buffer | undefined} What has come of the prelude, until it is whole. */
  #prelude;

  /** @param {Response} response */
  constructor(response) {
    super();
    this.#response = response;
  }

  /** @param {string} type */
  setContentType(type) {
    if (type === PRELUDE_TYPE) this.#prelude = Buffer.alloc(0);
    else this.#type = type;
  }

  /** @type {Writable["_write"]} */
  _write(chunk, _, callback) {
    try {
      const rest = this.#prelude ? this.#takePrelude(Buffer.concat([this.#prelude, chunk])) : chunk;
      // Until the body begins, an error can still become a 500.
      if (rest === undefined || this.#response.writableEnded) callback();
      else if (this.#typed().write(rest)) callback();
      else this.#response.once("drain", callback);
    } catch (error) {
      callback(/** @type {Error} */ (error));
    }
  }

  /** @type {Writable["_final"]} */
  _final(callback) {
    if (this.#prelude) throw new MalformedResultError("the stream ended within its prelude");
    if (!this.#response.writableEnded) this.#typed().end();
    callback();
  }

  /**
   * @param {Buffer} bytes
   * @returns {Buffer | undefined} What follows the prelude, if anything does.
   */
  #takePrelude(bytes) {
    const end = bytes.indexOf(DELIMITER);
    this.#prelude = end < 0 ? bytes : undefined;
    if (end < 0) {
      if (bytes.length > MAX_PRELUDE_BYTES) throw new MalformedResultError("the stream's prelude exceeds 128 KiB");
      return undefined;
    }
    setHead(JSON.parse(bytes.toString("utf8", 0, end)), this.#response);
    return bytes.length > end + DELIMITER.length ? bytes.subarray(end + DELIMITER.length) : undefined;
  }

  #typed() {
    const response = this.#response;
    return response.headersSent || response.hasHeader("content-type") ? response : response.setHeader("Content-Type", this.#type);
  }
}

/**
 * Settles once the handler has returned and its stream has ended, or either has failed.
 * @param {(...args: any[]) => any} handler
 * @param {unknown} event
 * @param {object} context
 * @param {Response} response
 */
async function callStreaming(handler, event, context, response) {
  const stream = new ResponseStream(response);
  let left = false;
  response.once("close", () => {
    left = !stream.writableEnded;
    stream.destroy();
  });
  const ended = new Promise((resolve, reject) => {
    finished(stream, (error) => (error && !response.destroyed && !left ? reject(error) : resolve(undefined)));
  });
  try {
    await Promise.all([ended, (async () => handler(event, stream, context))()]);
  } catch (error) {
    // A pipeline fails when the caller leaves, and that is not the function's fault.
    if (!left) throw error;
  }
}

module.exports = { STREAMING, awslambda, callStreaming };
