// What passes between a router and the loader, and is none of the function's business.
"use strict";

const { timingSafeEqual } = require("node:crypto");

/** @typedef {import("node:http").IncomingMessage} Request */

const PRIVATE_HEADERS = ["x-simmer-token", "x-simmer-params", "expect"];
const FORBIDDEN = "HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";
const LINGER_MS = 2000;

/** @param {Request} request */
function takePrivateHeaders(request) {
  // Node builds both from rawHeaders on first use, so that must come first.
  const { headers, headersDistinct = {} } = request;
  const taken = { token: String(headers["x-simmer-token"] ?? ""), params: String(headers["x-simmer-params"] ?? "") };
  for (const name of PRIVATE_HEADERS) {
    delete headers[name];
    delete headersDistinct[name];
  }
  request.rawHeaders = request.rawHeaders.filter((_, i, all) => !PRIVATE_HEADERS.includes(all[i & ~1].toLowerCase()));
  return taken;
}

/** @param {Request} request */
function requestIdOf({ headers }) {
  return String(headers["x-fission-request-id"] ?? "");
}

/**
 * Ends the connection with answer, but reads what is still on its way:
 * closing on unread data resets, and may lose the answer.
 * @param {Request} request
 * @param {string} answer
 * @returns {undefined}
 */
function refuse(request, answer) {
  const { socket } = request;
  socket.end(answer).resume();
  request.resume();
  setTimeout(() => socket.destroy(), LINGER_MS).unref();
}

/**
 * @param {string} why
 * @param {string} token
 */
function notRun(why, token) {
  return (
    `HTTP/1.1 503 Service Unavailable\r\nX-Simmer-Not-Run: ${why}\r\nX-Simmer-Token: ${token}\r\n` +
    "Content-Length: 0\r\nConnection: close\r\n\r\n"
  );
}

/**
 * @param {string} given
 * @param {string} secret
 */
function isEqual(given, secret) {
  const [a, b] = [Buffer.from(given), Buffer.from(secret)];
  return a.length === b.length && timingSafeEqual(a, b);
}

module.exports = { FORBIDDEN, isEqual, notRun, refuse, requestIdOf, takePrivateHeaders };
