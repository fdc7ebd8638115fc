// Prints the first package in node_modules that is made for another system, or another Node.js.
"use strict";

const fs = require("node:fs");
const path = require("node:path");

/**
 * Whether each package has something that runs here. NAME-linux-x64-gnu and
 * NAME-darwin-arm64 count as one, as do the several modules in one package.
 * @type {Map<string, boolean>}
 */
const fits = new Map();

/** @param {string} name @param {boolean} fit */
function record(name, fit) {
  const family = name.replace(/[-/](darwin|win32|windows|linux|freebsd|android|wasm32).*$/, "");
  fits.set(family, fits.get(family) || fit);
}

/** @param {unknown} list @param {string} value */
function allows(list, value) {
  const entries = [list ?? []].flat().map(String);
  return !entries.includes(`!${value}`) && (entries.includes(value) || entries.every((entry) => entry[0] === "!" || entry === "any"));
}

/** @param {string} file */
function loads(file) {
  try {
    process.dlopen({ exports: {} }, path.resolve(file));
    return true;
  } catch {
    return false;
  }
}

/** @param {string} folder @returns {string[]} */
function filesIn(folder) {
  return fs.readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const name = path.join(folder, entry.name);
    return entry.isDirectory() ? filesIn(name) : entry.isFile() ? [name] : [];
  });
}

const files = filesIn("node_modules").map((file) => {
  const [, name = "", rest] = /^.*node_modules\/((?:@[^/]+\/)?[^/]+)\/(.*)$/.exec(file) ?? [];
  return { file, name, rest };
});
const modules = files.filter(({ file }) => file.endsWith(".node"));
for (const { file, name } of modules) record(name, loads(file));
for (const { file, name, rest } of files) {
  if (rest !== "package.json" || modules.some((module) => module.name === name)) continue;
  const { os, cpu } = require(path.resolve(file));
  if (os || cpu) record(name, allows(os, process.platform) && allows(cpu, process.arch));
}
// A module may have started a thread that keeps the process alive.
process.stdout.write([...fits].find(([, fit]) => !fit)?.[0] ?? "", () => process.exit(0));
