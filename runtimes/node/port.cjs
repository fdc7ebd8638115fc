// Reads the arguments of server.listen.
"use strict";

/**
 * @param {any[]} args
 * @returns {{port?: number, host?: unknown, callback?: () => void}} There is no port for a Unix socket or a handle.
 */
function parseListen(args) {
  const [first] = args;
  const callback = typeof args.at(-1) === "function" ? args.at(-1) : undefined;
  if (typeof first === "object" && first !== null && (!("port" in first) || first.path)) return { callback };
  const port = Number((first === callback ? undefined : typeof first === "object" ? first?.port : first) ?? 0);
  const host = typeof args[1] === "string" ? args[1] : first?.host;
  return { port: Number.isInteger(port) ? port : undefined, host, callback };
}

module.exports = { parseListen };
