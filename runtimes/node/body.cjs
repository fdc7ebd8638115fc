// Parses the bodies that Fission's Node.js runtime parses, and leaves the rest as streams.
"use strict";

const { promisify } = require("node:util");
const { CallError, LoadError } = require("./errors.cjs");
const { BINARY } = require("./media.cjs");
const { parseQuery } = require("./request.cjs");

/** @typedef {import("./request.cjs").Request} Request */

const DEFAULT_LIMIT = "16mb";
const UNITS = ["b", "kb", "mb", "gb"];

/** @param {string | undefined} setting A size such as "500kb". */
function bodyLimit(setting) {
  const size = /^(\d+(?:\.\d+)?) *([kmg]?b)?$/.exec((setting || DEFAULT_LIMIT).trim().toLowerCase());
  if (!size) throw new LoadError("LoadFailed", "BODY_PARSER_LIMIT is not a size; write it as 500kb or 64mb");
  return Math.floor(Number(size[1]) * 1024 ** UNITS.indexOf(size[2] ?? "b"));
}

/** @param {import("node:http").IncomingMessage} request */
function hasBody({ headers }) {
  return "transfer-encoding" in headers || Number(headers["content-length"]) > 0;
}

/**
 * Sets request.body and request.rawBody, if the body is of a type that is parsed.
 * @param {Request} request
 * @param {number} limit
 */
async function parseBody(request, limit) {
  const contentType = request.headers["content-type"] || BINARY;
  const parse = parserFor(contentType.split(";")[0].trim().toLowerCase());
  if (!parse) return;
  if (Number(request.headers["content-length"]) > limit) throw tooLarge(limit);

  const bytes = await decompress(await read(request, limit), request.headers["content-encoding"], limit);
  request.rawBody = bytes;
  if (bytes.length > 0) request.body = parse(bytes, /;\s*charset="?([^";\s]+)/i.exec(contentType)?.[1]);
}

/**
 * @param {string} type
 * @returns {((bytes: Buffer, charset?: string) => unknown) | undefined}
 */
function parserFor(type) {
  if (type === "application/json" || type.endsWith("+json")) return parseJSON;
  if (type === "application/x-www-form-urlencoded") return (bytes, charset) => parseQuery(decode(bytes, charset));
  if (type.startsWith("text/")) return decode;
  if (type === BINARY) return (bytes) => bytes;
  return undefined;
}

/**
 * @param {Buffer} bytes
 * @param {string} [charset]
 */
function parseJSON(bytes, charset) {
  const text = decode(bytes, charset);
  try {
    return JSON.parse(text);
  } catch (error) {
    const { message } = /** @type {SyntaxError} */ (error);
    throw new CallError(400, "BadRequest", `the request's body is not valid JSON: ${message}`);
  }
}

/**
 * Drops a byte order mark too.
 * @param {Buffer} bytes
 */
function decode(bytes, charset = "utf-8") {
  try {
    return new TextDecoder(charset).decode(bytes);
  } catch {
    throw new CallError(415, "BadRequest", `the charset ${charset} is not supported; send UTF-8`);
  }
}

/**
 * @param {Request} request
 * @param {number} limit
 * @returns {Promise<Buffer>}
 */
function read(request, limit) {
  return new Promise((resolve, reject) => {
    /** @type {Buffer[]} */
    const chunks = [];
    let size = 0;
    request.on("data", (chunk) => {
      size += chunk.length;
      if (size <= limit) chunks.push(chunk);
      else if (size - chunk.length <= limit) reject(tooLarge(limit));
    });
    request.on("end", () => resolve(Buffer.concat(chunks)));
    request.on("error", () => reject(new CallError(400, "BadRequest", "the request's body ended early")));
  });
}

/**
 * @param {Buffer} bytes
 * @param {string | undefined} encoding
 * @param {number} limit
 */
async function decompress(bytes, encoding, limit) {
  if (!encoding || encoding === "identity") return bytes;
  const zlib = require("node:zlib");
  try {
    /** @type {(bytes: Buffer, options: {maxOutputLength: number}) => Promise<Buffer>} */
    const expand = promisify(encoding === "br" ? zlib.brotliDecompress : zlib.unzip);
    return await expand(bytes, { maxOutputLength: limit });
  } catch (error) {
    if (error instanceof RangeError) throw tooLarge(limit);
    throw new CallError(400, "BadRequest", `the request's body is not valid ${encoding}; use gzip, deflate or br`);
  }
}

/** @param {number} limit */
function tooLarge(limit) {
  const remedy = "raise BODY_PARSER_LIMIT, or set streamBody on the function";
  return new CallError(413, "BodyTooLarge", `the request's body exceeds ${limit} bytes; ${remedy}`);
}

module.exports = { bodyLimit, hasBody, parseBody };
