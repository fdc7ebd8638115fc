// Stands in for the server of Fission's Node.js image, for a function that takes WebSockets.
const { json } = require("node:stream/consumers");
const { WebSocketServer } = require("ws");

const server = require("node:http").createServer(async (request, response) => {
  if (request.url !== "/v2/specialize") return response.writeHead(404).end();
  const main = require((await json(request)).filepath);
  const room = new WebSocketServer({ server });
  room.on("connection", (socket) => main(socket, room.clients));
  response.end();
});
server.listen(8888);
