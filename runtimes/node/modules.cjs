// Lets a function find the image's modules, although its code is on another volume.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const { fileURLToPath, pathToFileURL } = require("node:url");
const { isESModule } = require("./format.cjs");
const { isTypeScript } = require("./typescript.cjs");

/** @type {any} Parts of it are newer than Node.js 18, or have no declared type. */
const Module = require("node:module");

/** @type {string | undefined} The URL of the file last given to importModule. */
let knownModule;

/** Must run while the working directory is still the image's. */
function shareImageModules() {
  const folders = [
    path.resolve("node_modules"),
    ...(process.env.NODE_PATH ?? "").split(path.delimiter).filter(Boolean).map((folder) => path.resolve(folder)),
    path.resolve(process.execPath, "../../lib/node_modules"), // npm install --global
  ];
  process.env.NODE_PATH = folders.join(path.delimiter);
  Module._initPaths();

  // import ignores NODE_PATH and the global folders, so it needs a hook.
  if (Module.registerHooks) Module.registerHooks({ resolve });
  else Module.register?.("./hooks.mjs", pathToFileURL(__filename), { data: Module.globalPaths });
}

/**
 * Imports a file that is known to be an ES module. Node's own guess fails on a byte order mark before #!.
 * @param {string} file
 * @param {boolean} asMain
 */
async function importModule(file, asMain) {
  const url = pathToFileURL(file).href;
  if (!isTypeScript(file)) knownModule = url;
  if (asMain) Reflect.deleteProperty(process, "mainModule");
  // Only this sets import.meta.main, in the versions that have that. It returns nothing.
  if (asMain && Module.registerHooks) await new Promise((resolve) => setImmediate(resolve, Module.runMain(file)));
  return import(url);
}

/**
 * @param {string} file
 * @param {boolean} asMain
 */
function requireModule(file, asMain) {
  return asMain ? Module._load(file, null, true) : require(file);
}

/** @type {import("node:module").ResolveHookSync} */
function resolve(specifier, context, next) {
  try {
    const found = next(specifier, context);
    // Node knows its extensions only in lower case.
    const unknown = /^file:.*\.M?JS$/.test(found.url);
    const isModule = found.url === knownModule || (unknown && isESModule(fileURLToPath(found.url)));
    return isModule ? { ...found, format: "module" } : found;
  } catch (error) {
    for (const [other, parentURL] of alternatives(specifier, error, Module.globalPaths)) {
      try {
        return next(other, { ...context, parentURL });
      } catch {
        // The first error is the one that names the function's file.
      }
    }
    throw error;
  }
}

/**
 * Yields other ways, each a specifier and a parent URL, to import a package that was not found.
 * @param {string} specifier
 * @param {any} error
 * @param {string[]} folders
 * @returns {Generator<[string, string]>}
 */
function* alternatives(specifier, error, folders) {
  const name = /^(@[^/]+\/)?[^./#][^/:]*(?=\/|$)/.exec(specifier)?.[0];
  if (error?.code !== "ERR_MODULE_NOT_FOUND" || !name) return;
  for (const folder of folders) {
    // From inside a package its own name resolves, by its "exports" for import.
    const manifest = path.join(folder, name, "package.json");
    const parentURL = pathToFileURL(manifest).href;
    if (fs.existsSync(manifest)) yield [specifier, parentURL];
    try {
      yield [pathToFileURL(require.resolve(path.join(folder, specifier))).href, parentURL];
    } catch {
      // Not in this folder.
    }
  }
}

module.exports = { alternatives, importModule, requireModule, shareImageModules };
