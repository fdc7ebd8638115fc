// Finds what a module exports to be served, and adapts it to a call.
"use strict";

const http = require("node:http");
const { createRequire } = require("node:module");
const path = require("node:path");
const { listing } = require("./entry.cjs");
const { LoadError } = require("./errors.cjs");
const { adaptFetch } = require("./fetch.cjs");
const lambda = require("./lambda.cjs");
const { STREAMING } = require("./lambda-stream.cjs");
const { Signature } = require("./signature.cjs");

/**
 * @typedef {import("./instance.cjs").Target} Target
 * @typedef {import("./load.cjs").Load} Load
 * @typedef {import("./signature.cjs").Verdict} Verdict
 * @typedef {{name: string, value: any, holder: any}} Export
 */

const HANDLER_NAMES = ["default", "handler", "main"];
const OTHER_NAMES = ["default", "lambdaHandler", "server", "app", "fetch"];
const CHOICES = {
  function: "(context, callback)",
  websocket: "(ws, clients)",
  http: "(req, res)",
  fetch: "(request) that returns a Response",
  lambda: "(event, context)",
};

/** @type {{kind: string, what: string, matches(value: any): unknown}[]} What is known by its members. */
const OBJECTS = [
  { kind: "server", what: "an HTTP server", matches: (value) => value instanceof http.Server },
  { kind: "fastify", what: "a Fastify app", matches: (value) => value.inject && value.server instanceof http.Server },
  { kind: "koa", what: "a Koa app", matches: (value) => value.callback && Array.isArray(value.middleware) },
  { kind: "express", what: "an Express or Connect app", matches: (value) => value.handle && value.use && value.listen },
  { kind: "router", what: "an Express router", matches: (value) => value.handle && value.use && typeof value === "function" },
  { kind: "fetch", what: "an object with a fetch method", matches: (value) => typeof value.fetch === "function" },
];

/**
 * @param {any} exported A module's namespace.
 * @param {import("./entry.cjs").Entry} entry
 * @returns {Export | undefined}
 */
function findExport(exported, { name, optional }) {
  /** @type {(names: string[], fits: (value: any) => unknown) => Export | undefined} */
  const first = (names, fits) => {
    for (const name of names) {
      // CommonJS's exports, and a default export that is an object, are one level down.
      for (const holder of [exported, exported.default]) {
        const value = holder?.[name];
        if (value && fits(value)) return { name, value, holder };
      }
    }
    return undefined;
  };
  const isFunction = (/** @type {unknown} */ value) => typeof value === "function";
  const isServable = (/** @type {unknown} */ value) =>
    isFunction(value) || value instanceof Promise || OBJECTS.some(({ matches }) => matches(value));
  if (name) return first([name, ...(optional ? ["default"] : [])], isServable);
  return first(HANDLER_NAMES, isFunction) ?? first(OTHER_NAMES, isServable);
}

/**
 * @param {any} exported
 * @param {import("./entry.cjs").Entry} entry
 * @param {boolean} ran Whether the file was run as a program.
 */
function nothingToServe(exported, { file, name }, ran) {
  const functions = Object.entries({ ...exported.default, ...exported })
    .filter(([, value]) => typeof value === "function")
    .map(([key]) => key);
  const problem = name ? `no function named '${name}'` : "no app, and no function as its default, 'handler' or 'main'";
  return new LoadError(
    "HandlerNotFound",
    `${file} ${ran ? "ends without calling listen on an HTTP server, and " : ""}exports ${problem}; ` +
      `export one, or set the handler to ${file.replace(/\.[cm]?[jt]s$/, "")}.EXPORT`,
    `${file} exports these functions: ${listing(functions)}`,
  );
}

/**
 * @param {Export} found
 * @param {Load} load
 * @param {boolean} [adapted] Whether its module imports an adapter for Lambda, whose handlers' parameters mislead.
 * @returns {Verdict | undefined} Nothing if the evidence is not enough.
 */
