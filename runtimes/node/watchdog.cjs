// A function that never yields, such as an endless loop, blocks the timer that
// would find it stuck. This thread then tells the supervisor in the loader's stead.
"use strict";

const fs = require("node:fs");
const { Worker, isMainThread, workerData } = require("node:worker_threads");
const { report } = require("./control.cjs");

const POLL_MS = 500;
// The cell that the two threads share: in milliseconds of process.hrtime, or 0 for none.
const DEADLINE = 0;

class Watchdog {
  #cells = new BigInt64Array(new SharedArrayBuffer(BigInt64Array.BYTES_PER_ELEMENT));

  /** @param {() => void} onStuck Called if the main thread runs again after the supervisor was told. */
  constructor(onStuck) {
    // Without the image's NODE_OPTIONS, which may preload a tracing agent.
    const worker = new Worker(__filename, { workerData: this.#cells, env: {}, execArgv: [] });
    worker.on("exit", (code) => code === 0 && onStuck()).unref();
  }

  /** @param {number | undefined} deadline */
  expectAnswerBy(deadline) {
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
    report({ type: "retired", cause: "stuck" });
  }, POLL_MS);
}

if (!isMainThread) watch(workerData);

module.exports = { Watchdog };
