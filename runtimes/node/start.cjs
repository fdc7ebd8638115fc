// What npm start would run, and whether the loader can run that itself.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const { fileOf, isFile, manifestOf } = require("./entry.cjs");
const { isTypeScript } = require("./typescript.cjs");

/**
 * @typedef {object} Program
 * @property {string} title What the log calls it.
 * @property {string} [file] Set, relative to the function's folder, if the loader can run it.
 * @property {boolean} [isHost] Whether it is a framework's program, which loads the project's files itself.
 * @property {string[]} args Those of the file.
 * @property {string[]} command What the supervisor would run instead.
 * @property {Record<string, string>} env
 */

// Those that change what a function does, and that only a starting process reads.
const STARTUP_VARIABLES = ["LD_LIBRARY_PATH", "LD_PRELOAD", "NODE_EXTRA_CA_CERTS", "NODE_OPTIONS", "NODE_PATH"];
// They play another platform on a developer's machine, and say nothing of how to serve here.
const EMULATORS = ["bun", "deno", "firebase", "func", "netlify", "sam", "serverless", "simmer", "sls", "vercel", "wrangler"];
// Each runs a file as node does, once that is compiled and nobody edits it.
const RUNNERS = ["node", "nodemon", "ts-node", "ts-node-esm", "tsx"];
const NEEDLESS_OPTION = /^(watch|--(watch|esm|transpile-only|enable-source-maps|experimental-(strip|transform)-types)|--(import|loader)=(tsx|ts-node\/esm))$/;
/** @type {Record<string, string>} The packages of programs that are known to serve in their own process. */
const SERVERS = { fastify: "fastify-cli", "functions-framework": "@google-cloud/functions-framework" };

/**
 * Lets a child process find the programs of the function's packages.
 * @param {string} dir
 */
function setProgramPath(dir) {
  process.env.PWD = dir;
  const programs = path.join(dir, "node_modules", ".bin");
  if (fs.existsSync(programs)) process.env.PATH = programs + path.delimiter + process.env.PATH;
}

/**
 * @param {string} dir
 * @returns {Program | undefined}
 */
function findStart(dir) {
  const manifest = manifestOf(dir);
  const { prestart, start: usual = isFile(path.join(dir, "server.js")) ? "node server.js" : "", "start:prod": production } = manifest.scripts ?? {};
  // nest start would compile the project at each cold start.
  const [title, start] = usual === "nest start" && production ? ["npm run start:prod", production] : ["npm start", usual];
  if (typeof start !== "string" || !start.trim() || EMULATORS.includes(start.trim().replace(/^npx /, "").split(" ")[0])) return undefined;
  const env = npmVariables(dir, manifest, start);
  const words = prestart ? undefined : splitWords(start);
  if (!words) {
    // The trap keeps the shell, and so the server, alive until the server has shut down.
    const script = `trap : TERM; export SIMMER_PORT=$PORT; ${prestart ? `(${prestart}\n) || exit; ` : ""}${start}`;
    return { title, args: [], env, command: ["sh", "-c", escape(script)] };
  }
  while (/^(\w+=|cross-env$|npx$)/.test(words[0] ?? "")) {
    const [, name, value] = /^(\w+)=(.*)$/s.exec(words.shift() ?? "") ?? [];
    if (name) env[name] = value;
  }
  return { ...(RUNNERS.includes(words[0]) ? fromRunner(dir, words) : fromServer(dir, words)), title, env };
}

/**
 * @param {string} dir
 * @param {string[]} words
 * @returns {Omit<Program, "title" | "env">}
 */
function fromRunner(dir, words) {
  const [runner, ...rest] = words.join("\0").replace(/(--import|--loader)\0/g, "$1=").split("\0");
  const at = rest.findIndex((word, i) => !word.startsWith("-") && word !== "watch" && !/^(-r|--require|--env-file)$/.test(rest[i - 1]));
  const named = rest[at] === "." ? (manifestOf(dir).main ?? ".") : rest[at];
  const file = named && (isFile(path.join(dir, named)) && !isTypeScript(named) ? path.normalize(named) : fileOf(dir, named));
  const options = rest.slice(0, at).filter((word) => !NEEDLESS_OPTION.test(word));
  const args = rest.slice(at + 1);
  const needsRunner = file && isTypeScript(file) && (runner !== "node" || rest.some((word) => /^--(import|loader)=/.test(word)));
  if (!file || (needsRunner && findProgram(dir, runner === "node" ? "tsx" : runner)) || (runner !== "node" && options.length > 0)) {
    return { args, command: words.map(escape) };
  }
  const command = ["node", ...(file === path.normalize(named) ? [] : ["--enable-source-maps"]), ...options, file, ...args];
  return { file: options.length === 0 ? file : undefined, args, command: command.map(escape) };
}

