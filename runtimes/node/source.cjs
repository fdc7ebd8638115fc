// What a file's text says of it. Some things must be settled before the import, which cannot be undone.
// A file may be a bundle of many megabytes, so no two repetitions in a row may match the same text.
// An idle process forgets the compiled patterns that nothing refers to, so those that every load needs are constants.
"use strict";

const EXPORTS = /\bexports\b|\bexport\b(?!\s*\{\s*\})/;
const DEFAULT = String.raw`(?:\bmodule\.exports\s*=|\bexports\.default\s*=|\bexport\s+default)\s*`;
const FUNCTION = String.raw`(?:async\b|function\b|\(|[\w$]+\s*=>)`;
const EXPORTS_HANDLER = new RegExp(
  [
    DEFAULT + FUNCTION,
    String.raw`\bexports\.(?:handler|main)\s*=`,
    String.raw`\bexport\s+(?:const|let|var|(?:async\s+)?function)\s+(?:handler|main)\b`,
    String.raw`(?:\bexports\s*=|\bexport|\b__export\(\w+,)\s*\{[^{}]*\b(?:handler|main)\b`,
  ].join("|"),
);
const EXPORTS_NAME = new RegExp(String.raw`${DEFAULT}(\w+)[ \t]*(?:;[ \t]*)?$|\b(\w+) as default\b|\bdefault: \(\) => (\w+)`, "m");
const DOCUMENTED_PARAMETER = String.raw`(?:context|ctx|ws|\{\s*(?:request|response))\b`;
// Perhaps inside calls that wrap it.
const DOCUMENTED_FUNCTION = String.raw`(?:[\w$.]+\(\s*){0,3}(?:async\s*)?(?:function\b\s*(?:[\w$]+\s*)?\(\s*${DOCUMENTED_PARAMETER}|\(\s*${DOCUMENTED_PARAMETER}|(?:context|ctx)\s*=>)`;
const EXPORTS_DOCUMENTED_FUNCTION = new RegExp(
  [
    DEFAULT + DOCUMENTED_FUNCTION,
    String.raw`(?:\bexports\.|\bexport\s+const\s+)(?:handler|main)\s*=\s*${DOCUMENTED_FUNCTION}`,
    String.raw`\bexport\s+(?:async\s+)?function\s+(?:handler|main)\s*\(\s*${DOCUMENTED_PARAMETER}`,
  ].join("|"),
);
// One with a name may be what starts a server.
const EXPORTS_BARE_FUNCTION = new RegExp(String.raw`${DEFAULT}(?:async\s*)?(?:function\s*\(\)|\(\)\s*=>)`);
const KEEPS_APP = /=\s*(?:(?:express|[fF]astify)\(|new (?:Koa|Hono)\b|require\(["'](?:express|fastify)["']\)\()/;
const MAKES_APP = /\b(?:express|[fF]astify)\)?\(|\bnew (?:Koa|Hono)\b|\(["'](?:express|fastify)["']\)\(/;
const LAMBDA_ADAPTER = /["'](?:serverless-http|(?:@\w+\/|aws-)serverless-express|@?(?:hono|fastify)\/aws-lambda|@middy\/core)["']/;
const USUAL_LAMBDA = lambdaPattern("handler|lambdaHandler");
const BUNDLED = /\b(?:__commonJS|__webpack_require__)\b/;
const ASSIGNS_EXPORTS = /\bexports\s*=/;
const LISTENS = /\.listen\(|\bserve\)?\(/;

/**
 * Whether the file seems to export a function in one of the ways that the loader looks for first.
 * @param {string} source
 */
function exportsHandler(source) {
  if (EXPORTS_HANDLER.test(source)) return true;
  const name = defaultName(source);
  return name !== undefined && new RegExp(String.raw`\bfunction\*?\s+${name}\b|\b${name}\s*=\s*${FUNCTION}`).test(source);
}

/**
 * Whether the export itself is written as the manual writes a function. Whatever else the file mentions then says nothing.
 * @param {string} source
 */
function exportsPlainFunction(source) {
  // In a bundle, the match could be a library's export.
  if (BUNDLED.test(source) || source.split(ASSIGNS_EXPORTS, 3).length > 2) return false;
  if (EXPORTS_DOCUMENTED_FUNCTION.test(source)) return true;
  // In a file that keeps an app, it may be the app's factory.
  if (EXPORTS_BARE_FUNCTION.test(source) && !KEEPS_APP.test(source)) return true;
  // A minifier gives its short names to many things.
  const name = defaultName(source) ?? "";
  if (name.length <= 3) return false;
  return new RegExp(String.raw`\bfunction\s+${name}\s*\(\s*${DOCUMENTED_PARAMETER}|\b${name}\s*=\s*${DOCUMENTED_FUNCTION}`).test(source);
}

/**
 * Returns the name of the variable that is the default export, if there is one.
 * @param {string} source
 */
function defaultName(source) {
  return EXPORTS_NAME.exec(source)?.slice(1).find(Boolean);
}

/** @param {string} source */
function isProgram(source) {
  return !EXPORTS.test(source) || makesApp(source) || listens(source);
}

/**
 * Whether it has the names that the documented functions and Lambda's handlers have.
 * @param {string} source
 */
function namesHandler(source) {
  return takesContext(source) || /\(\s*(?:event|ws)\b|\b(?:exports\.|export const )handler\b/.test(source);
}

/** @param {string} source */
function takesContext(source) {
  return EXPORTS.test(source) && /\(\s*(?:context|\{\s*request)\b|\bcontext\s*=>/.test(source);
}

/** @param {string} source */
function makesApp(source) {
  return MAKES_APP.test(source);
}

/** @param {string} source */
function listens(source) {
  return LISTENS.test(source);
}

/**
 * @param {string} source
 * @param {string} [name] That of the export, if the function's handler gives it.
 */
function isForLambda(source, name) {
  if (usesLambdaAdapter(source)) return true;
  if (!source.includes("event") && !source.includes("awslambda")) return false;
  return (name && name !== "handler" && /^\w+$/.test(name) ? lambdaPattern(name) : USUAL_LAMBDA).test(source);
}

/** @param {string} names Those that the handler may have, as a pattern. */
function lambdaPattern(names) {
  const definition = String.raw`\b(?:${names})\s*(?:[=:]\s*(?:async\s*)?(?:function\s*(?:\w+\s*)?)?(?:\(\s*)?|\(\s*)_?event\b`;
  return new RegExp(String.raw`${definition}|\(\s*_?event\s*,\s*_?context\b|\bawslambda\.streamifyResponse\b`);
}

/** @param {string} source */
function usesLambdaAdapter(source) {
  return LAMBDA_ADAPTER.test(source);
}

module.exports = {
  exportsHandler,
  exportsPlainFunction,
  isForLambda,
  isProgram,
  listens,
  makesApp,
  namesHandler,
  takesContext,
  usesLambdaAdapter,
};