function classify({ name, value }, load, adapted = false) {
  if (value instanceof Promise) return { kind: "factory", why: "it is the promise of an app" };
  const object = OBJECTS.find(({ matches }) => matches(value));
  const wanted = load.interface === "server" ? "" : load.interface;
  if (object && (!wanted || wanted === (object.kind === "fetch" ? "fetch" : "http") || typeof value !== "function")) {
    return { kind: object.kind, why: `it is ${object.what}` };
  }
  if (wanted) return { kind: wanted, why: "spec.interface says so" };
  if (name === "fetch") return { kind: "fetch", why: "it is exported as fetch" };
  if (name === "lambdaHandler" || STREAMING in value) return { kind: "lambda", why: "it is marked as a handler for AWS Lambda" };
  if (Symbol.for("plugin-meta") in value) return { kind: "plugin", why: "it is a Fastify plugin" };
  if (adapted && name !== "default") return { kind: "lambda", why: "its module imports an adapter for AWS Lambda" };
  return new Signature(value).verdict(name);
}

/**
 * Whether a server that listens may be the one for an export, and not another, such as one for metrics.
 * @param {Export} found
 * @param {string} kind
 * @param {http.Server} server
 */
function mayServe({ value }, kind, server) {
  const listeners = server.listeners("request");
  if (kind === "express" || kind === "http") return listeners.includes(value);
  if (kind === "server" || kind === "fastify") return server === (value.server ?? value);
  return kind !== "koa" || listeners.some(({ name }) => name === "handleRequest");
}

/** @param {string} origin */
function unclear(origin) {
  const choices = Object.entries(CHOICES).map(([name, parameters]) => `${name} for ${parameters}`);
  return new LoadError("LoadFailed", `the parameters of ${origin} do not say how to call it; set spec.interface to ${choices.join(", ")}`);
}

/**
 * @param {Export} found
 * @param {string} kind
 * @param {Load} load
 * @returns {Promise<Target>}
 */
async function adapt({ name, value, holder }, kind, load) {
  const bound = () => Function.prototype.bind.call(value, holder);
  switch (kind) {
    case "function":
    case "websocket":
      return { interface: kind, handler: Object.assign(bound(), { streamBody: value.streamBody }) };
    case "lambda":
    case "lambda-v1":
      // Unless the text of its file gave it away before the import.
      if (process.env.LAMBDA_TASK_ROOT !== load.dir) lambda.setEnvironment(load);
      return { interface: kind, handler: Object.assign(lambda.adapt(value, load, kind === "lambda-v1"), { streamBody: true }) };
    case "fetch":
      return fromListener(kind, adaptFetch(typeof value.fetch === "function" ? value.fetch.bind(value) : bound()));
    case "server":
      return fromServer("http", value);
    case "express":
      return fromListener("http", value);
    case "koa":
      return fromListener("http", value.callback());
    case "fastify":
      await value.ready();
      return fromServer("http", value.server);
    case "plugin": {
      const app = createRequire(load.dir + path.sep)("fastify")();
      app.register(value);
      return adapt({ name, value: app, holder }, "fastify", load);
    }
    case "router":
      return { interface: "http", handler: withNext(value) };
    case "factory": {
      const made = await (typeof value === "function" ? bound()() : value);
      const object = made && OBJECTS.find(({ matches }) => matches(made));
      if (object) return adapt({ name, value: made, holder }, object.kind, load);
      throw new LoadError("HandlerNotFound", `the export '${name}' gives no app; export the app, or set spec.interface`);
    }
    case "http": {
      const signature = new Signature(value);
      if (!signature.needsHelpers()) return fromListener(kind, withNext(bound()));
      const streamBody = value.streamBody ?? !signature.uses(0, ["body", "rawBody"]);
      return { interface: kind, handler: Object.assign(withNext(bound()), { streamBody }) };
    }
    default:
      throw new LoadError(
        "LoadFailed",
        `Node.js has no interface ${kind}; set spec.interface to ${Object.keys(CHOICES).join(", ")}, lambda-v1 or server`,
      );
  }
}

/**
 * @param {string} name
 * @param {import("./instance.cjs").Handler} handler
 * @returns {Target}
 */
function fromListener(name, handler) {
  return { interface: name, handler, app: new http.Server() };
}

/**
 * @param {string} name
 * @param {http.Server} app
 * @returns {Target}
 */
function fromServer(name, app) {
  return { interface: name, handler: (request, response) => app.emit("request", request, response), app };
}

/**
 * Gives middleware an end to its chain.
 * @param {import("./instance.cjs").Handler} handler
 * @returns {import("./instance.cjs").Handler}
 */
function withNext(handler) {
  return (request, response) =>
    handler(request, response, (/** @type {unknown} */ error) => {
      if (error) response.emit("error", error);
      else if (!response.headersSent) response.writeHead(404).end();
    });
}

module.exports = { adapt, classify, findExport, fromServer, mayServe, nothingToServe, unclear };
