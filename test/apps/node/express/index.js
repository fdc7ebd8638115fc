const express = require("express");

const app = express();
app.get("/", (req, res) => res.send("Hello from Express"));
app.get("/link", (req, res) => res.send(`${req.baseUrl}/docs/`));
app.post("/echo", express.json(), (req, res) => res.json(req.body));
app.use(express.static("public"));
app.use("/kept", express.static("public"));

module.exports = app;
