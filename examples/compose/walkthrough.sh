#!/usr/bin/env bash
# Starts the Compose stack on a copy of the example policies, sends requests
# through each Envoy, and exits 0 only if every answer is as assertions.sh expects.
# Needs Docker with the Compose plugin, and curl. DEMO_PORT, DEMO_TLS_PORT and DEMO_MODULE_PORT pick the ports.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"

work=$(mktemp -d)
export DEMO_DIR=$work/config
export DEMO_PORT=${DEMO_PORT:-18080}
export DEMO_TLS_PORT=${DEMO_TLS_PORT:-18443}
export DEMO_MODULE_PORT=${DEMO_MODULE_PORT:-18081}
# Its own project, so that cleaning up spares a stack started by hand.
export COMPOSE_PROJECT_NAME=kube-extauthz-walkthrough

cleanup() {
  local result=$?
  if ((result != 0)); then
    docker compose logs --no-color --tail 100 >&2 || true
  fi
  docker compose down --volumes --timeout 5 || true
  rm -rf "$work"
  exit "$result"
}
trap cleanup EXIT

stop_service() { docker compose stop "$1"; }
service_log() { docker compose logs --no-log-prefix "$1"; }

# The server runs as another user, who must be able to read the copy.
umask 022
mkdir "$DEMO_DIR"
cp -R ../policy ../abac.jsonl ../tokens.csv ../shop "$DEMO_DIR"
chmod -R a+rX "$DEMO_DIR"
docker compose up --build --wait
DEMO_CERTIFICATE=$work/tls.crt
docker compose cp edge:/etc/envoy/tls/tls.crt "$DEMO_CERTIFICATE"

source ./assertions.sh
