// The ways in which a load or a call goes wrong, and how they are told.
"use strict";

const path = require("node:path");
const { pathToFileURL } = require("node:url");
const { inspect } = require("node:util");
const vm = require("node:vm");
const { writeError } = require("./output.cjs");

const MAX_DETAIL_BYTES = 4096;

/** A call that fails for a reason which the caller may be told. */
class CallError extends Error {
  /**
   * @param {number} status
   * @param {string} reason
   * @param {string} message
   */
  constructor(status, reason, message) {
    super(message);
    this.status = status;
    this.reason = reason;
  }

  /** @param {string} requestId */
  body(requestId) {
    return `${JSON.stringify({ reason: this.reason, message: this.message, requestId })}\n`;
  }
}

/** Anonymous callers see the summary, so source and exception text go in the detail. */
class LoadError extends Error {
  /**
   * @param {string} reason
   * @param {string} summary
   */
  constructor(reason, summary, detail = "") {
    super(summary);
    this.reason = reason;
    this.summary = summary;
    const head = Buffer.from(detail).subarray(0, MAX_DETAIL_BYTES);
    this.detail = head.toString().replace(/\uFFFD$/, "");
  }
}

/** @param {string} message */
function log(message, requestId = "") {
  writeError(requestId, `simmer: ${message}\n`);
}

/**
 * Returns the stack trace without the frames of the loader and of Node itself.
 * @param {unknown} error
 */
function describe(error) {
  return inspect(error)
    .split("\n")
    .flatMap((line) => {
      const ours = line.includes(__dirname) || /^\s+at (.* \(|async )?node:/.test(line);
      if (!ours) return [line];
      return line.endsWith(" {") ? ["{"] : []; // The error's properties follow its last frame.
    })
    .join("\n");
}

/**
 * Turns whatever loading the code in dir threw into a cause and a remedy.
 * @param {any} error
 * @param {string} dir
 * @returns {LoadError}
 */
function explain(error, dir) {
  if (error instanceof LoadError) return error;
  if (error instanceof SyntaxError) revealLocation(error);

  const prefix = dir + path.sep;
  const text = describe(error).replace(/file:\/\/[^\s)']+/g, (url) =>
    url.startsWith(pathToFileURL(prefix).href) ? decodeURIComponent(url.slice("file://".length)) : url,
  );
  // A minified file's one line would crowd out the message.
  const detail = text.replaceAll(prefix, "").replace(/^(.{500}).+$/gm, "$1...");
  const places = text.split("\n").flatMap((line) => line.split(prefix).slice(1));
  const located = places.map((place) => /^.+?:\d+/.exec(place)?.[0]).find(Boolean);
  const place = located ?? /^.+?\.(?:json|[cm]?[jt]s)\b/i.exec(places.at(-1) ?? "")?.[0] ?? "the function";

  // JSON.parse throws SyntaxError too, but only a compiler's starts with its place.
  if (error instanceof SyntaxError && (text.startsWith(prefix) || text.includes(`: ${prefix}`))) {
    const file = /^(.+\.json): /.exec(error.message)?.[1].replace(prefix, "");
    const problem = file ? `${file} is not valid JSON` : `${place} is not valid in Node.js ${process.version}`;
    const remedy = error.message === "Invalid or unexpected token" ? "correct it, save it as UTF-8" : "correct it";
    return new LoadError("SyntaxError", `${problem}; ${remedy} and update the function`, detail);
  }
  const missing = /^Cannot find (?:module|package) '(.+?)'/.exec(error?.message)?.[1];
  if (missing && /^(ERR_)?MODULE_NOT_FOUND$/.test(error.code)) {
    const importer = / imported from (.+)/.exec(error.message)?.[1];
    const from = importer?.startsWith(prefix) ? importer.slice(prefix.length) : place;
    const problem = /^[./]/.test(missing)
      ? `'${missing.replace(prefix, "./")}', which is not in the function's source; ` +
        "add it, or correct the path and its extension"
      : `the module '${missing}', which neither the pool's image nor the function has; ` +
        "install it in the image or add it to the function's node_modules";
    return new LoadError("ModuleNotFound", `${from} imports ${problem}`, detail);
  }
  if (error?.code === "ERR_UNSUPPORTED_DIR_IMPORT") {
    const [, folder, importer] = /'(.+?)' .* imported from (.+)/.exec(error.message.replaceAll(prefix, "")) ?? [];
    const summary = `${importer} imports the folder '${folder}', which an ES module cannot; name the file in it`;
    return new LoadError("ModuleNotFound", summary, detail);
  }
  if (error?.code === "ERR_REQUIRE_ESM") {
    const remedy = "use an image with a newer Node.js, or load it with import";
    return new LoadError("LoadFailed", `${place} requires an ES module, which Node.js ${process.version} cannot; ${remedy}`, detail);
  }
  if (error?.code === "SIMMER_EXIT") {
    const remedy = "correct what its log complains of, or remove the call to process.exit";
    return new LoadError("LoadFailed", `${place} exits while it is imported; ${remedy}`, detail);
  }
  const kind = error instanceof Error ? error.constructor.name : "a value";
  const summary = `${place} threw ${kind} while it was imported; the function's status has the stack trace`;
  return new LoadError("LoadFailed", summary, detail);
}

/**
 * Node knows where an ES module's syntax error is, but writes that into the
 * stack only when the error passes through vm or ends the process.
 * @param {SyntaxError} error
 */
function revealLocation(error) {
  const stack = error.stack;
  try {
    vm.runInNewContext("throw error", { error }, { filename: "unknown", displayErrors: true });
  } catch {
    if (error.stack?.startsWith("unknown:")) error.stack = stack;
  }
}

module.exports = { CallError, LoadError, describe, explain, log };
