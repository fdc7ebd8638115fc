// Finds a function's entry point and imports it.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const { LoadError } = require("./errors.cjs");
const { isESModule } = require("./format.cjs");

const EXTENSIONS = [".js", ".mjs", ".cjs"];
const DEFAULT_NAMES = ["default", "handler", "main"];
const MAX_LISTED = 20;

/**
 * A file, relative to the function's folder, and an export. If that is optional, the default one will do.
 * @typedef {{file: string, name?: string, optional?: boolean}} Entry
 */

/**
 * Works out, without running any code, what handler refers to.
 * @param {string} dir
 * @param {string} handler
 * @returns {Entry}
 */
function findEntry(dir, handler) {
  nameLoneFile(dir);
  const all = fs.readdirSync(dir).sort();
  const files = all.filter((file) => isScript(file) && !file.startsWith("."));
  const entry = handler ? named(dir, handler, files) : obvious(dir, files);
  if (entry) return entry;

  let problem = "the function's source has no JavaScript file at its top level";
  if (handler) problem = `the handler '${handler}' names no JavaScript file in the function's source`;
  else if (files.length > 0) problem = "the function's source has several JavaScript files and no obvious entry point";
  throw new LoadError(
    "HandlerNotFound",
    `${problem}; set the handler to FILE or FILE.EXPORT, such as hello for hello.js`,
    `The source holds: ${listing([...new Set([...files, ...all])])}`,
  );
}

/**
 * @param {string} dir
 * @param {Entry} entry
 * @returns {Promise<{handler: import("./instance.cjs").Handler, origin: string}>}
 */
async function importEntry(dir, { file, name, optional }) {
  const absolute = path.join(dir, file);
  process.argv.splice(1, Infinity, absolute);
  const exported = isESModule(absolute) ? await import(pathToFileURL(absolute).href) : { default: require(absolute) };

  // CommonJS's exports, and a default export that is an object, are one level down.
  for (const candidate of name ? [name, ...(optional ? ["default"] : [])] : DEFAULT_NAMES) {
    for (const holder of [exported, exported.default]) {
      const value = holder?.[candidate];
      if (typeof value !== "function") continue;
      const handler = Object.assign(value.bind(holder), { streamBody: value.streamBody });
      return { handler, origin: `${file}:${candidate}` };
    }
  }
  const functions = Object.entries({ ...exported.default, ...exported })
    .filter(([, value]) => typeof value === "function")
    .map(([key]) => key);
  const problem = name ? `no function named '${name}'` : "no function as its default, 'handler' or 'main'";
  throw new LoadError(
    "HandlerNotFound",
    `${file} exports ${problem}; export one, or set the handler to ${file.replace(/\.[cm]?js$/, "")}.EXPORT`,
    `${file} exports these functions: ${listing(functions)}`,
  );
}

/**
 * A source that is one file has no extension if the URL that it came from has none.
 * @param {string} dir
 */
function nameLoneFile(dir) {
  const [only, ...others] = fs.readdirSync(dir, { withFileTypes: true });
  if (only?.isFile() && others.length === 0 && !only.name.includes(".")) {
    fs.renameSync(path.join(dir, only.name), path.join(dir, `${only.name}.js`));
  }
}

/**
 * @param {string} dir
 * @param {string[]} files
 * @returns {Entry | undefined}
 */
function obvious(dir, files) {
  const manifest = path.join(dir, "package.json");
  const main = fs.existsSync(manifest) ? require(manifest).main : undefined;
  const usual = files.filter((file) => /^(app|handler)\.[cm]?js$/.test(file));
  const file =
    (typeof main === "string" ? fileOf(dir, main) : undefined) ??
    (files.length === 1 ? files[0] : undefined) ??
    fileOf(dir, "index") ??
    fileOf(dir, "main") ??
    (usual.length === 1 ? usual[0] : undefined);
  return file ? { file } : undefined;
}

/**
 * @param {string} dir
 * @param {string} handler
 * @param {string[]} files
 * @returns {Entry | undefined}
 */
function named(dir, handler, files) {
  const whole = fileOf(dir, handler);
  if (whole) return { file: whole };

  const [, module, name] = /^(?:(.*)[.:])?(.*)$/s.exec(handler) ?? [];
  if (EXTENSIONS.includes(`.${name}`)) return undefined;
  // Fission ignores the file's name when the source is one file, and a bare word is such a name.
  if (files.length === 1 && fs.readdirSync(dir).length === 1) return { file: files[0], name, optional: !module };
  const file = module ? (fileOf(dir, module) ?? fileOf(dir, module.replaceAll(".", "/"))) : obvious(dir, files)?.file;
  return file ? { file, name } : undefined;
}

/**
 * @param {string} dir
 * @param {string} module A path, with or without its extension.
 */
function fileOf(dir, module) {
  const stem = path.normalize(module);
  if (path.isAbsolute(stem) || stem.split(path.sep).includes("..")) return undefined;
  const bases = [stem, path.join(stem, "index")];
  const candidates = bases.flatMap((base) => EXTENSIONS.map((extension) => base + extension));
  if (isScript(stem)) candidates.unshift(stem);
  return candidates.find((file) => fs.existsSync(path.join(dir, file)) && fs.statSync(path.join(dir, file)).isFile());
}

/** @param {string} file */
function isScript(file) {
  return EXTENSIONS.includes(path.extname(file).toLowerCase());
}

/** @param {string[]} names */
function listing(names) {
  const more = names.length > MAX_LISTED ? ` and ${names.length - MAX_LISTED} more` : "";
  return (names.slice(0, MAX_LISTED).join(", ") || "nothing") + more;
}

module.exports = { findEntry, importEntry };
