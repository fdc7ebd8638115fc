const { createServer } = require("node:http");
const { Server } = require("socket.io");

const server = createServer((req, res) => res.end("Hello from Socket.IO"));
const io = new Server(server);
io.on("connection", (socket) => socket.on("say", (text) => io.emit("said", text)));

server.listen(3000);
