// Import hooks for Node.js before 22.15, which runs them on a thread of their own
// and may not detect module syntax in a .js file.
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";

const require = createRequire(import.meta.url);
const { isESModule } = require("./format.cjs");
const { alternatives } = require("./modules.cjs");

/** @type {string[]} */
let folders = [];

/** @param {string[]} imageFolders */
export function initialize(imageFolders) {
  folders = imageFolders;
}

/** @type {import("node:module").ResolveHook} */
export async function resolve(specifier, context, next) {
  const found = await find(specifier, context, next);
  const undecided = found.url.startsWith("file:") && !found.url.includes("/node_modules/");
  return undecided && isESModule(fileURLToPath(found.url)) ? { ...found, format: "module" } : found;
}

/** @type {import("node:module").ResolveHook} */
async function find(specifier, context, next) {
  try {
    return await next(specifier, context);
  } catch (error) {
    for (const [other, parentURL] of alternatives(specifier, error, folders)) {
      try {
        return await next(other, { ...context, parentURL });
      } catch {
        // The first error is the one that names the function's file.
      }
    }
    throw error;
  }
}
