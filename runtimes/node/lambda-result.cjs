// Makes an HTTP response of what a Lambda handler returns.
"use strict";

const { asText } = require("./lambda-event.cjs");

/** @typedef {import("node:http").ServerResponse} Response */

const FRAMING = ["connection", "keep-alive", "transfer-encoding"];

/** The result is one that API Gateway would refuse too. */
class MalformedResultError extends Error {}

/**
 * @param {unknown} result
 * @param {Response} response
 * @param {boolean} firstFormat
 * @param {boolean} triggered
 */
function sendResult(result, response, firstFormat, triggered) {
  const payload = JSON.stringify(result) ?? "null";
  // Through JSON, as on Lambda: toJSON applies, and what is undefined goes.
  const members = payload.startsWith("{") ? JSON.parse(payload) : {};
  if (triggered && members.batchItemFailures?.length > 0) {
    throw new Error("the result lists the message in batchItemFailures");
  }
  const inferred = (members.statusCode ?? null) === null;
  if (inferred && firstFormat && !triggered) {
    throw new MalformedResultError("the result has no statusCode, which lambda-v1 needs");
  }
  if (response.headersSent) return; // The loader has answered for an uncaught exception.
  const body = inferred ? Buffer.from(payload) : decodeBody(members);
  if (!inferred) setHead(members, response);
  if (body.length > 0 && !response.hasHeader("content-type")) response.setHeader("Content-Type", "application/json");
  // Only the answer to HEAD has a length that its body does not tell.
  if (response.statusCode === 204 || response.statusCode === 304) {
    response.removeHeader("Content-Length");
  } else if (response.req.method !== "HEAD" || (body.length > 0 && !response.hasHeader("content-length"))) {
    response.setHeader("Content-Length", body.length);
  }
  response.end(body);
}

/**
 * Sets the status and the headers of a result, or of a stream's prelude.
 * @param {Record<string, any>} members
 * @param {Response} response
 */
function setHead(members, response) {
  const status = asText(members.statusCode ?? 200);
  if (!/^[2-5]\d\d$/.test(status)) {
    throw new MalformedResultError(`the statusCode is ${status.slice(0, 60)}; give one from 200 to 599`);
  }
  response.statusCode = Number(status);
  for (const group of [members.multiValueHeaders ?? {}, members.headers ?? {}, { "Set-Cookie": members.cookies ?? [] }]) {
    if (typeof group !== "object" || Array.isArray(group)) {
      throw new MalformedResultError("headers and multiValueHeaders must be objects");
    }
    for (const [name, values] of Object.entries(group)) {
      if (FRAMING.includes(name.toLowerCase())) continue;
      // Adapters give a header in more than one of these places.
      const given = [response.getHeader(name) ?? []].flat().map(String);
      const more = [values].flat().filter((value) => value !== null).map(headerText);
      const all = [...given, ...more.filter((value) => !given.includes(value))];
      if (all.length > 0) response.setHeader(name, all.length === 1 ? all[0] : all);
    }
  }
}

/**
 * Text beyond Latin-1 goes out as UTF-8 instead of failing the call.
 * @param {unknown} value
 */
function headerText(value) {
  const text = asText(value);
  return /[\u0100-\uffff]/.test(text) ? Buffer.from(text).toString("latin1") : text;
}

/** @param {Record<string, any>} members */
function decodeBody({ body, isBase64Encoded }) {
  const text = asText(body ?? "");
  if (isBase64Encoded !== true && isBase64Encoded !== "true") return Buffer.from(text);
  if (/[^A-Za-z0-9+/=\r\n]|=[^=\r\n]/.test(text)) {
    throw new MalformedResultError("isBase64Encoded is true, but the body is not base64");
  }
  return Buffer.from(text, "base64");
}

module.exports = { MalformedResultError, sendResult, setHead };
