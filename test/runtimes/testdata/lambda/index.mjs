// Tells what it was called with, unless the path or the event asks for something else.
import fs from "node:fs";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";

const root = process.env.LAMBDA_TASK_ROOT;

async function waitForGate() {
  while (!fs.existsSync("gate")) await sleep(2);
}

export const handler = async (event, context) => {
  console.log("entered", event.path);
  if (event.result) return event.result;
  switch (event.path) {
    case "/return":
      return JSON.parse(event.headers["x-result"]);
    case "/throw":
      throw new Error("secret exception text");
    case "/size":
      return event.body.length;
    case "/wait":
      await waitForGate();
      return { pid: process.pid, body: event.body };
  }
  const facts = {
    id: context.awsRequestId,
    name: context.functionName,
    version: context.functionVersion,
    arn: context.invokedFunctionArn,
    group: context.logGroupName,
    memory: Number(context.memoryLimitInMB),
    remaining: context.getRemainingTimeInMillis(),
    root,
    region: process.env.AWS_REGION ?? "",
  };
  return { statusCode: 200, body: JSON.stringify({ event, context: facts }) };
};

async function* pieces(path) {
  try {
    yield "first\n";
    for (; path === "/ticks"; await sleep(5)) yield "tick\n";
    await waitForGate();
    if (path === "/broken-stream") throw new Error("secret exception text");
    yield "second\n";
  } finally {
    console.log("stream closed");
  }
}

export const streaming = awslambda.streamifyResponse(async (event, responseStream) => {
  const head = { statusCode: 201, headers: { "Content-Type": "text/event-stream" }, cookies: ["a=1"] };
  const stream = awslambda.HttpResponseStream.from(responseStream, head);
  if (event.rawPath === "/throw") throw new Error("secret exception text");
  await pipeline(Readable.from(pieces(event.rawPath)), stream);
});
