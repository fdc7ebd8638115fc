// TypeScript, which the build compiles to a file beside each source.
"use strict";

const fs = require("node:fs");
const path = require("node:path");

const EXTENSION = /\.([cm]?)tsx?$/;

/** @param {string} file */
function isTypeScript(file) {
  return EXTENSION.test(file);
}

/** @param {string} file */
function compiled(file) {
  return file.replace(EXTENSION, ".$1js");
}

/**
 * Has traces follow source maps, if the function seems to have any. That slows every import.
 * @param {string} dir
 * @param {string} source The text of the entry's file.
 */
function followSourceMaps(dir, source) {
  const mapped = source.lastIndexOf("//# sourceMappingURL=") >= 0 || fs.existsSync(path.join(dir, "tsconfig.json"));
  if (!mapped) return;
  /** @type {any} It is newer than Node.js 20. */
  const { setSourceMapsSupport } = require("node:module");
  if (setSourceMapsSupport) setSourceMapsSupport(true, { nodeModules: false });
  else process.setSourceMapsEnabled(true);
}

module.exports = { compiled, followSourceMaps, isTypeScript };
