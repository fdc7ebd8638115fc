// Decides what a function's source is, a module to call or a program to run, and loads it.
"use strict";

const path = require("node:path");
const { findEntry, manifestOf } = require("./entry.cjs");
const { LoadError } = require("./errors.cjs");
const { isESModule, readSource } = require("./format.cjs");
const lambda = require("./lambda.cjs");
const { Listens } = require("./listen.cjs");
const { importModule, requireModule } = require("./modules.cjs");
const { adapt, classify, findExport, fromServer, mayServe, nothingToServe, unclear } = require("./shape.cjs");
const text = require("./source.cjs");
const { delegate, escape, findStart, needsNewProcess, setProgramPath } = require("./start.cjs");
const { followSourceMaps, isTypeScript } = require("./typescript.cjs");

/**
 * @typedef {Pick<import("./main.cjs").LoadCommand,
 *   "dir" | "handler" | "function" | "timeoutMs" | "env" | "lambdaEnv" | "interface" | "alternative">} Load
 * @typedef {import("./entry.cjs").Entry} Entry
 * @typedef {import("./start.cjs").Program} Program
 * @typedef {object} Evaluated A file that has run.
 * @property {Entry} entry
 * @property {any} exported
 * @property {import("./shape.cjs").Export} [found]
 * @property {import("./signature.cjs").Verdict} [verdict]
 * @property {boolean} isApp Whether it exports something that a server of its own could serve.
 * @typedef {{target: import("./instance.cjs").Target} | ReturnType<typeof delegate>} Service
 * @typedef {Service & {entry: string, why: string}} Outcome
 */

// What a program finds in PORT, unless the function sets that. Nothing listens there.
const DEFAULT_PORT = "8080";
// The kinds of export that are served whatever else the project has.
const HANDLERS = ["function", "websocket", "lambda", "lambda-v1"];
const NEEDS_PROCESS = "package.json has a start script, which needs a process of its own";

/**
 * @param {Load} load
 * @returns {Promise<Outcome>}
 */
async function loadFunction(load) {
  setProgramPath(load.dir);
  return new Loader(load).load();
}

class Loader {
  #load;
  #handler;
  /** Whether the supervisor has a Procfile or a bootstrap, which only a plain function comes before. */
  #modest;
  /** @type {Program | undefined} The start script, unless the function's spec points elsewhere. */
  #start;
  /** @type {Entry | undefined} What the handler names, or the default file. */
  #entry;

