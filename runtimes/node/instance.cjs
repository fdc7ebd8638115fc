// What the process may do next: load, admit a call, retire or exit.
"use strict";

const { log } = require("./errors.cjs");

// The router answers 504 at the timeout. A call gets this much longer to notice.
const STUCK_GRACE_MS = 1000;
const MAX_TIMER_MS = 2 ** 31 - 1;

/**
 * @typedef {((...args: any[]) => any) & {streamBody?: boolean}} Handler
 *
 * @typedef {object} Target What calls go to.
 * @property {string} interface
 * @property {Handler} handler Takes (request, response), unless the interface is function or websocket.
 * @property {import("node:http").Server} [app] Set if those must be Node's own. Upgrades go to it.
 *
 * @typedef {Target & Terms} LoadedFunction
 *
 * @typedef {object} Terms
 * @property {string} dir
 * @property {string} token
 * @property {number} concurrency
 * @property {boolean} singleUse
 * @property {number} timeoutMs
 * @property {number} bodyLimit
 *
 * @typedef {object} Admission An admitted call. Each step implies those before it, and may be repeated.
 * @property {() => void} begin The response has begun, so the call is not stuck.
 * @property {() => void} release The response is complete, or is an open WebSocket, so its slot is free.
 * @property {() => void} linger The function runs on, and gets one more timeout before it is forgotten.
 * @property {() => void} close The function is done too, so the process may exit.
 *
 * @typedef {object} Observer
 * @property {(cause: string) => void} onRetired
 * @property {(deadline: number | undefined) => void} onDeadline When the oldest unanswered call becomes stuck.
 */

/** Milliseconds on a monotonic clock that all threads share. */
function now() {
  return Number(process.hrtime.bigint() / 1000n) / 1000;
}

/** Admits calls, and knows when none is left. */
class Instance {
  /** @type {LoadedFunction | undefined} */
  function;
  #observer;
  #retired = false;
  #spent = false; // A single-use function has had its call.
  #idleSince = 0;
  /** @type {Map<Admission, number>} Deadlines, earliest first. */
  #unanswered = new Map();
  /** @type {Set<Admission>} */
  #slots = new Set();
  /** @type {Set<Admission>} */
  #open = new Set();
  /** @type {(() => void) | undefined} */
  #onDrained;

  /** @param {Observer} observer */
  constructor(observer) {
    this.#observer = observer;
  }

  /** @param {LoadedFunction} loaded */
  serve(loaded) {
    this.function = loaded;
    this.#idleSince = now();
  }

  /**
   * @param {LoadedFunction} loaded
   * @param {string} requestId
   * @returns {Admission | "retired" | "full"}
   */
  admit(loaded, requestId) {
    if (this.#retired || this.#spent) return "retired";
    if (this.#slots.size >= loaded.concurrency) return "full";
    this.#spent = loaded.singleUse;

    const stuckAfterMs = Math.min(loaded.timeoutMs + STUCK_GRACE_MS, MAX_TIMER_MS);
    let timer = setTimeout(() => {
      log(`request ${requestId} is stuck past its ${loaded.timeoutMs / 1000}s; retiring`, requestId);
      this.retire("stuck");
      admission.close();
    }, stuckAfterMs);
    /** @type {Admission} */
    const admission = {
      begin: () => {
        if (!this.#unanswered.delete(admission)) return;
        clearTimeout(timer);
        this.#reportDeadline();
      },
      release: () => {
        admission.begin();
        this.#slots.delete(admission);
      },
      linger: () => {
        admission.release();
        timer = setTimeout(admission.close, stuckAfterMs);
      },
      close: () => {
        admission.release();
        clearTimeout(timer);
        if (!this.#open.delete(admission)) return;
        this.#idleSince = now();
        if (this.#open.size === 0) this.#onDrained?.();
      },
    };
    this.#unanswered.set(admission, now() + stuckAfterMs);
    this.#slots.add(admission);
    this.#open.add(admission);
    this.#reportDeadline();
    return admission;
  }

  /** @param {number} idleMs */
  retireIfIdle(idleMs) {
    const idle = this.function && this.#open.size === 0;
    if (idle && (this.#spent || now() - this.#idleSince >= idleMs)) this.#retired = true;
    return this.#retired;
  }

  /** @param {string} cause */
  retire(cause) {
    this.#retired = true;
    this.#observer.onRetired(cause);
  }

  /** @param {() => void} callback Called once every call that is not stuck has ended. */
  whenDrained(callback) {
    // Not at once: the last call's final writes may still be queued behind this tick.
    this.#onDrained = () => setImmediate(callback);
    if (this.#open.size === 0) this.#onDrained();
  }

  #reportDeadline() {
    this.#observer.onDeadline(this.#unanswered.values().next().value);
  }
}

module.exports = { Instance };
