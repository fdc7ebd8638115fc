import Fastify from "fastify";

const app = Fastify();
app.register(async (pages) => {
  pages.get("/", async () => "Hello from Fastify");
  pages.get("/old", (request, reply) => reply.redirect("/"));
});

export default app;
