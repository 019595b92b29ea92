"""Usage: verify.py JWKS_URL ISSUER AUDIENCE TOKEN... Prints each token's user, or that it is refused."""

import sys

import jwt

address, issuer, audience, *tokens = sys.argv[1:]
keys = jwt.PyJWKClient(address)
for token in tokens:
    try:
        key = keys.get_signing_key_from_jwt(token)
        print(jwt.decode(token, key, issuer=issuer, audience=audience, algorithms=[key.algorithm_name])["sub"])
    except jwt.PyJWTError:
        print("refused")
