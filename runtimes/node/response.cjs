// Node's response, with the everyday helpers of Express's.
"use strict";

const fs = require("node:fs");
const { STATUS_CODES } = require("node:http");
const path = require("node:path");
const { Readable } = require("node:stream");
const { formatCookie } = require("./cookie.cjs");
const { BINARY, mediaType } = require("./media.cjs");
const { ObservedResponse, isBodiless } = require("./observe.cjs");

class Response extends ObservedResponse {
  locals = {};
  #streaming = false;

  /** @param {[import("node:http").IncomingMessage]} args */
  constructor(...args) {
    super(...args);
    this.on("pipe", () => (this.#streaming = true));
  }

  /** Whether something has been sent, or a stream is about to. */
  get answering() {
    return this.headersSent || this.#streaming;
  }

  /** @param {number | string} code */
  status(code) {
    const status = Number(code);
    if (!Number.isInteger(status) || status < 200 || status > 999) {
      throw new RangeError(`${code} is not the status of a final HTTP response`);
    }
    this.statusCode = status;
    return this;
  }

  /**
   * @param {string | Record<string, unknown>} name A header, or an object of them.
   * @param {unknown} [value]
   */
  set(name, value) {
    if (typeof name !== "string") {
      for (const [key, each] of Object.entries(name)) this.set(key, each);
    } else if (name.toLowerCase() === "content-type") {
      const needsCharset = /^(text\/|application\/(json|javascript)$)/.test(String(value));
      this.setHeader(name, needsCharset && !/charset=/i.test(String(value)) ? `${value}; charset=utf-8` : `${value}`);
    } else if (value !== undefined) {
      this.setHeader(name, Array.isArray(value) ? value.map(headerText) : headerText(value));
    }
    return this;
  }

  /**
   * @param {string | Record<string, unknown>} name
   * @param {unknown} [value]
   */
  header(name, value) {
    return this.set(name, value);
  }

  /** @param {string} name */
  get(name) {
    return this.getHeader(name);
  }

  /**
   * @param {string} name
   * @param {string | string[]} value
   */
  append(name, value) {
    return this.set(name, [this.getHeader(name) ?? [], value].flat());
  }

  /**
   * @param {string} name
   * @param {unknown} value
   * @param {import("./cookie.cjs").Options} [options]
   */
  cookie(name, value, options) {
    return this.append("Set-Cookie", formatCookie(name, value, options));
  }

  /**
   * @param {string} name
   * @param {import("./cookie.cjs").Options} [options]
   */
  clearCookie(name, options) {
    return this.cookie(name, "", { ...options, maxAge: undefined, expires: new Date(0) });
  }

  /**
   * @param {string} file
   * @param {{root?: string}} [options]
   */
  sendFile(file, { root } = {}) {
    if (file.split("/").includes("..")) return this.sendStatus(403);
    const absolute = path.resolve(path.join(root ?? "", file));
    if (!fs.existsSync(absolute) || !fs.statSync(absolute).isFile()) return this.sendStatus(404);
    return this.#defaultType(path.extname(absolute)).#sendStream(fs.createReadStream(absolute));
  }

  /** @param {string} type */
  type(type) {
    return this.set("Content-Type", mediaType(type));
  }

  /** @param {string} url */
  location(url) {
    // Escapes what a URL cannot hold, and leaves alone what is escaped already.
    return this.set("Location", url.replace(/[^\x21-\x7e]+|["<>`]|%(?![\da-f]{2})/gi, encodeURIComponent));
  }

  /** @param {[string] | [number, string]} args */
  redirect(...args) {
    const [status, url] = args.length === 1 ? [302, args[0]] : args;
    this.status(status).location(url).type("text");
    return this.send(`${STATUS_CODES[status]}. Redirecting to ${this.get("Location")}`);
  }

  /** @param {number} code */
  sendStatus(code) {
    return this.status(code).type("text").send(STATUS_CODES[code] ?? String(code));
  }

  /** @param {unknown} value */
  json(value) {
    return this.#defaultType("json").#sendBytes(Buffer.from(JSON.stringify(value) ?? ""));
  }

  /** @param {any} [body] */
  send(body) {
    if (body === undefined || body === null) return this.#sendBytes(Buffer.alloc(0));
    if (typeof body === "string") return this.#defaultType("html").#sendBytes(Buffer.from(body));
    if (body instanceof ArrayBuffer) return this.#defaultType(BINARY).#sendBytes(Buffer.from(body));
    if (ArrayBuffer.isView(body)) {
      return this.#defaultType(BINARY).#sendBytes(Buffer.from(body.buffer, body.byteOffset, body.byteLength));
    }
    if (typeof body.pipe === "function") return this.#sendStream(body);
    if (typeof body.getReader === "function") return this.#sendStream(Readable.fromWeb(body));
    if (body[Symbol.asyncIterator] || body[Symbol.toStringTag] === "Generator") {
      return this.#sendStream(Readable.from(body, { highWaterMark: 1 }));
    }
    return this.json(body);
  }

  /** @param {string} type */
  #defaultType(type) {
    return this.hasHeader("content-type") ? this : this.type(type);
  }

  /** @param {Buffer} bytes */
  #sendBytes(bytes) {
    this.removeHeader("Transfer-Encoding");
    if (this.statusCode === 204 || this.statusCode === 304) {
      this.removeHeader("Content-Type");
      this.removeHeader("Content-Length");
    } else {
      this.setHeader("Content-Length", bytes.length);
    }
    return isBodiless(this) ? this.end() : this.end(bytes);
  }

  /**
   * Not pipeline(), which would destroy the response while it can still become a 500.
   * @param {Readable} stream
   */
  #sendStream(stream) {
    this.#streaming = true;
    this.#defaultType(BINARY);
    stream.on("error", (error) => this.destroyed || this.emit("error", error));
    stream.on("close", () => {
      const cutShort = stream.readableEnded === false && !this.writableEnded && !this.destroyed;
      if (cutShort) this.emit("error", new Error("the response's stream closed before its end"));
    });
    if (this.destroyed) stream.destroy?.();
    else this.on("close", () => stream.destroy?.());
    if (isBodiless(this)) return this.end();
    return stream.pipe(this);
  }
}

/**
 * Text beyond Latin-1 goes out as UTF-8 instead of failing the call.
 * @param {unknown} value
 */
function headerText(value) {
  const text = String(value);
  return /[\u0100-\uffff]/.test(text) ? Buffer.from(text).toString("latin1") : text;
}

module.exports = { Response };
