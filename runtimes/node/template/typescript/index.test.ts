import assert from "node:assert/strict";
import test from "node:test";
import main from "./index.js";

test("greets by name", async () => {
  const request = { query: { name: "Ada" } };
  assert.deepEqual(await main({ request }), { greeting: "Hello, Ada!" });
});

test("greets the world by default", async () => {
  const request = { query: {} };
  assert.deepEqual(await main({ request }), { greeting: "Hello, world!" });
});
