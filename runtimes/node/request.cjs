// Node's request, with the everyday helpers of Express's.
"use strict";

const { IncomingMessage } = require("node:http");
const querystring = require("node:querystring");
const { mediaType } = require("./media.cjs");
const { requestIdOf } = require("./protocol.cjs");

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
   * Fills in the fields above.
   * @param {string} params The route's, as a query.
   */
  parseTarget(params) {
    this.params = parseQuery(params);
    this.originalUrl = this.url ?? "";
    [this.path] = this.originalUrl.split("?", 1);
    // Node 18 lets unescaped UTF-8 through, as Latin-1.
    this.query = parseQuery(Buffer.from(this.originalUrl.slice(this.path.length + 1), "latin1").toString());
  }

  get requestId() {
    return requestIdOf(this);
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
