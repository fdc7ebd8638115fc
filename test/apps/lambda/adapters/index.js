// One app behind each of the libraries with which people run Express and Hono on Lambda.
const serverlessExpress = require("@codegenie/serverless-express");
const express = require("express");
const { Hono } = require("hono");
const { handle, streamHandle } = require("hono/aws-lambda");
const serverless = require("serverless-http");

const app = express().post("/items/:id", express.raw({ type: "*/*" }), (req, res) => {
  res.status(201).type("application/octet-stream").set("Set-Cookie", ["a=1", "b=2"]);
  res.set("X-Seen", `${req.params.id} ${req.url.split("?")[1]} ${req.get("cookie")}`).send(req.body);
});

const hono = new Hono().post("/items/:id", async (c) => {
  for (const cookie of ["a=1", "b=2"]) c.header("Set-Cookie", cookie, { append: true });
  c.header("X-Seen", `${c.req.param("id")} ${c.req.url.split("?")[1]} ${c.req.header("cookie")}`);
  return c.body(await c.req.arrayBuffer(), 201, { "Content-Type": "application/octet-stream" });
});

const binary = ["application/octet-stream"];
exports.serverlessHttp = serverless(app, { binary });
exports.serverlessExpress = serverlessExpress({ app, binarySettings: { contentTypes: binary } });
exports.hono = handle(hono);
exports.honoStream = streamHandle(hono);
