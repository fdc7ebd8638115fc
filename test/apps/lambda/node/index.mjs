// A handler behind a function URL, as Lambda's console makes it.
export const handler = async (event, context) => {
  if (event.requestContext.http.method === "PUT") {
    return { statusCode: 200, body: event.body, isBase64Encoded: event.isBase64Encoded };
  }
  if (event.requestContext.http.method !== "GET") {
    return { statusCode: 400, body: JSON.stringify({ error: "use GET" }) };
  }
  const name = event.queryStringParameters?.name ?? event.cookies?.[0].replace("name=", "") ?? "world";
  console.log("greeting", name);
  const prefix = event.headers["x-forwarded-prefix"] ?? "";
  return {
    statusCode: 200,
    headers: { "content-type": "text/plain" },
    cookies: [`name=${name}`],
    body: `Hello, ${name}, from ${context.functionName} at ${prefix}${event.rawPath}`,
  };
};
