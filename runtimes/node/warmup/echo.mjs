// An ES module that the loader warms itself up with.

/** @param {{request: import("../request.cjs").Request}} context */
export default async function ({ request }) {
  return { status: 200, body: request.body };
}
