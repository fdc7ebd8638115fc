const functions = require("@google-cloud/functions-framework");

functions.http("greet", (req, res) => res.send(`Hello from ${req.query.name ?? "the Functions Framework"}`));
