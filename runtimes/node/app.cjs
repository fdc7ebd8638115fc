// Gives an app Node's own request and response, and the upgrades that its server listens for.
"use strict";

const { Call, ownEvents, owners } = require("./call.cjs");
const { describe, log } = require("./errors.cjs");
const { CallOutput } = require("./output.cjs");
const { mount } = require("./prefix.cjs");
const { requestIdOf } = require("./protocol.cjs");

/**
 * @typedef {import("./instance.cjs").LoadedFunction} LoadedFunction
 * @typedef {import("./instance.cjs").Admission} Admission
 */

/**
 * @param {LoadedFunction} loaded
 * @param {Admission} admission
 * @param {import("node:http").IncomingMessage} request
 * @param {import("node:http").ServerResponse} response
 */
function callApp(loaded, admission, request, response) {
  const call = new Call(request, response, admission);
  const { socket } = request;
  // A timeout that the app set for this call would later close the connection under a router.
  response.once("finish", () => socket.timeout && socket.setTimeout(0));
  ownEvents(call, request);
  call.awaitAnswer(loaded.timeoutMs);
  void call.run(() => {
    mount(request, response, loaded.interface === "fetch");
    return loaded.handler(request, response);
  });
}

/**
 * @param {LoadedFunction} loaded
 * @param {Admission} admission
 * @param {import("node:http").IncomingMessage} request
 * @param {Buffer} head
 */
function upgradeApp({ app }, admission, request, head) {
  const { socket } = request;
  const requestId = requestIdOf(request);
  const fail = (/** @type {unknown} */ error) => {
    log(`request ${requestId} failed:\n${describe(error)}`, requestId);
    socket.destroy();
  };
  const owner = { requestId, fail, awaited: false, output: new CallOutput(requestId) };
  ownEvents(owner, socket);
  socket.once("finish", admission.release).once("close", () => {
    admission.close();
    process.nextTick(() => owner.output.end());
  });
  // The first bytes are the answer to the handshake, which is all that counts as a call.
  const write = socket.write.bind(socket);
  socket.write = (/** @type {[any, any?, any?]} */ ...args) => {
    admission.release();
    return write(...args);
  };
  owners.run(owner, async () => app?.emit("upgrade", request, socket, head) || socket.destroy()).catch(fail);
}

module.exports = { callApp, upgradeApp };
