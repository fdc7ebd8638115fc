// Set-Cookie headers, from the arguments of Express's response.cookie.
"use strict";

/**
 * @typedef {object} Options
 * @property {number} [maxAge] In milliseconds.
 * @property {Date} [expires]
 * @property {string} [domain]
 * @property {string} [path]
 * @property {boolean} [httpOnly]
 * @property {boolean} [secure]
 * @property {boolean} [partitioned]
 * @property {boolean | string} [sameSite]
 * @property {boolean} [signed]
 */

/**
 * @param {string} name
 * @param {unknown} value
 * @param {Options} [options]
 */
function formatCookie(name, value, options = {}) {
  const { maxAge, expires, domain, path = "/", httpOnly, secure, partitioned, sameSite, signed } = options;
  if (signed) throw new TypeError("signed cookies are not supported; sign the value yourself");
  const text = typeof value === "object" ? `j:${JSON.stringify(value)}` : String(value);
  const parts = [
    `${name}=${encodeURIComponent(text)}`,
    maxAge !== undefined && `Max-Age=${Math.floor(maxAge / 1000)}`,
    expires && `Expires=${expires.toUTCString()}`,
    domain && `Domain=${domain}`,
    `Path=${path}`,
    httpOnly && "HttpOnly",
    secure && "Secure",
    partitioned && "Partitioned",
    sameSite && `SameSite=${sameSite === true ? "Strict" : sameSite}`,
  ].filter(Boolean);
  if (name.includes("=") || parts.join().includes(";")) throw new TypeError("the cookie's name or options hold a separator");
  return parts.join("; ");
}

module.exports = { formatCookie };
