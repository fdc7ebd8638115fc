// Decides what a function's source is, a module to call or a program to run, and loads it.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const { findEntry, manifestOf } = require("./entry.cjs");
const { LoadError } = require("./errors.cjs");
const { isESModule, readSource } = require("./format.cjs");
const lambda = require("./lambda.cjs");
const { Listens } = require("./listen.cjs");
const { adapt, classify, findExport, fromServer, nothingToServe, unclear } = require("./shape.cjs");
const { exportsHandler, isForLambda, isOnlyServer, isProgram, listens } = require("./source.cjs");
const { delegate, escape, findStart, needsNewProcess } = require("./start.cjs");
const { followSourceMaps, isTypeScript } = require("./typescript.cjs");

/** @type {any} Parts of it are newer than Node.js 18, or have no declared type. */
const Module = require("node:module");

/**
 * @typedef {Pick<import("./main.cjs").LoadCommand,
 *   "dir" | "handler" | "function" | "namespace" | "timeoutMs" | "env" | "interface" | "alternative">} Load
 * @typedef {import("./entry.cjs").Entry} Entry
 * @typedef {import("./start.cjs").Program} Program
 * @typedef {{target: import("./instance.cjs").Target} | ReturnType<typeof delegate>} Service
 * @typedef {Service & {entry: string, why: string}} Outcome
 */

// What a program finds in PORT, unless the function sets that. Nothing listens there.
const DEFAULT_PORT = "8080";
// The kinds of export that are served whatever else the project has.
const HANDLERS = ["function", "websocket", "lambda", "lambda-v1"];

/**
 * @param {Load} load
 * @returns {Promise<Outcome>}
 */
function loadFunction(load) {
  return new Loader(load).load();
}

class Loader {
  #load;
  #handler;
  #listens = new Listens();
  /** @type {Entry | undefined} What the handler names, or the default file. */
  #entry;
  /** Whether the supervisor has a Procfile or a bootstrap, which only a plain function comes before. */
  #modest;

  /** @param {Load} load */
  constructor(load) {
    this.#load = load;
    this.#handler = load.handler?.trim() ?? "";
    this.#modest = Boolean(load.alternative) && !this.#handler;
  }

