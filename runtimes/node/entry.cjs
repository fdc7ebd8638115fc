// Finds a function's entry point, without running any code.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const { LoadError } = require("./errors.cjs");
const { compiled, isTypeScript } = require("./typescript.cjs");

const EXTENSIONS = [".js", ".mjs", ".cjs"];
const ALL_EXTENSIONS = [...EXTENSIONS, ".ts", ".mts", ".cts", ".tsx"];
// Where projects keep their code, if not where the default file is.
const USUAL_FILES = ["index", "main", "server", "app", "handler"].flatMap((name) => [name, `src/${name}`]);
// As in eslint.config.js.
const TOOLING = ["config", "d", "spec", "test"];
const MAX_LISTED = 20;

/**
 * A file, relative to the function's folder, and an export. If that is optional, the default one will do.
 * A guessed file yields to a start script or a Procfile.
 * @typedef {{file: string, name?: string, optional?: boolean, guessed?: boolean}} Entry
 */

/**
 * @param {string} dir
 * @param {string} handler
 * @returns {Entry}
 */
function findEntry(dir, handler) {
  const all = nameLoneFile(dir, fs.readdirSync(dir).sort());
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
 * A source that is one file has no extension if the URL that it came from has none.
 * @param {string} dir
 * @param {string[]} names What dir holds.
 * @returns {string[]} What it holds afterwards.
 */
function nameLoneFile(dir, names) {
  const [only] = names;
  if (names.length !== 1 || only.includes(".") || !isFile(path.join(dir, only))) return names;
  fs.renameSync(path.join(dir, only), path.join(dir, `${only}.js`));
  return [`${only}.js`];
}

/**
 * @param {string} dir
 * @param {string[]} files
 * @returns {Entry | undefined}
 */
function obvious(dir, files) {
  const { main, exports } = manifestOf(dir);
  const usual = files.filter((file) => /^(app|handler)\.[cm]?js$/.test(file));
  const file =
    (typeof main === "string" ? fileOf(dir, main) : undefined) ??
    (files.length === 1 && !isTooling(files[0]) ? files[0] : undefined) ??
    fileOf(dir, "index", EXTENSIONS) ??
    fileOf(dir, "main", EXTENSIONS) ??
    (usual.length === 1 ? usual[0] : undefined);
  if (file) return { file };
  if (usual.length > 1) return undefined;

  const sources = fs.readdirSync(dir).filter(isTypeScript);
  const handwritten = files.filter((script) => !sources.map(compiled).includes(script));
  const lone = [handwritten, sources].map((list) => list.filter((name) => !isTooling(name))).filter((list) => list.length === 1);
  for (const module of [...exportedPaths(exports), ...USUAL_FILES, ...lone.flat()]) {
    const guess = fileOf(dir, module);
    if (guess) return { file: guess, guessed: true };
  }
  return files.length === 1 ? { file: files[0], guessed: true } : undefined;
}

/**
 * @param {any} exports The field of package.json.
 * @returns {string[]} What it gives for the package's own name.
 */
function exportedPaths(exports) {
  if (typeof exports === "string") return [exports];
  if (Array.isArray(exports)) return exports.flatMap(exportedPaths);
  const conditions = [".", "node", "import", "require", "default"];
  return Object.entries(exports ?? {}).flatMap(([key, value]) => (conditions.includes(key) ? exportedPaths(value) : []));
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
  if (ALL_EXTENSIONS.includes(`.${name}`)) return undefined;
  // Fission ignores the file's name when the source is one file, and a bare word is such a name.
  if (files.length === 1 && fs.readdirSync(dir).length === 1) return { file: files[0], name, optional: !module };
  const file = module ? (fileOf(dir, module) ?? fileOf(dir, module.replaceAll(".", "/"))) : obvious(dir, files)?.file;
  return file ? { file, name } : undefined;
}

/**
 * Returns the file that Node can run for a module: for TypeScript the compiled one, if there is one.
 * @param {string} dir
 * @param {string} module A path, with or without its extension.
 */
function fileOf(dir, module, extensions = ALL_EXTENSIONS) {
  const stem = path.normalize(module);
  if (path.isAbsolute(stem) || stem.split(path.sep).includes("..")) return undefined;
  const bases = [stem, path.join(stem, "index")];
  const candidates = bases.flatMap((base) => extensions.map((extension) => base + extension));
  if (isScript(stem)) candidates.unshift(stem);
  if (isTypeScript(stem)) candidates.unshift(compiled(stem), stem);
  return candidates.find((file) => isFile(path.join(dir, file)));
}

/** @param {string} file */
function isFile(file) {
  return fs.existsSync(file) && fs.statSync(file).isFile();
}

/**
 * @param {string} dir
 * @returns {Record<string, any>} Its package.json, or an empty object.
 */
function manifestOf(dir) {
  const manifest = path.join(dir, "package.json");
  return (fs.existsSync(manifest) && require(manifest)) || {};
}

/** @param {string} file */
function isTooling(file) {
  return TOOLING.some((word) => file.includes(`.${word}.`));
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

module.exports = { fileOf, findEntry, isFile, listing, manifestOf };
