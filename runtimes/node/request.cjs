// Node's request, with the everyday helpers of Express's.
"use strict";

const { IncomingMessage } = require("node:http");
const querystring = require("node:querystring");
const { mediaType } = require("./media.cjs");

// These are between the router and the loader; the function must not see them.
const PRIVATE_HEADERS = ["x-simmer-token", "x-simmer-params", "expect"];
const LINGER_MS = 2000;

/** @type {WeakMap<object, () => boolean>} */
const takesWebSockets = new WeakMap();
const asksToUpgrade = Symbol("asksToUpgrade");

/** @param {string} encoded */
function parseQuery(encoded) {
  return querystring.parse(encoded, "&", "=", { maxKeys: 0 });
}

class Request extends IncomingMessage {
  /** @type {any} */
  body = {};
  /** @type {Buffer | undefined} The bytes that body was parsed from, as signatures need them. */
  rawBody;
  /** @type {querystring.ParsedUrlQuery} */
  params = {};
  /** @type {querystring.ParsedUrlQuery} */
  query = {};
  path = "";
  originalUrl = "";

  /**
   * @param {object} socket
   * @param {() => boolean} offered Whether the function takes a WebSocket on that connection.
   */
  static offerWebSockets(socket, offered) {
    takesWebSockets.set(socket, offered);
  }

  /**
   * Fills in the fields above, and hides the router's headers.
   * @returns {string} The token that the request came with.
   */
  takePrivateHeaders() {
    // Node builds both from rawHeaders on first use, so that must come first.
    const { headers, headersDistinct = {} } = this;
    const token = String(headers["x-simmer-token"] ?? "");
    this.params = parseQuery(String(headers["x-simmer-params"] ?? ""));
    for (const name of PRIVATE_HEADERS) {
      delete headers[name];
      delete headersDistinct[name];
    }
    this.rawHeaders = this.rawHeaders.filter((_, i, all) => !PRIVATE_HEADERS.includes(all[i & ~1].toLowerCase()));

    this.originalUrl = this.url ?? "";
    [this.path] = this.originalUrl.split("?", 1);
    // Node 18 lets unescaped UTF-8 through, as Latin-1.
    this.query = parseQuery(Buffer.from(this.originalUrl.slice(this.path.length + 1), "latin1").toString());
    return token;
  }

  /**
   * Ends the connection with answer, but reads what is still on its way:
   * closing on unread data resets, and may lose the answer.
   * @param {string} answer
   * @returns {undefined}
   */
  refuse(answer) {
    const { socket } = this;
    socket.end(answer).resume();
    this.resume();
    setTimeout(() => socket.destroy(), LINGER_MS).unref();
  }

  get requestId() {
    return String(this.headers["x-fission-request-id"] ?? "");
  }

  get hostname() {
    return this.headers.host?.replace(/:\d+$/, "");
  }

  get protocol() {
    return this.headers["x-forwarded-proto"] === "https" ? "https" : "http";
  }

  get secure() {
    return this.protocol === "https";
  }

  /** The caller's address, as far as the router can vouch for it. */
  get ip() {
    return String(this.headers["x-real-ip"] ?? this.socket.remoteAddress);
  }

  /** @param {string} name */
  get(name) {
    const lower = name.toLowerCase();
    return this.headers[lower === "referrer" ? "referer" : lower];
  }

  /** @param {string} name */
  header(name) {
    return this.get(name);
  }

  /**
   * Returns the first of types, such as "json" or "text/*", that the body has, or false.
   * @param {...(string | string[])} types
   */
  is(...types) {
    const actual = this.headers["content-type"]?.split(";")[0].trim().toLowerCase();
    const matches = (/** @type {string} */ type) =>
      type.endsWith("/*") ? actual?.startsWith(type.slice(0, -1)) : actual === mediaType(type);
    return types.flat().find(matches) ?? false;
  }
}

// Node asks this property whether to give up parsing HTTP. Any upgrade that the
// function does not take, such as curl's h2c, stays an ordinary request.
Object.defineProperty(Request.prototype, "upgrade", {
  set(value) {
    this[asksToUpgrade] = value;
  },
  get() {
    if (!this[asksToUpgrade] || this.headers.upgrade?.toLowerCase() !== "websocket") return false;
    return takesWebSockets.get(this.socket)?.() ?? false;
  },
});

module.exports = { Request, parseQuery };
