const Koa = require("koa");

const app = new Koa();
app.use((ctx) => {
  if (ctx.path === "/old") ctx.redirect("/");
  else ctx.body = "Hello from Koa";
});

module.exports = app;
