const express = require("express");

const app = express();
app.get("/", (req, res) => res.send(`${process.env.npm_package_config_greeting} from npm ${process.env.npm_lifecycle_event}`));

app.listen(3000);
