// Makes Lambda's events of requests and of triggers' deliveries.
"use strict";

const { isUtf8 } = require("node:buffer");
const { CallError } = require("./errors.cjs");

/** @typedef {import("node:http").IncomingMessage & {params?: object}} Request */

const MAX_BODY_BYTES = 6 << 20;
const TEXT_TYPE = /^(text\/[^;]*|[^;]*[/+](json|x-ndjson|xml|yaml|javascript|graphql|x-www-form-urlencoded))?\s*(;|$)/i;

/**
 * @param {Request} request
 * @returns {Promise<Buffer>}
 */
async function readBody(request) {
  const declared = "transfer-encoding" in request.headers ? NaN : Number(request.headers["content-length"] ?? 0);
  if (declared === 0) return Buffer.alloc(0);
  if (declared > MAX_BODY_BYTES) throw tooLarge();
  return new Promise((resolve, reject) => {
    /** @type {Buffer[]} */
    const chunks = [];
    let size = 0;
    request.on("data", (chunk) => {
      size += chunk.length;
      if (size <= MAX_BODY_BYTES) chunks.push(chunk);
      else if (size - chunk.length <= MAX_BODY_BYTES) reject(tooLarge());
    });
    request.on("end", () => resolve(Buffer.concat(chunks)));
    request.on("error", () => reject(new CallError(400, "BadRequest", "the request's body ended early")));
  });
}

function tooLarge() {
  return new CallError(413, "BodyTooLarge", "the request's body exceeds the 6 MiB that a Lambda event holds; send less");
}

/**
 * Returns API Gateway's first format, or a function URL's event with that format's fields.
 * @param {Request} request
 * @param {Buffer} bytes
 * @param {string} apiId
 * @param {boolean} firstFormat
 */
function requestEvent(request, bytes, apiId, firstFormat) {
  const now = new Date();
  const { method } = request;
  const [, path, rawQueryString] = /^([^?]*)\??(.*)$/s.exec(text(request.url ?? "")) ?? [];
  const fields = readFields(request);
  if (!fields.has("x-forwarded-proto")) fields.set("x-forwarded-proto", ["http"]);
  const headers = toObject(fields, join);
  const query = group(new URLSearchParams(`?${rawQueryString}`));
  const { host = "", "x-simmer-route": route } = headers;
  const caller = { sourceIp: headers["x-real-ip"] ?? "", userAgent: headers["user-agent"] ?? "" };
  const { body, isBase64Encoded } = encode(bytes, headers["content-type"] ?? "");
  const [, day, month, year, clock] = now.toUTCString().split(" ");

  const context = {
    accountId: "anonymous",
    apiId,
    domainName: host,
    domainPrefix: host.split(".", 1)[0],
    httpMethod: method,
    identity: caller,
    path: (headers["x-forwarded-prefix"] ?? "") + path,
    protocol: "HTTP/1.1",
    requestId: headers["x-fission-request-id"] ?? "",
    requestTime: `${day}/${month}/${year}:${clock} +0000`,
    requestTimeEpoch: now.getTime(),
    resourcePath: route ?? path,
    stage: "$default",
    ...(headers["x-simmer-claims"] && { authorizer: authorizer(headers["x-simmer-claims"]) }),
  };
  const named = new Map(Array.from(fields, ([name, values]) => [canonical(name), values]));
  const event = {
    resource: route ?? path,
    path,
    httpMethod: method,
    multiValueHeaders: withAliases(Object.fromEntries(named), lower),
    multiValueQueryStringParameters: orNull(Object.fromEntries(query)),
    requestContext: context,
    isBase64Encoded,
  };
  const optional = { body: body || null, pathParameters: orNull({ ...request.params }), stageVariables: null };
  if (firstFormat) {
    const last = toObject(named, (values, name) => (name === "Cookie" ? headers.cookie : values.at(-1)));
    const queryStringParameters = orNull(toObject(query, (values) => values.at(-1)));
    return { ...event, ...optional, headers: withAliases(last, lower), queryStringParameters };
  }

  const routeKey = route ? `${method} ${route}` : "$default";
  Object.assign(context, {
    http: { method, path, protocol: "HTTP/1.1", ...caller },
    routeKey,
    time: context.requestTime,
    timeEpoch: context.requestTimeEpoch,
  });
  const cookies = (headers.cookie ?? "").split(";").map((cookie) => cookie.trim());
  const second = Object.entries({
    ...optional,
    cookies: orNull(cookies.filter(Boolean)),
    queryStringParameters: orNull(toObject(query, (values) => values.join(","))),
  });
  return {
    version: "2.0",
    routeKey,
    rawPath: path,
    rawQueryString,
    headers: withAliases(headers, canonical),
    ...event,
    ...Object.fromEntries(second.filter(([, value]) => value)),
  };
}

