# Three Envoys before backends that echo requests. Two ask a kube-extauthz server: a sidecar on the
# example policy, and an edge gateway on the shop's. The third is the sidecar with the module inside it.
#
#   docker compose up --build --wait
#   curl -H 'authorization: Bearer demo-developer-token' \
#     http://127.0.0.1:8080/api/v1/namespaces/dev/pods
#   curl --insecure -H 'authorization: Bearer demo-north-clerk-token' \
#     https://127.0.0.1:8443/v1/tenants/north/orders
#   curl -H 'authorization: Bearer demo-developer-token' \
#     http://127.0.0.1:8081/api/v1/namespaces/dev/pods
name: kube-extauthz-demo

services:
  envoy:
    image: envoyproxy/envoy:distroless-v1.40.2
    command: [-c, /etc/envoy/envoy.yaml, --disable-hot-restart]
    ports:
    # Loopback only: the demo's tokens are public.
    - 127.0.0.1:${DEMO_PORT:-8080}:8000
    volumes:
    - ./envoy:/etc/envoy:ro
    networks: [clients, checks, backend]
    depends_on:
      authz: {condition: service_healthy}
      echo: {condition: service_started}
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  authz:
    build: ../..
    command:
    - serve
    - --grpc-addr=0.0.0.0:9191
    - --authorization-mode=Node,RBAC,ABAC
    - --policy=/etc/kube-extauthz/policy
    - --authorization-policy-file=/etc/kube-extauthz/abac.jsonl
    - --token-auth-file=/etc/kube-extauthz/tokens.csv
    volumes:
    # A directory: a mounted file keeps its old content when an editor saves by rename.
    - ${DEMO_DIR:-..}:/etc/kube-extauthz:ro
    networks: [checks]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  edge:
    image: envoyproxy/envoy:distroless-v1.40.2
    # The shipped configuration, unchanged.
    command: [-c, /bootstraps/edge.yaml, --disable-hot-restart]
    # The server's user, who owns the socket.
    user: "65532:65532"
    ports:
    - 127.0.0.1:${DEMO_TLS_PORT:-8443}:8443
    volumes:
    - ../../envoy:/bootstraps:ro
    - tls:/etc/envoy/tls:ro
    - socket:/run/kube-extauthz
    networks: [clients, backend]
    depends_on:
      shop-authz: {condition: service_healthy}
      echo: {condition: service_started}
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  shop-authz:
    build: ../..
    command:
    - serve
    - --grpc-addr=unix:/run/kube-extauthz/grpc.sock
    - --routes=/etc/kube-extauthz/routes.yaml
    - --policy=/etc/kube-extauthz/policy
    - --token-auth-file=/etc/kube-extauthz/tokens.csv
    volumes:
    - ${DEMO_DIR:-..}/shop:/etc/kube-extauthz:ro
    - socket:/run/kube-extauthz
    network_mode: none
    depends_on:
      prepare: {condition: service_completed_successfully}
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  module:
    # The image's own configuration, which is envoy/module.yaml.
    build: {context: ../.., dockerfile: envoy.Dockerfile}
    environment:
      # Each flag of serve has a variable.
      KUBE_EXTAUTHZ_AUTHORIZATION_MODE: Node,RBAC,ABAC
      KUBE_EXTAUTHZ_AUTHORIZATION_POLICY_FILE: /etc/kube-extauthz/abac.jsonl
    ports:
    - 127.0.0.1:${DEMO_MODULE_PORT:-8081}:8000
    volumes:
    - ${DEMO_DIR:-..}:/etc/kube-extauthz:ro
    # A network of its own, as its backend listens on every address.
    networks: [module]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  module-echo:
    image: traefik/whoami:v1.11.0
    command: [--port=8080]
    user: "65532:65532"
    # As in a pod: Envoy finds it at 127.0.0.1.
    network_mode: service:module
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  prepare:
    # The image that builds the server, which has openssl.
    image: golang:1.26-bookworm
    command: [sh, /scripts/prepare.sh]
    volumes:
    - .:/scripts:ro
    - tls:/tls
    - socket:/socket
    network_mode: none
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  echo:
    image: traefik/whoami:v1.11.0
    command: [--port=8080]
    user: "65532:65532"
    networks:
      # The name that edge.yaml has for the application.
      backend: {aliases: [backend.example.com]}
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

volumes:
  tls: {}
  socket: {}

# Only an Envoy can reach a server or a backend.
networks:
  clients: {}
  checks: {internal: true}
  backend: {internal: true}
  module: {}