  /** @returns {Promise<Outcome>} */
  async load() {
    const { dir, interface: wanted } = this.#load;
    let entry;
    try {
      entry = findEntry(dir, this.#handler);
    } catch (error) {
      const start = error instanceof LoadError && this.#start();
      if (start) return this.#runStart(start);
      throw error;
    }
    this.#entry = entry;
    if (this.#modest && entry.guessed) throw this.#yield();
    const source = readSource(path.join(dir, entry.file));
    if (wanted !== "server" && !this.#seemsProgram(entry, source)) return this.#import(entry, source);
    if (this.#modest) throw this.#yield();
    const start = this.#start();
    if (start) return this.#runStart(start);
    return this.#run({ file: entry.file, args: [], env: {}, command: ["node", escape(entry.file)] }, entry.file, entry);
  }

  /**
   * @param {Entry} entry
   * @param {string} source
   */
  #seemsProgram({ file, name, optional, guessed }, source) {
    if ((name && !optional) || HANDLERS.includes(this.#load.interface ?? "")) return false;
    if (exportsHandler(source)) return isOnlyServer(source) && this.#start()?.file === file;
    if (isProgram(source)) return true;
    const start = this.#start();
    return start !== undefined && (guessed || start.file === file);
  }

  /** Returns the start script, unless the function's spec points elsewhere. */
  #start() {
    const { dir, interface: wanted } = this.#load;
    return this.#handler || this.#modest || (wanted && wanted !== "server") ? undefined : findStart(dir);
  }

  /**
   * Imports a module for its export.
   * @param {Entry} entry
   * @param {string} source
   * @returns {Promise<Outcome>}
   */
  async #import(entry, source) {
    const load = this.#load;
    if (load.interface ? load.interface.startsWith("lambda") : !this.#modest && isForLambda(source, entry.name)) {
      lambda.setEnvironment(load);
    }
    const exported = await this.#evaluate(entry.file, source, []);
    const found = findExport(exported, entry);
    const verdict = found && classify(found, load);
    if (this.#modest && verdict?.kind !== "function" && verdict?.kind !== "websocket") throw this.#yield();
    if (found && (!verdict || HANDLERS.includes(verdict.kind))) return this.#serveExport(entry, found, verdict);

    const start = this.#listens.any ? undefined : this.#start();
    if (start && start.file !== entry.file) return this.#runStart(start);
    // A module that exports nothing at all can only have been written to be run.
    const isEmpty = !entry.name && Object.keys({ ...exported.default, ...exported }).every((key) => key === "default");
    if (this.#listens.any || (isEmpty && !found)) await this.#listens.awaitServer(!found, false);
    return this.#serve(entry, entry.file, exported, false);
  }

  /** @param {Program} start */
  #runStart(start) {
    return this.#run(start, "npm start", { file: start.file ?? "" });
  }

  /**
   * Runs a program in this process if it can, and otherwise has the supervisor run it.
   * @param {Program} program
   * @param {string} title
   * @param {Entry} entry
   * @returns {Promise<Outcome>}
   */
  async #run(program, title, entry) {
    const own = this.#load.env ?? {};
    /** @type {(why: string) => Outcome} */
    const elsewhere = (why) => ({ ...delegate(program, own), entry: title, why });
    if (!program.file) return elsewhere("package.json has a start script, which needs a process of its own");
    if (needsNewProcess(program, own)) return elsewhere("it is a program, and has a variable that only a starting Node.js reads");

    const source = readSource(path.resolve(this.#load.dir, program.file));
    Object.assign(process.env, program.env);
    process.env.PORT ||= DEFAULT_PORT;
    this.#listens.program = true;
    const forked = this.#listens.whenForked().then(() => elsewhere("it is a program that starts workers with node:cluster"));
    return Promise.race([this.#runHere(program, title, entry, source), forked]);
  }

  /**
   * @param {Program} program
   * @param {string} title
   * @param {Entry} entry
   * @param {string} source
   * @returns {Promise<Outcome>}
   */
  async #runHere(program, title, entry, source) {
    const exported = (await this.#listens.awaitImport(this.#evaluate(entry.file, source, program.args))) ?? {};
    const found = findExport(exported, entry);
    const verdict = found && classify(found, this.#load);
    const isApp = verdict !== undefined && !HANDLERS.includes(verdict.kind);
    // The function's own file may have been taken for a program in error.
    const mayBeModule = entry.file === this.#entry?.file && this.#load.interface !== "server";
    if (found && !isApp && mayBeModule && (found.value.length > 0 || !isOnlyServer(source))) {
      return this.#serveExport(entry, found, verdict);
    }
    if (this.#listens.any || !isApp || listens(source)) {
      const onPort = Boolean(this.#load.env?.PORT ?? program.env.PORT) || /\benv\.PORT\b/.test(source);
      await this.#listens.awaitServer(!found, onPort);
    }
    return this.#serve(entry, title, exported, true);
  }

  /**
   * Serves the server that has listened, or else the export.
   * @param {Entry} entry
   * @param {string} title
   * @param {any} exported
   * @param {boolean} ran
   * @returns {Promise<Outcome> | Outcome}
   */
  #serve(entry, title, exported, ran) {
    const chosen = this.#listens.choose(entry.file);
    if (chosen) {
      const subject = title === entry.file ? "it" : `its ${entry.file}`;
      const why = `${subject} calls listen for port ${chosen.port}, and the loader feeds that server directly`;
      return { target: fromServer("server", chosen.server), entry: title, why };
    }
    const found = findExport(exported, entry);
    if (!found) throw nothingToServe(exported, entry, ran);
    return this.#serveExport(entry, found, classify(found, this.#load));
  }

  /**
   * @param {Entry} entry
   * @param {import("./shape.cjs").Export} found
   * @param {import("./signature.cjs").Verdict | undefined} verdict
   * @returns {Promise<Outcome>}
   */
  async #serveExport({ file }, found, verdict) {
    const { dir, alternative, interface: wanted } = this.#load;
    const entry = `${file}:${found.name}`;
    if (!verdict) throw unclear(entry);
    this.#listens.release();
    const target = await adapt(found, verdict.kind, this.#load);
    let unused = alternative === "Procfile" ? "the Procfile" : undefined;
    if (!wanted && !this.#handler && HANDLERS.includes(verdict.kind) && manifestOf(dir).scripts?.start && findStart(dir)) {
      unused ??= "the start script";
    }
    return { target, entry, why: verdict.why + (unused ? `; ${unused} is not used, and interface: server would use it` : "") };
  }

  /**
   * Evaluates a file, as Node's main module if it is a program.
   * @param {string} file
   * @param {string} source
   * @param {string[]} args
   * @returns {Promise<any>} Its namespace.
   */
  async #evaluate(file, source, args) {
    const absolute = path.resolve(this.#load.dir, file);
    const typed = isTypeScript(file);
    if (typed && (!process.features.typescript || file.endsWith("x"))) {
      throw new LoadError(
        "LoadFailed",
        `${file} is not compiled, and Node.js ${process.version} cannot run it; deploy the function with its default build, or compile it first`,
      );
    }
    process.argv.splice(1, Infinity, absolute, ...args);
    followSourceMaps(this.#load.dir, source);
    const asModule = typed || isESModule(absolute, source);
    if (!this.#listens.program) return asModule ? import(pathToFileURL(absolute).href) : { default: require(absolute) };
    if (!asModule) return { default: Module._load(fs.realpathSync(absolute), null, true) };

    Reflect.deleteProperty(process, "mainModule");
    // Only this sets import.meta.main, in the versions that have that. It returns nothing.
    if (Module.registerHooks) await new Promise((resolve) => setImmediate(resolve, Module.runMain(absolute)));
    return import(pathToFileURL(absolute).href);
  }

  #yield() {
    return new LoadError("HandlerNotFound", `the source has no plain function, so its ${this.#load.alternative} is run`);
  }
}

module.exports = { loadFunction };
