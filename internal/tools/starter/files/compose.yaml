# Envoy, kube-extauthz and a backend that echoes requests. README.md has the commands.
services:
  envoy:
    image: envoyproxy/envoy:distroless-v1.40.2
    command: [-c, /etc/envoy/envoy.yaml, --disable-hot-restart]
    ports:
    # Loopback only: without TLS, tokens would cross the network in the clear.
    - 127.0.0.1:8080:8000
    volumes:
    - ./envoy:/etc/envoy:ro
    networks: [clients, checks, backend]
    depends_on:
      authz: {condition: service_healthy}
      echo: {condition: service_started}
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  authz:
    build: image
    # Only its owner can read tokens.csv.
    user: ${TOKENS_OWNER:?set it in .env to the UID:GID that owns tokens.csv}
    command:
    - serve
    - --grpc-addr=0.0.0.0:9191
    - --policy=/etc/kube-extauthz/policy
    - --routes=/etc/kube-extauthz/routes.yaml
    - --token-auth-file=/etc/kube-extauthz/tokens.csv
    volumes:
    # A directory: a mounted file keeps its old content when an editor saves by rename.
    - .:/etc/kube-extauthz:ro
    networks: [checks]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  echo:
    image: traefik/whoami:v1.11.0
    command: [--port=8080]
    user: "65532:65532"
    networks: [backend]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

# Envoy is the only container that can reach either of the other two.
networks:
  clients: {}
  checks: {internal: true}
  backend: {internal: true}
