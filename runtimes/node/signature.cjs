// Tells a function's interface from its parameters: their names, and what its code does with them.
"use strict";

const { makesApp } = require("./source.cjs");

/**
 * @typedef {{kind: string, why: string}} Verdict The kind is an interface, "plugin" or "factory".
 * @typedef {{name: string, keys: string[]}} Parameter One that is destructured has no name.
 */

// One that is never closed matches too, or the search for its end would begin again at each that follows.
const COMMENT_OR_STRING = /\/\/.*|\/\*[^]*?(?:\*\/|$)|"[^"\\\n]*(?:\\.[^"\\\n]*)*"?|'[^'\\\n]*(?:\\.[^'\\\n]*)*'?|`[^`\\]*(?:\\[^][^`\\]*)*`?|\\./g;
const LONE_PARAMETER = /^(?:async\s+)?([\w$]+)\s*(?==>)/;
const LEADING_NAME = /^[\w$]*/;
const CONTEXT_NAME = /^(context|ctx)$/;
const EVENT_NAME = /^(event|evt)$/;

const CONTEXT = ["request", "response"];
const EVENT = [
  ...["httpMethod", "isBase64Encoded", "pathParameters", "queryStringParameters", "rawPath", "rawQueryString"],
  ...["Records", "requestContext", "routeKey"],
];
const LAMBDA_CONTEXT = ["awsRequestId", "callbackWaitsForEmptyEventLoop", "functionName", "getRemainingTimeInMillis", "succeed"];
const FETCH_REQUEST = ["arrayBuffer", "body", "formData", "headers", "json", "method", "signal", "text", "url"];
const NODE_RESPONSE = ["end", "setHeader", "statusCode", "write", "writeHead"];
const RESPONSE_HELPERS = ["append", "cookie", "header", "json", "redirect", "send", "sendFile", "sendStatus", "set", "status", "type"];
const REQUEST_HELPERS = ["body", "get", "header", "hostname", "ip", "is", "params", "path", "query", "rawBody"];

class Signature {
  /** @type {Parameter[]} */
  parameters;
  #source;
  #body;

  /** @param {Function} code */
  constructor(code) {
    this.#source = Function.prototype.toString.call(code).replace(COMMENT_OR_STRING, blank);
    const { list, body } = split(this.#source);
    this.#body = body;
    this.parameters = list.map((text) => ({
      name: LEADING_NAME.exec(text)?.[0] ?? "",
      keys: text.startsWith("{") ? keysOf(text) : [],
    }));
  }

  /**
   * @param {number} index
   * @param {RegExp} names
   */
  isNamed(index, names) {
    return names.test(this.parameters[index]?.name.replace(/^_+/, "") ?? "");
  }

  /**
   * Returns the first of those members that the code takes from a parameter.
   * @param {number} index
   * @param {string[]} members
   */
  uses(index, members) {
    const parameter = this.parameters[index];
    if (!parameter?.name) return parameter?.keys.find((key) => members.includes(key));
    const name = parameter.name.replaceAll("$", "\\$");
    const use = new RegExp(String.raw`(?<![\w$.])${name}\s*\??\.\s*(\w+)|(\{[^{}]*\})\s*=\s*${name}(?![\w$.])`, "g");
    for (const [, member, pattern] of this.#body.matchAll(use)) {
      const used = (pattern ? keysOf(pattern) : [member]).find((key) => members.includes(key));
      if (used) return used;
    }
    return undefined;
  }

  /** @param {number} index */
  calls(index) {
    const name = this.parameters[index]?.name.replaceAll("$", "\\$");
    return Boolean(name) && new RegExp(String.raw`(?<![\w$.])${name}\(`).test(this.#body);
  }

  /**
   * @param {string} exportName
   * @returns {Verdict | undefined} Nothing if the evidence is wanting or mixed.
   */
  verdict(exportName) {
    const count = this.parameters.length;
    const takes = `it takes (${this.parameters.map(({ name, keys }) => name || (keys.length ? `{${keys.join(", ")}}` : "...")).join(", ")})`;
    const is = (/** @type {string} */ kind, more = "") => ({ kind, why: takes + more });
    const using = (/** @type {string} */ kind, /** @type {number} */ index, /** @type {string[]} */ members) => {
      const member = this.uses(index, members);
      return member ? is(kind, this.parameters[index].name && ` and uses ${this.parameters[index].name}.${member}`) : undefined;
    };

    // What the manual has always documented comes first.
    if (this.isNamed(0, CONTEXT_NAME) || (count === 0 && !makesApp(this.#source))) return is("function");
    const context = using("function", 0, CONTEXT);
    if (context) return context;
    if (count < 2 && makesApp(this.#source) && /\breturn\b|^\s*=>\s*[^\s{]/.test(this.#body)) {
      return { kind: "factory", why: "it is a function that makes an app" };
    }
    if (this.isNamed(0, /^(fastify|app|instance|server)$/) && this.isNamed(1, /^(opts|options|)$/)) {
      if (this.isNamed(0, /^fastify$/) || this.uses(0, ["get", "post", "register", "route"])) return is("plugin");
    }
    const named = exportName !== "default" && exportName !== "main";
    if (this.isNamed(0, EVENT_NAME) && (this.isNamed(1, CONTEXT_NAME) || (count === 1 && named))) return is("lambda");
    if (this.isNamed(1, /^(res|resp|response)$/)) return is("http");
    if (this.isNamed(0, /^(req|request)$/) && this.isNamed(1, /^env$/)) return is("fetch");

    const lambda = using("lambda", 0, EVENT) ?? using("lambda", 1, LAMBDA_CONTEXT);
    if (lambda) return lambda;
    if (count > 1 && (this.calls(1) || this.isNamed(1, /^(callback|cb|done)$/))) return is("function");
    if (count > 1 && this.isNamed(0, /^(ws|sock|socket|websocket)$/i)) return is("websocket");
    const http = using("http", 1, [...NODE_RESPONSE, "json", "send", "status"]);
    if (http) return http;
    // A context has none of these, so the function cannot have worked with one.
    const member = this.uses(0, FETCH_REQUEST);
    if (member || count > 1) {
      if (/\bstatusCode\s*:/.test(this.#body)) return is("lambda", " and returns a statusCode");
      if (/\bResponse\b/.test(this.#body)) return is("fetch", " and returns a Response");
    }
    if (member && this.isNamed(0, EVENT_NAME)) return using("lambda", 0, FETCH_REQUEST);
    if (count > 1 && this.uses(0, ["on", "send"]) && !this.isNamed(0, /^(req|request)$/)) return is("function");

    const foreign = count > 1 && (exportName === "handler" || this.isNamed(0, /^(event|evt|req|request)$/));
    const lacking = member && this.isNamed(0, /^(req|request|)$/);
    return foreign || lacking ? undefined : is("function", count > 1 ? ", which marks it as nothing else" : "");
  }

  /** Whether a (request, response) handler relies on what Express adds to them. */
  needsHelpers() {
    return Boolean(this.uses(0, REQUEST_HELPERS) ?? this.uses(1, RESPONSE_HELPERS));
  }
}

/**
 * Empties a comment or a string. A template holds code, and what is not closed was part of a regular expression.
 * @param {string} text
 */
function blank(text) {
  if (text.startsWith("//") || (text.startsWith("/*") && text.endsWith("*/"))) return " ";
  if (/^["'](?:express|fastify)["']$/.test(text)) return text; // What a factory requires.
  return /^["']/.test(text) && text.endsWith(text[0]) ? '""' : text;
}

/**
 * @param {string} source A function's, without its comments and strings.
 * @returns {{list: string[], body: string}} The text of each parameter, and what follows them.
 */
function split(source) {
  const lone = LONE_PARAMETER.exec(source);
  if (lone) return { list: [lone[1]], body: source.slice(lone[0].length) };
  const list = [];
  let start = source.indexOf("(") + 1;
  let end = start;
  for (let depth = 1; start > 0 && depth > 0 && end < source.length; end++) {
    if ("([{".includes(source[end])) depth++;
    else if (")]}".includes(source[end])) depth--;
    if (depth === 0 || (depth === 1 && source[end] === ",")) {
      list.push(source.slice(start, end).trim());
      start = end + 1;
    }
  }
  return { list: list.filter(Boolean), body: source.slice(end) };
}

/** @param {string} pattern Such as "{ a, b: { c } = {} }", whose keys are a and b. */
function keysOf(pattern) {
  return split(`(${pattern.slice(1)}`).list.flatMap((text) => /^\w+/.exec(text) ?? []);
}

module.exports = { Signature };
