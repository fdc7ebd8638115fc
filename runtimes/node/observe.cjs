// Tells the loader how far a response has got, whoever writes it.
"use strict";

const { ServerResponse } = require("node:http");

/**
 * @typedef {object} Observer
 * @property {() => void} onBegin
 * @property {() => void} onLastByte Called before a write that completes the Content-Length.
 * @property {() => void} onEnd
 * @property {(error: unknown) => void} onError
 *
 * @typedef {ServerResponse & {[OBSERVER]?: Observer, [WRITTEN]?: number}} Observed
 */

const OBSERVER = Symbol("observer");
const WRITTEN = Symbol("written");

/** Overrides the methods through which a response is written. */
class ObservedResponse extends ServerResponse {
  /** @type {Observer | undefined} */
  [OBSERVER];
  [WRITTEN] = 0;

  /** @param {[any, any?, any?]} args */
  writeHead(...args) {
    super.writeHead(...args);
    this[OBSERVER]?.onBegin();
    return this;
  }

  flushHeaders() {
    // With no body to come the router takes the headers for the end, so they must be.
    if (isBodiless(this)) end.call(this);
    else super.flushHeaders();
  }

  /** @param {[any, any?, any?]} args */
  write(...args) {
    if (isBodiless(this)) {
      end.call(this);
      callBack(args);
      return true;
    }
    if (count(this, args, false)) this[OBSERVER]?.onLastByte();
    return super.write(...args);
  }

  /** @param {[any?, any?, any?]} args */
  end(...args) {
    if (!isBodiless(this)) {
      count(this, args, true);
    } else if (this.writableEnded) {
      callBack(args);
      return this;
    }
    super.end(...args);
    this[OBSERVER]?.onEnd();
    return this;
  }
}

const { writeHead, flushHeaders, write, end } = ObservedResponse.prototype;

/**
 * @param {Observed} response
 * @param {Observer} observer
 */
function observe(response, observer) {
  // Express replaces the prototype of an app's response, so that gets the methods as its own, as from middleware.
  if (!(response instanceof ObservedResponse)) Object.assign(response, { writeHead, flushHeaders, write, end });
  response[OBSERVER] = observer;
  // Node lets getHeader see what writeHead was given only once some header has been set.
  response.setHeader("X-Simmer", "").removeHeader("X-Simmer");
  response.on("error", observer.onError);
}

/**
 * Holds the body to its Content-Length, since a wrong one would spill into the
 * connection's next response. Node 18's own check refuses correct lengths too.
 * @param {Observed} response
 * @param {any[]} args Those of write or end.
 * @param {boolean} last
 * @returns {boolean} Whether they complete the body.
 */
function count(response, [chunk, encoding], last) {
  const declared = response.getHeader("content-length");
  if (declared === undefined || response.destroyed || response.writableEnded) return false;
  const data = typeof chunk === "function" ? "" : (chunk ?? "");
  const total = (response[WRITTEN] ?? 0) + Buffer.byteLength(data, Buffer.isEncoding(encoding) ? encoding : "utf8");
  const complete = total === Number(declared);
  if (!complete && (last || total > Number(declared))) {
    throw new RangeError(`the body has ${total} bytes, but its Content-Length is ${declared}`);
  }
  response[WRITTEN] = total;
  return complete;
}

/** @param {unknown[]} args Those of a write or an end that has nothing else to do. */
function callBack(args) {
  const callback = args.at(-1);
  if (typeof callback === "function") process.nextTick(callback);
}

/** @param {ServerResponse} response */
function isBodiless({ req, statusCode }) {
  return req.method === "HEAD" || statusCode === 204 || statusCode === 304;
}

module.exports = { ObservedResponse, isBodiless, observe };
