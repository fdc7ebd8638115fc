// A handler for AWS Lambda that the loader warms itself up with.

export const handler = async (/** @type {{body: string}} */ event) => ({ statusCode: 200, body: event.body });
