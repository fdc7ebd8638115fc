// Tells the loader how far a response has got, whoever writes it.
"use strict";

/**
 * @typedef {object} Observer
 * @property {() => void} onBegin
 * @property {() => void} onLastByte Called before a write that completes the Content-Length.
 * @property {() => void} onEnd
 * @property {(error: unknown) => void} onError
 */

/**
 * Wraps the response's own methods, as middleware does, since Express replaces its prototype.
 * @param {import("node:http").ServerResponse} response
 * @param {Observer} observer
 */
function observe(response, observer) {
  /** @type {(method: string, args: unknown[]) => any} */
  const inherited = (method, args) => Object.getPrototypeOf(response)[method].apply(response, args);
  let written = 0;

  /**
   * Holds the body to its Content-Length, since a wrong one would spill into the
   * connection's next response. Node 18's own check refuses correct lengths too.
   * @param {any[]} args Those of write or end.
   * @param {boolean} last
   * @returns {boolean} Whether they complete the body.
   */
  function count([chunk, encoding], last) {
    const declared = response.getHeader("content-length");
    if (declared === undefined || response.destroyed || response.writableEnded) return false;
    const data = typeof chunk === "function" ? "" : (chunk ?? "");
    const total = written + Buffer.byteLength(data, Buffer.isEncoding(encoding) ? encoding : "utf8");
    const complete = total === Number(declared);
    if (!complete && (last || total > Number(declared))) {
      throw new RangeError(`the body has ${total} bytes, but its Content-Length is ${declared}`);
    }
    written = total;
    return complete;
  }

  /** @param {any[]} args */
  function end(...args) {
    if (!isBodiless(response)) count(args, true);
    else if (response.writableEnded) return skip(args, response);
    inherited("end", args);
    observer.onEnd();
    return response;
  }

  response.end = end;
  response.writeHead = (/** @type {any[]} */ ...args) => {
    inherited("writeHead", args);
    observer.onBegin();
    return response;
  };
  // With no body to come the router takes the headers for the end, so they must be.
  response.flushHeaders = () => void (isBodiless(response) ? end() : inherited("flushHeaders", []));
  response.write = (/** @type {any[]} */ ...args) => {
    if (isBodiless(response)) {
      end();
      return skip(args, true);
    }
    if (count(args, false)) observer.onLastByte();
    return inherited("write", args);
  };
  // Node lets getHeader see what writeHead was given only once some header has been set.
  response.setHeader("X-Simmer", "").removeHeader("X-Simmer");
  response.on("error", observer.onError);
}

/**
 * Stands in for a write or an end that has nothing to do but call back.
 * @template T
 * @param {unknown[]} args
 * @param {T} result
 */
function skip(args, result) {
  const callback = args.at(-1);
  if (typeof callback === "function") process.nextTick(callback);
  return result;
}

/** @param {import("node:http").ServerResponse} response */
function isBodiless({ req, statusCode }) {
  return req.method === "HEAD" || statusCode === 204 || statusCode === 304;
}

module.exports = { isBodiless, observe };
