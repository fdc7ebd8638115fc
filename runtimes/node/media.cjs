// Short names for media types, as in response.type("json") and request.is("html").
"use strict";

const BINARY = "application/octet-stream";

const TYPES = new Map([
  ["css", "text/css"],
  ["csv", "text/csv"],
  ["gif", "image/gif"],
  ["html", "text/html"],
  ["jpeg", "image/jpeg"],
  ["jpg", "image/jpeg"],
  ["js", "text/javascript"],
  ["json", "application/json"],
  ["multipart", "multipart/form-data"],
  ["pdf", "application/pdf"],
  ["png", "image/png"],
  ["svg", "image/svg+xml"],
  ["text", "text/plain"],
  ["txt", "text/plain"],
  ["urlencoded", "application/x-www-form-urlencoded"],
  ["webp", "image/webp"],
  ["xml", "application/xml"],
  ["zip", "application/zip"],
]);

/** @param {string} name A full media type, a short name or a file's extension. */
function mediaType(name) {
  return name.includes("/") ? name : (TYPES.get(name.replace(/^.*\./, "").toLowerCase()) ?? BINARY);
}

module.exports = { BINARY, mediaType };