  /** @param {Load} load */
  constructor(load) {
    this.#load = load;
    this.#handler = load.handler?.trim() ?? "";
    this.#modest = Boolean(load.alternative) && !this.#handler;
    if (!this.#handler && !this.#modest && (load.interface || "server") === "server") this.#start = findStart(load.dir);
  }

  /** @returns {Promise<Outcome>} */
  async load() {
    const { dir, interface: wanted } = this.#load;
    try {
      this.#entry = findEntry(dir, this.#handler);
    } catch (error) {
      if (error instanceof LoadError && this.#start) return this.#run(this.#start);
      throw error;
    }
    const { file, guessed } = this.#entry;
    const source = readSource(path.join(dir, file));
    const seemsProgram = wanted === "server" || this.#seemsProgram(this.#entry, source);
    if (this.#modest && (guessed || (seemsProgram && !text.takesContext(source)))) throw this.#yield();
    if (!seemsProgram || this.#modest) return this.#import(this.#entry, source);
    return this.#run(this.#start ?? { title: file, file, args: [], env: {}, command: ["node", escape(file)] });
  }

  /**
   * @param {Entry} entry
   * @param {string} source
   */
  #seemsProgram({ file, name, optional, guessed }, source) {
    const start = this.#start;
    if ((name && !optional) || HANDLERS.includes(this.#load.interface ?? "")) return false;
    if (start?.isHost) return true;
    if (text.exportsPlainFunction(source)) return false;
    if (start && start.file !== file && text.takesContext(source)) return false;
    if (!text.exportsHandler(source)) return text.isProgram(source) || (start !== undefined && (guessed || start.file === file));
    // What a server exports is for its tests, or for the file that starts it.
    return start !== undefined && (text.makesApp(source) || (text.listens(source) && start.file === file)) && !text.namesHandler(source);
  }

  /**
   * Imports a module for its export.
   * @param {Entry} entry
   * @param {string} source
   * @returns {Promise<Outcome>}
   */
  async #import(entry, source) {
    const load = this.#load;
    const isPlain = (!entry.name || entry.optional) && text.exportsPlainFunction(source);
    if (load.interface ? load.interface.startsWith("lambda") : !this.#modest && !isPlain && text.isForLambda(source, entry.name)) {
      lambda.setEnvironment(load);
    }
    const servers = new Listens(false);
    if (isPlain || (text.exportsHandler(source) && text.takesContext(source))) servers.release();
    // The start script may prepare what the module needs, such as its variables, so it begins afresh.
    const restart = this.#start && this.#start.file !== entry.file ? this.#start : undefined;
    let exported;
    try {
      exported = await this.#evaluate(entry.file, source);
    } catch (error) {
      if (!restart || text.exportsHandler(source)) throw error;
      return this.#delegate(restart, NEEDS_PROCESS);
    }
    const evaluated = this.#inspect(entry, source, exported, servers);
    const { found, verdict, isApp } = evaluated;
    if (this.#modest && verdict?.kind !== "function" && verdict?.kind !== "websocket") throw this.#yield();
    if (found && !isApp) return this.#serveExport(evaluated, servers);
    if (restart) return this.#delegate(restart, NEEDS_PROCESS);

    // A module that exports nothing at all can only have been written to be run.
    const isEmpty = !entry.name && Object.keys({ ...exported.default, ...exported }).every((key) => key === "default");
    if (servers.any || (isEmpty && !found)) await servers.awaitServer(!found, false);
    return this.#serve(evaluated, servers, entry.file, false);
  }

  /**
   * Runs a program in this process if it can, and otherwise has the supervisor run it.
   * @param {Program} program
   * @returns {Promise<Outcome>}
   */
  async #run(program) {
    const { file } = program;
    if (!file) return this.#delegate(program, NEEDS_PROCESS);
    if (needsNewProcess(program, this.#load.env ?? {})) {
      return this.#delegate(program, "it is a program, and has a variable that only a starting Node.js reads");
    }
    Object.assign(process.env, program.env);
    process.env.PORT ||= DEFAULT_PORT;
    const servers = new Listens(true);
    return Promise.race([
      this.#runHere(program, file === this.#entry?.file ? this.#entry : { file }, servers),
      servers.whenForked().then(() => this.#delegate(program, "it is a program that starts workers with node:cluster")),
    ]);
  }

  /**
   * @param {Program} program
   * @param {Entry} entry
   * @param {Listens} servers
   * @returns {Promise<Outcome>}
   */
  async #runHere(program, entry, servers) {
    const { dir, env, interface: wanted } = this.#load;
    const source = readSource(path.resolve(dir, entry.file));
    const exported = await servers.awaitImport(this.#evaluate(entry.file, source, program.args));
    const evaluated = this.#inspect(entry, source, exported ?? {}, servers);
    const { found, isApp } = evaluated;
    // The function's own file may have been taken for a program in error.
    const isFunction = found && !isApp && entry === this.#entry && wanted !== "server";
    if (isFunction && (!this.#start || text.namesHandler(source) || !text.listens(source))) return this.#serveExport(evaluated, servers);
    if (servers.any || !isApp || text.listens(source)) {
      await servers.awaitServer(!isApp, Boolean(env?.PORT ?? program.env.PORT) || /\benv\.PORT\b/.test(source));
    }
    if (wanted === "server" && !isApp && !servers.any) {
      const summary = `${entry.file} ends without calling listen on an HTTP server; make it do so, or leave out spec.interface`;
      throw new LoadError("LoadFailed", summary);
    }
    return this.#serve(evaluated, servers, program.title, true);
  }

  /**
   * @param {Program} program
   * @param {string} why
   * @returns {Outcome}
   */
  #delegate(program, why) {
    return { ...delegate(program, this.#load.env ?? {}), entry: program.title, why };
  }

  /**
   * Evaluates a file, as Node's main module if it has arguments.
   * @param {string} file
   * @param {string} source
   * @param {string[]} [args]
   * @returns {Promise<any>} Its namespace.
   */
  async #evaluate(file, source, args) {
    const absolute = path.resolve(this.#load.dir, file);
    const typed = isTypeScript(file);
    if (typed && (!process.features.typescript || file.endsWith("x"))) {
      const remedy = "deploy the function with its default build, or compile it first";
      throw new LoadError("LoadFailed", `${file} is not compiled, and Node.js ${process.version} cannot run it; ${remedy}`);
    }
    process.argv.splice(1, Infinity, absolute, ...(args ?? []));
    followSourceMaps(this.#load.dir, source);
    const asMain = args !== undefined;
    return typed || isESModule(absolute, source) ? importModule(absolute, asMain) : { default: requireModule(absolute, asMain) };
  }

  /**
   * @param {Entry} entry
   * @param {string} source
   * @param {any} exported
   * @param {Listens} servers Is told which servers are the export's.
   * @returns {Evaluated}
   */
  #inspect(entry, source, exported, servers) {
    const found = findExport(exported, entry);
    const verdict = found && classify(found, this.#load, text.usesLambdaAdapter(source));
    if (found && verdict) servers.accepts = (server) => mayServe(found, verdict.kind, server);
    return { entry, exported, found, verdict, isApp: verdict !== undefined && !HANDLERS.includes(verdict.kind) };
  }

  /**
   * Serves the server that has listened, or else the export.
   * @param {Evaluated} evaluated
   * @param {Listens} servers
   * @param {string} title
   * @param {boolean} ran Whether the file was run as a program.
   * @returns {Promise<Outcome>}
   */
  async #serve(evaluated, servers, title, ran) {
    const { entry, exported, found } = evaluated;
    const chosen = servers.choose(entry.file);
    if (!chosen && !found) throw nothingToServe(exported, entry, ran);
    if (!chosen) return this.#serveExport(evaluated, servers);
    const subject = title === entry.file ? "it" : `its ${entry.file}`;
    const why = `${subject} calls listen for port ${chosen.port}, and the loader feeds that server directly`;
    return { target: fromServer("server", chosen.server), entry: title, why };
  }

  /**
   * @param {Evaluated} evaluated
   * @param {Listens} servers
   * @returns {Promise<Outcome>}
   */
  async #serveExport({ entry: { file }, found, verdict, isApp }, servers) {
    const entry = `${file}:${found?.name}`;
    if (!found || !verdict) throw unclear(entry);
    servers.release();
    const target = await adapt(found, verdict.kind, this.#load);
    let unused = this.#load.alternative === "Procfile" ? "the Procfile" : undefined;
    if (!isApp && this.#start && manifestOf(this.#load.dir).scripts?.start) unused = "the start script";
    return { target, entry, why: verdict.why + (unused ? `; ${unused} is not used, and interface: server would use it` : "") };
  }

  #yield() {
    return new LoadError("HandlerNotFound", `the source has no plain function, so its ${this.#load.alternative} is run`);
  }
}

module.exports = { loadFunction };
