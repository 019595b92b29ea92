// Usage: node issuer.mts PORT CERTIFICATE KEY
// An OAuth issuer. Its tokens for a resource whose name ends in "jwt" are JWTs, and all others are opaque.
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import Provider from "oidc-provider";

const [port, certificate, key] = process.argv.slice(2);
const machine = {
  grant_types: ["client_credentials"],
  redirect_uris: [],
  response_types: [],
};
const provider = new Provider(`https://127.0.0.1:${port}`, {
  clients: [
    { ...machine, client_id: "builder", client_secret: "builder-secret" },
    { ...machine, client_id: "gateway", client_secret: "a+b/c%d:e" },
  ],
  features: {
    clientCredentials: { enabled: true },
    introspection: { enabled: true, allowedPolicy: () => true },
    revocation: { enabled: true },
    resourceIndicators: {
      getResourceServerInfo: (_: unknown, resource: string) => ({
        scope: "pull push",
        accessTokenFormat: resource.endsWith("jwt") ? "jwt" : "opaque",
      }),
    },
  },
});
createServer(
  { cert: readFileSync(certificate), key: readFileSync(key) },
  provider.callback(),
).listen(Number(port), "127.0.0.1");
