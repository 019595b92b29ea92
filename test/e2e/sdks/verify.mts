// Usage: node verify.mts JWKS_URL ISSUER AUDIENCE TOKEN...
// Prints each token's user, or that it is refused.
import { createRemoteJWKSet, jwtVerify } from "jose";

const [address, issuer, audience, ...tokens] = process.argv.slice(2);
const keys = createRemoteJWKSet(new URL(address));
for (const token of tokens) {
  await jwtVerify(token, keys, { issuer, audience }).then(
    ({ payload }) => console.log(payload.sub),
    () => console.log("refused"),
  );
}
