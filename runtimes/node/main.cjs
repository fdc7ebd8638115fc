// Simmer's Node.js loader: warm up, load one function, serve it, drain and exit.
// It needs Node.js 18 or later and nothing else.
"use strict";

const fs = require("node:fs");
const { parseArgs } = require("node:util");
const { bodyLimit } = require("./body.cjs");
const { owners, reportUncaughtErrors } = require("./call.cjs");
const { obey, report } = require("./control.cjs");
const { explain, log } = require("./errors.cjs");
const { Instance } = require("./instance.cjs");
const { failStartup } = require("./listen.cjs");
const { loadFunction } = require("./load.cjs");
const { shareImageModules } = require("./modules.cjs");
const { markOutput } = require("./output.cjs");
const { Server } = require("./server.cjs");
const { STARTUP_VARIABLES } = require("./start.cjs");
const { warmUp } = require("./warmup.cjs");
const { Watchdog } = require("./watchdog.cjs");

/**
 * @typedef {object} LoadCommand
 * @property {"load"} type
 * @property {string} dir
 * @property {string} [handler]
 * @property {string} function
 * @property {string} revision
 * @property {string} token
 * @property {number} concurrency
 * @property {boolean} [singleUse]
 * @property {number} timeoutMs
 * @property {Record<string, string> | null} [env]
 * @property {Record<string, string>} [lambdaEnv]
 * @property {string} [interface]
 * @property {string} [alternative]
 */

// How long a function has to shut down, once its calls have ended.
const SHUTDOWN_MS = 2000;
const SIGNALS = /** @type {const} */ (["SIGTERM", "SIGINT"]);

const { values: options } = parseArgs({
  options: { host: { type: "string" }, port: { type: "string" } },
});
const port = Number(options.port ?? 8888);
const exit = process.exit.bind(process);
/** @type {NodeJS.SignalsListener[]} The function's own listeners for SIGTERM, which must wait for its calls. */
const onSigterm = [];
let terminating = false;

const watchdog = new Watchdog(() => instance.retire("stuck"));
/** @type {import("./instance.cjs").Observer} */
const observer = {
  onRetired: (cause) => report({ type: "retired", cause }),
  onDeadline: (deadline) => watchdog.expectAnswerBy(deadline),
};
const instance = new Instance(observer);
const server = new Server(instance);

/** @param {LoadCommand | {type: "retire", idleMs?: number}} command */
function handleCommand(command) {
  if (command.type === "retire") {
    report({ type: "retire-answer", retired: instance.retireIfIdle(command.idleMs ?? 0) });
  } else {
    void load(command);
  }
}

/** @param {LoadCommand} command */
async function load(command) {
  let dir = command.dir;
  // Exiting would lose the reason, and look like a crash of the runtime.
  process.exit = () => {
    throw Object.assign(new Error("process.exit() was called"), { code: "SIMMER_EXIT" });
  };
  try {
    dir = fs.realpathSync.native(dir);
    Object.assign(process.env, command.env);
    process.chdir(dir);
    const outcome = await loadFunction({ ...command, dir });
    if ("command" in outcome) return report({ type: "run", ...outcome });
    const { target, entry, why } = outcome;
    server.serve({
      ...target,
      dir,
      token: command.token,
      concurrency: command.concurrency,
      singleUse: command.singleUse ?? false,
      timeoutMs: command.timeoutMs,
      bodyLimit: bodyLimit(target.app ? undefined : process.env.BODY_PARSER_LIMIT),
    });
    target.app?.on("close", exitUnlessTerminating);
    report({ type: "loaded", entry, interface: target.interface, why });
    if (command.env) warnOfLateVariables(command);
  } catch (error) {
    const { reason, summary, detail } = explain(error, dir);
    warnOfLateVariables(command);
    report({ type: "failed", reason, summary, detail });
  } finally {
    process.exit = exit;
    handleSignals();
  }
}

/** @param {LoadCommand} command */
function warnOfLateVariables({ env }) {
  for (const variable of STARTUP_VARIABLES) {
    if (env?.[variable]) log(`${variable} has no effect, since Node.js has started; set it in the pool`);
  }
}

/** Takes over the function's own listeners, which would exit under running calls. */
function handleSignals() {
  onSigterm.push(...process.listeners("SIGTERM").filter((listener) => listener !== terminate));
  for (const signal of SIGNALS) {
    if (!process.listeners(signal).includes(terminate)) process.on(signal, terminate);
    for (const listener of process.listeners(signal)) {
      if (listener !== terminate) process.off(signal, listener);
    }
  }
}

/** An app that has closed its server has let go of what it needs to answer. */
function exitUnlessTerminating() {
  if (terminating) return;
  log("the app has closed its server; exiting");
  terminate();
}

function terminate() {
  terminating = true;
  instance.retire("terminating");
  instance.whenDrained(() => {
    server.refuseIdleConnections();
    shutDown();
  });
}

/** Lets the function flush what it has buffered. A listener that is done exits, or raises the signal again. */
function shutDown() {
  const listeners = onSigterm.splice(0);
  if (listeners.length === 0) exit(0);
  setTimeout(exit, SHUTDOWN_MS, 0);
  for (const listener of listeners) setImmediate(listener, "SIGTERM");
}

async function start() {
  handleSignals();
  // Node's own ten frames around a require() would hide the function's line.
  Error.stackTraceLimit = 30;
  shareImageModules();
  markOutput(() => owners.getStore()?.output);
  await warmUp(observer);
  await server.listen(port, options.host || undefined);
  // An app often adds its listeners late, once it has connected to something.
  process.on("newListener", (event) => SIGNALS.includes(event) && !owners.getStore() && queueMicrotask(handleSignals));
  reportUncaughtErrors(failStartup);
  obey(handleCommand);
}

start().catch((error) => {
  const remedy = error.syscall === "listen" ? "; set simmer.dev/port" : "";
  log(`cannot start: ${error.message}${remedy}`);
  exit(1);
});