/**
 * @param {string} dir
 * @param {string[]} words
 * @returns {Omit<Program, "title" | "env">}
 */
function fromServer(dir, words) {
  const [program, ...args] = words;
  const command = words.map(escape);
  const home = Object.hasOwn(SERVERS, program) && moduleFolders(dir).map((folder) => path.join(folder, SERVERS[program])).find(fs.existsSync);
  if (!home || args.some((word) => /^(-w|--watch)$/.test(word))) return { args, command };
  return { file: path.relative(dir, path.join(home, manifestOf(home).bin[program])), isHost: true, args, command };
}

/**
 * Returns the report that has the supervisor run a program.
 * @param {Program} program
 * @param {Record<string, string>} own The function's variables.
 */
function delegate({ command, env }, own) {
  if (own.PORT || env.PORT) return { command, env };
  const preload = `--require ${JSON.stringify(path.join(__dirname, "preload.cjs"))}`;
  return { command, env: { ...env, NODE_OPTIONS: `${preload} ${env.NODE_OPTIONS ?? process.env.NODE_OPTIONS ?? ""}`.trim() } };
}

/**
 * @param {string} dir
 * @param {Record<string, any>} manifest
 * @param {string} script
 */
function npmVariables(dir, { name, version, config, engines }, script) {
  const programs = moduleFolders(dir).map((folder) => path.join(folder, ".bin")).filter(fs.existsSync);
  /** @type {Record<string, string>} */
  const env = {
    PATH: [...new Set([...programs, ...(process.env.PATH ?? "").split(path.delimiter)])].join(path.delimiter),
    NODE_PATH: process.env.NODE_PATH ?? "",
    NODE: process.execPath,
    INIT_CWD: dir,
    npm_command: "start",
    npm_config_local_prefix: dir,
    npm_lifecycle_event: "start",
    npm_lifecycle_script: script,
    npm_node_execpath: process.execPath,
    npm_package_json: path.join(dir, "package.json"),
  };
  /** @type {(variable: string, value: unknown) => void} */
  const add = (variable, value) => {
    if (typeof value === "object") Object.entries(value ?? {}).forEach(([key, each]) => add(`${variable}_${key}`, each));
    else if (value !== undefined) env[variable] = value === false ? "" : String(value);
  };
  add("npm_package", { name, version, config, engines });
  return env;
}

/**
 * Whether a program needs a variable that this process started without.
 * @param {Program} program
 * @param {Record<string, string>} own The function's variables.
 */
function needsNewProcess({ env }, own) {
  return STARTUP_VARIABLES.some((name) => own[name] || (env[name] && env[name] !== process.env[name]));
}

/** @param {string} dir */
function moduleFolders(dir) {
  return [path.join(dir, "node_modules"), ...(process.env.NODE_PATH ?? "").split(path.delimiter).filter(Boolean)];
}

/**
 * @param {string} dir
 * @param {string} name
 */
function findProgram(dir, name) {
  return moduleFolders(dir).map((folder) => path.join(folder, ".bin", name)).find(fs.existsSync);
}

/**
 * @param {string} script
 * @returns {string[] | undefined} Nothing if it needs a shell.
 */
function splitWords(script) {
  const word = /(?:[\p{L}\p{N}_@%+=:,./-]|'[^']*'|"[^"$`\\]*")+/gu;
  if (/[^ \t]/.test(script.trim().replace(word, ""))) return undefined;
  return script.match(word)?.map((text) => text.replace(/'([^']*)'|"([^"]*)"/g, "$1$2"));
}

/**
 * Keeps the supervisor from expanding variables in an argument.
 * @param {string} word
 */
function escape(word) {
  return word.replaceAll("$", () => "$$");
}

module.exports = { STARTUP_VARIABLES, delegate, escape, findStart, needsNewProcess, setProgramPath };
