// A function that never yields, such as an endless loop, blocks the timer that
// would find it stuck. This thread then tells the fetcher in the loader's stead.
"use strict";

const fs = require("node:fs");
const { Worker, isMainThread, workerData } = require("node:worker_threads");

const POLL_MS = 500;
// The cells that the two threads share.
const DEADLINE = 0; // In milliseconds of process.hrtime, or 0 for none.
const DESCRIPTOR = 1;

class Watchdog {
  #cells = new BigInt64Array(new SharedArrayBuffer(2 * BigInt64Array.BYTES_PER_ELEMENT));
  #descriptor;

  /**
   * @param {() => number} descriptor Gives the control connection's file descriptor, or -1.
   * @param {() => void} onStuck Called if the main thread runs again after the fetcher was told.
   */
  constructor(descriptor, onStuck) {
    this.#descriptor = descriptor;
    // Without the image's NODE_OPTIONS, which may preload a tracing agent.
    new Worker(__filename, { workerData: this.#cells, env: {}, execArgv: [] }).on("exit", (code) => {
      if (code === 0) onStuck();
    });
  }

  /** @param {number | undefined} deadline */
  expectAnswerBy(deadline) {
    Atomics.store(this.#cells, DESCRIPTOR, BigInt(this.#descriptor()));
    Atomics.store(this.#cells, DEADLINE, BigInt(Math.ceil(deadline ?? 0)));
  }
}

/** @param {BigInt64Array} cells */
function watch(cells) {
  const timer = setInterval(() => {
    const deadline = Atomics.load(cells, DEADLINE);
    // A main thread that is running has dealt with the deadline long before this.
    if (!deadline || process.hrtime.bigint() / 1_000_000n < deadline + BigInt(POLL_MS)) return;
    clearInterval(timer);
    fs.writeSync(2, "simmer: a call is blocking the event loop past its timeout; retiring\n");
    const descriptor = Number(Atomics.load(cells, DESCRIPTOR));
    try {
      if (fs.fstatSync(descriptor).isSocket()) fs.writeSync(descriptor, '{"type":"retired","cause":"stuck"}\n');
    } catch {
      // The fetcher is restarting, and misses the loader that cannot redial.
    }
  }, POLL_MS);
}

if (!isMainThread) watch(workerData);

module.exports = { Watchdog };