/**
 * A trigger that sets a method or a path means an HTTP request.
 * @param {Request} request
 */
function isPlainDelivery({ method, url, headers }) {
  return method === "POST" && url === "/" && "x-simmer-trigger" in headers;
}

/**
 * Returns what the nearest AWS service would send: SQS for a message, or else EventBridge.
 * @param {Request} request
 * @param {Buffer} bytes
 * @returns {unknown}
 */
function triggerEvent(request, bytes) {
  const fields = readFields(request);
  const headers = toObject(fields, join);
  const { "ce-id": id = "", "ce-source": trigger = "" } = headers;
  if ("x-fission-mqtrigger-topic" in headers) {
    const record = {
      messageId: id,
      receiptHandle: "",
      ...encode(bytes, ""),
      attributes: { ApproximateReceiveCount: headers["x-simmer-attempt"] ?? "" },
      messageAttributes: toObject(fields, (_, name) => ({ dataType: "String", stringValue: headers[name] })),
      eventSource: "aws:sqs",
      eventSourceARN: trigger,
      awsRegion: "",
    };
    return { Records: [record] };
  }
  const watched = "x-kubernetes-event-type" in headers;
  // As a rule's constant input does, a body replaces the event.
  if (!watched && bytes.length > 0) return jsonOrText(new TextDecoder().decode(bytes));
  return {
    version: "0",
    id,
    "detail-type": watched ? (headers["ce-type"] ?? "") : "Scheduled Event",
    source: watched ? "simmer.dev" : "aws.events",
    account: "000000000000",
    time: headers["ce-time"] || new Date().toISOString().replace(/\.\d+/, ""),
    region: "",
    resources: [trigger],
    detail: watched ? JSON.parse(bytes.toString()) : {},
  };
}

/** @param {string} body */
function jsonOrText(body) {
  try {
    return JSON.parse(body);
  } catch {
    return body;
  }
}

/**
 * Returns a string as it is, and any other JSON value as JSON.
 * @param {unknown} value
 */
function asText(value) {
  return typeof value === "string" ? value : JSON.stringify(value);
}

/** @param {string} verified The claims that the route has checked, as JSON. */
function authorizer(verified) {
  const claims = toObject(new Map(Object.entries(JSON.parse(verified))), asText);
  return { claims, jwt: { claims } };
}

/**
 * Returns each header's values, by lower-case name.
 * @param {Request} request
 */
function readFields({ rawHeaders }) {
  /** @type {[string, string][]} */
  const pairs = [];
  for (let i = 0; i < rawHeaders.length; i += 2) pairs.push([lower(rawHeaders[i]), text(rawHeaders[i + 1])]);
  return group(pairs.filter(([name]) => name !== "transfer-encoding"));
}

/** @param {Iterable<[string, string]>} pairs */
function group(pairs) {
  /** @type {Map<string, string[]>} */
  const groups = new Map();
  for (const [name, value] of pairs) {
    if (!groups.has(name)) groups.set(name, []);
    groups.get(name)?.push(value);
  }
  return groups;
}

/**
 * @template From, To
 * @param {Map<string, From>} map
 * @param {(value: From, name: string) => To} convert
 * @returns {Record<string, To>}
 */
function toObject(map, convert) {
  return Object.fromEntries(Array.from(map, ([name, value]) => [name, convert(value, name)]));
}

/**
 * Lets each header be read as the other format spells it, without listing it twice.
 * @param {Record<string, unknown>} headers
 * @param {(name: string) => string} respell
 */
function withAliases(headers, respell) {
  for (const [name, value] of Object.entries(headers)) {
    Object.defineProperty(headers, respell(name), { value, writable: true, configurable: true });
  }
  return headers;
}

/**
 * @param {Buffer} bytes
 * @param {string} contentType
 */
function encode(bytes, contentType) {
  const isBase64Encoded = bytes.length > 0 && !(TEXT_TYPE.test(contentType) && isUtf8(bytes));
  return { body: bytes.toString(isBase64Encoded ? "base64" : "utf8"), isBase64Encoded };
}

/** @type {(values: string[], name: string) => string} */
const join = (values, name) => values.join(name === "cookie" ? "; " : ",");
/** @param {object} members */
const orNull = (members) => (Object.keys(members).length > 0 ? members : null);
/** @param {string} name */
const lower = (name) => name.toLowerCase();
/** @param {string} name */
const canonical = (name) => name.replace(/(?<=^|-)[a-z]/g, (letter) => letter.toUpperCase());
/** @param {string} latin1 */
const text = (latin1) => (/[\x80-\xff]/.test(latin1) ? Buffer.from(latin1, "latin1").toString() : latin1);

module.exports = { asText, isPlainDelivery, readBody, requestEvent, triggerEvent };
