/** What a call brings. request also has method, path, params, headers and body. */
export interface Context {
  request: { query: Record<string, string | undefined> };
}

/** Answers a call. */
export default async function main({ request }: Context): Promise<{ greeting: string }> {
  const name = request.query.name || "world";
  console.log("greeting", name);
  return { greeting: `Hello, ${name}!` };
}
