// Usage: node express.js express4|express5 HOST PORT
const [release, host, port] = process.argv.slice(2);
const express = require(release);
const methodOverride = require("method-override");
const multer = require("multer");

const app = express();
app.use(express.json());
app.use(express.urlencoded({ extended: true }));
app.use(multer().any());
for (const source of [
  "X-HTTP-Method-Override",
  "X-HTTP-Method",
  "X-Method-Override",
  "_method",
  (request) => request.body?._method,
]) {
  app.use(methodOverride(source));
}

const echo = (handler) => (request, response) =>
  response.json({
    handler,
    method: request.method,
    id: request.params.id,
    tenant: request.get("x-tenant"),
    query: request.query,
    body: request.body,
    merged: { ...request.query, ...request.body },
  });

app.all("/orders/export", echo("export"));
app.all("/orders/:id", echo("order"));
app.all("/do/:id", echo("do"));
app.listen(Number(port), host);
