// Keeps an app's links and redirects under its route's prefix.
"use strict";

const { log } = require("./errors.cjs");

/**
 * @typedef {import("node:http").IncomingMessage} Request
 * @typedef {import("node:http").ServerResponse} Response
 */

let explainedKeepPrefix = false;

/**
 * @param {Request} request
 * @param {Response} response
 * @param {boolean} absolute Whether the app builds whole URLs from one that lacks the prefix.
 */
function mount(request, response, absolute = false) {
  const { headers, url = "/" } = request;
  const kept = headers["x-simmer-kept-prefix"];
  if (kept && !explainedKeepPrefix) response.once("finish", () => explainKeepPrefix(String(kept), response));
  const prefix = String(headers["x-forwarded-prefix"] ?? "").replace(/\/+$/, "");
  if (!/^\/[^/\\]/.test(prefix)) return;

  // What Express and Connect give an app that they mount. The router sends both /app and /app/ as /.
  const [called] = String(headers["x-fission-full-url"] ?? "/").split("?", 1);
  const rest = called.endsWith("/") || kept ? url : url.replace(/^\/(?=\?|$)/, "");
  Object.assign(request, { baseUrl: prefix, originalUrl: prefix + rest });

  const origins = absolute ? [originOf(request), ""] : [""];
  const setHeader = response.setHeader.bind(response);
  response.setHeader = (name, value) =>
    setHeader(name, /^location$/i.test(name) ? underPrefix(String(value), prefix, origins) : value);
}

/**
 * An app that knows nothing of the prefix means its own root by "/".
 * @param {string} location
 * @param {string} prefix
 * @param {string[]} origins Those that the app may have put in front.
 */
function underPrefix(location, prefix, origins) {
  const origin = origins.find((each) => location.startsWith(`${each}/`));
  if (origin === undefined) return location;
  const target = location.slice(origin.length);
  const isUnder = target.startsWith(prefix) && /^([/?#]|$)/.test(target.slice(prefix.length));
  return isUnder || /^\/[/\\]/.test(target) ? location : origin + prefix + target;
}

/** @param {Request} request */
function originOf({ headers }) {
  return new URL(`${headers["x-forwarded-proto"] === "https" ? "https" : "http"}://${headers.host}`).origin;
}

/**
 * Taking the prefix off would be wrong: a guarded /admin beside an open / relies on the whole path.
 * @param {string} prefix
 * @param {Response} response
 */
function explainKeepPrefix(prefix, { statusCode }) {
  // Once the app has answered under the prefix, a 404 is only a 404.
  if (explainedKeepPrefix || (statusCode >= 400 && statusCode !== 404)) return;
  explainedKeepPrefix = true;
  if (statusCode === 404) log(`the app answered 404; with keepPrefix its routes must begin with ${prefix}, or else remove keepPrefix`);
}

module.exports = { mount, originOf };
