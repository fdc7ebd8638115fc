import Fastify from "fastify";

const fastify = Fastify({ logger: true });
fastify.get("/", async () => "Hello from Fastify");
fastify.get("/old", (request, reply) => reply.redirect("/"));

try {
  await fastify.listen({ port: 3000 });
} catch (error) {
  fastify.log.error(error);
  process.exit(1);
}
