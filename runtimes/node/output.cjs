// Marks each line that a call writes to the log with the call's request ID.
// Text here is Latin-1, a character for each byte, so that any bytes pass unchanged.
"use strict";

// How much of a line may wait for its end.
const MAX_HELD_BYTES = 1 << 20;

/** @typedef {(error?: Error | null) => void} Callback */

/** Standard output or standard error. */
class Log {
  #write;
  /** @type {CallOutput | undefined} Who wrote last, if not to a line's end. */
  #midLine;

  /** @param {NodeJS.WriteStream} stream */
  constructor(stream) {
    this.stream = stream;
    this.#write = stream.write.bind(stream);
  }

  /**
   * @param {CallOutput} call
   * @param {string} text
   * @param {Callback} [callback]
   */
  emit(call, text, callback) {
    const lines = text.match(/[^\n]*\n|[^\n]+/g) ?? [];
    let start = "";
    if (text) {
      if (this.#midLine) start = this.#midLine === call ? (lines.shift() ?? "") : "\n";
      this.#midLine = text.endsWith("\n") ? undefined : call;
    }
    return this.#write(Buffer.from(start + lines.map((line) => call.mark(line)).join(""), "latin1"), callback);
  }

  /** @param {CallOutput} call */
  isMidLine(call) {
    return this.#midLine === call;
  }
}

/** @type {Set<CallOutput>} The calls that have written, and have yet to end. */
const writing = new Set();

/** What one call writes. With no ID, it is what belongs to no call. */
class CallOutput {
  #requestId;
  #running;
  /** @type {Map<Log, string> | undefined} The starts of lines, which must not mix with those of other calls. */
  #held;

  /** @param {string} requestId */
  constructor(requestId) {
    this.#requestId = requestId;
    this.#running = requestId !== "";
  }

  /**
   * @param {Log} log
   * @param {string} text
   * @param {Callback} [callback]
   */
  write(log, text, callback) {
    if (!this.#running) return log.emit(this, text, callback);
    writing.add(this);
    this.#held ??= new Map();
    const all = (this.#held.get(log) ?? "") + text;
    let end = text.includes("\n") ? all.lastIndexOf("\n") + 1 : 0;
    if (all.length - end > MAX_HELD_BYTES) end = all.length;
    this.#held.set(log, all.slice(end));
    return log.emit(this, all.slice(0, end), callback);
  }

  /** Ends the call's last lines. What it started may still write afterwards. */
  end() {
    this.#running = false;
    if (!this.#held || !writing.delete(this)) return;
    for (const [log, held] of this.#held) {
      if (held || log.isMidLine(this)) log.emit(this, `${held}\n`);
    }
  }

  /** @param {string} line */
  mark(line) {
    if (!this.#requestId) return line;
    const names = memberNames(line);
    if (!names) return `[${this.#requestId}] ${line}`;
    if (names.includes("requestId")) return line;
    // Encoding it afresh would round its large numbers.
    return `{"requestId":${JSON.stringify(this.#requestId)}${names.length > 0 ? "," : ""}${line.slice(1)}`;
  }
}

/**
 * @param {string} line
 * @returns {string[] | undefined} Nothing, unless the line is a JSON object.
 */
function memberNames(line) {
  try {
    return line.startsWith("{") ? Object.keys(JSON.parse(line)) : undefined;
  } catch {
    return undefined;
  }
}

const NO_CALL = new CallOutput("");
/** @type {Log | undefined} Made late, since other threads import this file too. */
let stderr;

/** @param {() => CallOutput | undefined} current Gives the call that started the code now running. */
function markOutput(current) {
  stderr ??= new Log(process.stderr);
  for (const log of [new Log(process.stdout), stderr]) {
    log.stream.write = (/** @type {any[]} */ ...[chunk, encoding, callback]) => {
      if (typeof encoding === "function") [encoding, callback] = [undefined, encoding];
      const bytes = ArrayBuffer.isView(chunk)
        ? Buffer.from(chunk.buffer, chunk.byteOffset, chunk.byteLength)
        : Buffer.from(chunk, encoding);
      return (current() ?? NO_CALL).write(log, bytes.toString("latin1"), callback);
    };
  }
  process.on("exit", () => writing.forEach((call) => call.end()));
}

/**
 * Writes past process.stderr.write, which a function may have replaced.
 * @param {string} requestId
 * @param {string} text
 */
function writeError(requestId, text) {
  stderr ??= new Log(process.stderr);
  stderr.emit(new CallOutput(requestId), Buffer.from(text).toString("latin1"));
}

module.exports = { CallOutput, markOutput, writeError };
