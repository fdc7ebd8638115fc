// The function that the protocol tests call. probe.py answers the same paths alike.
const fs = require("node:fs");
const { setTimeout: sleep } = require("node:timers/promises");

const greeting = process.env.GREETING;

async function waitFor(gate) {
  while (!fs.existsSync(gate)) await sleep(2);
}

async function* ticks() {
  try {
    for (;;) {
      yield "tick\n";
      await sleep(5);
    }
  } finally {
    console.log("stream closed");
  }
}

async function* events(then) {
  yield "first\n";
  await waitFor("gate");
  yield then();
}

async function* slowToEnd() {
  yield* ["o", "k"];
  await sleep(1);
}

function fail() {
  throw new Error("secret exception text");
}

module.exports = async ({ request }) => {
  const { path } = request;
  console.log("entered", path);
  if (path === "/wait") await waitFor("gate");
  if (path === "/spin") for (;;);
  if (path === "/throw") fail();
  if (path === "/echo") return request.body;
  if (path === "/json") return { got: request.body };
  if (path === "/large") return Buffer.alloc(32 << 20, "x");
  if (path === "/events") return events(() => "second\n");
  if (path === "/broken-stream") return events(fail);
  if (path === "/ticks") return ticks();
  if (path === "/sized-stream") return { body: slowToEnd(), headers: { "Content-Length": 2 } };
  if (path === "/short-stream") return { body: slowToEnd(), headers: { "Content-Length": 3 } };
  if (path === "/headers") return { body: "ok", headers: { "Set-Cookie": ["a=1", "b=2"], "X-Text": request.query.text } };
  if (path === "/environment") {
    console.error("to stderr");
    return `${greeting} ${fs.readFileSync("data.txt")}`;
  }
  if (path.startsWith("/inspect")) {
    const text = (latin1) => Buffer.from(latin1, "latin1").toString();
    // From rawHeaders, where a hidden header is the most likely to be left.
    const names = request.rawHeaders.filter((_, i) => i % 2 === 0).map((name) => name.toLowerCase());
    const all = [...names, ...Object.keys(request.headers), ...Object.keys(request.headersDistinct)];
    const headers = Object.fromEntries(all.map((name) => [name, text(request.get(name) ?? "")]));
    return { method: request.method, params: request.params, q: request.query.q, headers };
  }
  return "ok";
};
