/**
 * Answers a call. request also has method, path, params, headers and body.
 * @param {object} context
 * @param {any} context.request
 */
export default async function main({ request }) {
  const name = request.query.name || "world";
  console.log("greeting", name);
  return { greeting: `Hello, ${name}!` };
}
