// Tells ES modules from CommonJS as Node.js 22 does, on any version.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const vm = require("node:vm");

const COMMONJS_SCOPE = ["exports", "require", "module", "__filename", "__dirname"];
const MODULE_KEYWORD = /\b(import|export|await)\b/;
// How V8 complains about a module that it compiles as a script.
const MODULE_SYNTAX =
  /import statement outside|token 'export'|'import\.meta' outside|await is only valid|already been declared/;

/**
 * @param {string} file
 * @param {string} [source] Its text, if that is at hand.
 */
function isESModule(file, source) {
  const extension = path.extname(file).toLowerCase();
  if (extension !== ".js" && extension !== "") return extension === ".mjs";
  const type = declaredType(path.dirname(file));
  if (type) return type === "module";

  source ??= readSource(file);
  if (!MODULE_KEYWORD.test(source)) return false;
  try {
    vm.compileFunction(source, COMMONJS_SCOPE);
    return false;
  } catch (error) {
    return MODULE_SYNTAX.test(String(error));
  }
}

/**
 * @param {string} dir
 * @returns {string | undefined} The "type" in the nearest package.json.
 */
function declaredType(dir) {
  const manifest = path.join(dir, "package.json");
  if (fs.existsSync(manifest)) return require(manifest).type;
  return dir === path.dirname(dir) ? undefined : declaredType(path.dirname(dir));
}

/** @param {string} file */
function readSource(file) {
  return new TextDecoder().decode(fs.readFileSync(file));
}

module.exports = { isESModule, readSource };
