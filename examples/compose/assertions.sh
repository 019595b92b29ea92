# shellcheck shell=bash
# What the running stack must answer. walkthrough.sh sources this with the stack in containers,
# and "make e2e-envoy" with it as plain processes. Each runs it from this directory, and provides:
#
#   DEMO_PORT, DEMO_TLS_PORT  where the sidecar and the edge gateway listen, on 127.0.0.1
#   DEMO_MODULE_PORT          the same for the Envoy with the module
#   DEMO_CERTIFICATE          the edge gateway's certificate
#   DEMO_DIR                  the copy of the examples that the servers read, which this edits
#   work                      a directory for scratch files
#   stop_service NAME         a function that returns once the service has stopped
#   service_log NAME          a function that prints what the service has printed
set -euo pipefail

fail() {
  echo "FAIL: $*" >&2
  cat "$work/headers" "$work/body" >&2
  exit 1
}

# send CALLER METHOD TARGET [CURL_ARG...] asks $gateway, and prints the status, 000 for no answer.
send() {
  local caller=$1 method=$2 target=$3
  shift 3
  if [[ $caller != anonymous ]]; then
    set -- --header "authorization: Bearer demo-$caller-token" "$@"
  fi
  if [[ $gateway == https:* ]]; then
    set -- --cacert "$DEMO_CERTIFICATE" "$@"
  fi
  : >"$work/headers"
  : >"$work/body"
  curl --silent --noproxy '*' --max-time 5 --path-as-is --request "$method" \
    --dump-header "$work/headers" --output "$work/body" --write-out '%{http_code}' \
    "$@" "$gateway$target" || true
}

# expect STATUS CALLER METHOD TARGET [CURL_ARG...]
expect() {
  local want=$1 got
  shift
  got=$(send "$@")
  [[ $got == "$want" ]] || fail "$1 $2 $3: got $got, want $want"
  printf '  %s  %-14s %-7s %s\n' "$got" "$1" "$2" "$3"
}

# eventually is expect for an answer that follows a start or a reload.
eventually() {
  local deadline=$((SECONDS + 30))
  while [[ $(send "${@:2}") != "$1" ]] && ((SECONDS < deadline)); do
    sleep 0.2
  done
  expect "$@"
}

# refused is expect for a refusal that must be the server's, not Envoy's own.
refused() {
  expect "$@"
  grep -qi '^x-authz-decision-id: ' "$work/headers" || fail "the refusal has no decision id"
}

# backend_saw HEADER VALUE reads the echo; an empty VALUE means no such header.
backend_saw() {
  local got
  got=$(tr -d '\r' <"$work/body" | sed -n "s/^$1: //p")
  [[ $got == "$2" ]] || fail "the backend saw $1 '$got', want '$2'"
  printf '       backend saw %s: %s\n' "$1" "${2:-(none)}"
}

# save_rbac replaces rbac.yaml with its input by rename, as editors do.
save_rbac() {
  cat >"$DEMO_DIR/policy/.rbac.yaml.tmp"
  mv "$DEMO_DIR/policy/.rbac.yaml.tmp" "$DEMO_DIR/policy/rbac.yaml"
}

# open_watch CALLER sets $watch to a process that lasts as long as the watch. An echo has no events
# to send, so the request announces a body, for which the backend waits.
open_watch() {
  curl --silent --noproxy '*' --max-time 90 --output /dev/null --header "authorization: Bearer demo-$1-token" \
    --header 'content-length: 1' "$gateway$dev/pods?watch=true" >/dev/null 2>&1 3>&- &
  watch=$!
  module_logs "\"user\":\"$1\".*\"verb\":\"watch\".*\"allowed\":true"
  printf '  open %-14s GET     %s\n' "$1" "$dev/pods?watch=true"
}

# module_logs PATTERN waits for a line of the module's decision log.
module_logs() {
  local deadline=$((SECONDS + 30))
  until service_log module >"$work/log" && grep -q "$1" "$work/log"; do
    ((SECONDS < deadline)) || fail "the module logged no line with $1"
    sleep 0.2
  done
}

# still_open PID allows a second for a watch to end.
still_open() {
  sleep 1
  kill -0 "$1" 2>/dev/null
}

gateway=http://127.0.0.1:$DEMO_PORT
dev=/api/v1/namespaces/dev

echo "RBAC allows"
eventually 200 developer GET $dev/pods
expect 200 developer POST /apis/apps/v1/namespaces/dev/deployments

echo "Node allows"
expect 200 node GET $dev/secrets/web-tls

echo "ABAC allows"
expect 200 auditor GET /api/v1/namespaces/prod/events
expect 200 newcomer GET /version

echo "No engine allows"
refused 403 developer GET /api/v1/namespaces/prod/pods
refused 403 node GET $dev/secrets/database
refused 403 auditor DELETE /api/v1/namespaces/prod/events
refused 403 anonymous GET /version

echo "An unknown token"
refused 401 unknown GET /version

echo "Ambiguous paths: the first is refused by the server, the second by Envoy"
refused 400 developer GET "$dev/pods/web;x=1"
expect 400 developer GET $dev/pods/a%2Fb

echo "Forged identity headers neither grant access nor reach the backend"
forged=(--header 'x-remote-user: admin' --header 'x-remote-group: system:masters'
  --header 'x-remote-extra-scopes: all')
refused 403 anonymous GET $dev/pods "${forged[@]}"
expect 200 developer GET $dev/pods "${forged[@]}"
backend_saw X-Remote-User developer
backend_saw X-Remote-Group developers,system:authenticated
backend_saw X-Remote-Extra-Scopes ''

echo "A binding is added, then removed, with no restart"
refused 403 newcomer GET $dev/pods
{ cat ../policy/rbac.yaml; echo ---; cat ../newcomer-binding.yaml; } | save_rbac
eventually 200 newcomer GET $dev/pods
save_rbac <../policy/rbac.yaml
eventually 403 newcomer GET $dev/pods

echo "With the server stopped, nothing passes"
stop_service authz
expect 503 developer GET $dev/pods

gateway=http://127.0.0.1:$DEMO_MODULE_PORT

echo "The Envoy with the module decides the same, and needs no server"
eventually 200 developer GET $dev/pods "${forged[@]}"
backend_saw X-Remote-User developer
backend_saw X-Remote-Extra-Scopes ''
expect 200 node GET $dev/secrets/web-tls
expect 200 newcomer GET /version
refused 403 developer GET /api/v1/namespaces/prod/pods
refused 401 unknown GET /version

echo "When a binding is removed, its user's open watch ends, and another's goes on"
{ cat ../policy/rbac.yaml; echo ---; cat ../newcomer-binding.yaml; } | save_rbac
eventually 200 newcomer GET $dev/pods
open_watch developer
developers_watch=$watch
open_watch newcomer
still_open "$watch" || fail "the newcomer's watch ended before the edit"
save_rbac <../policy/rbac.yaml
module_logs '"user":"newcomer".*"allowed":false.*"reason":"[^"].*"endsStream":'
! still_open "$watch" || fail "the newcomer's watch is still open"
printf '  cut  newcomer\n'
still_open "$developers_watch" || fail "the developer's watch has ended too"
printf '  open developer\n'
kill "$developers_watch"

gateway=https://127.0.0.1:$DEMO_TLS_PORT
north=/v1/tenants/north south=/v1/tenants/south

echo "The shop, behind the edge gateway: only products are public"
eventually 200 anonymous GET /v1/products
refused 401 anonymous GET $north/orders
refused 401 unknown GET /v1/products
refused 403 north-manager GET /v1/admin

echo "Staff work in their own tenant, and support reads both"
expect 200 north-clerk POST $north/orders "${forged[@]}"
backend_saw X-Remote-User north-clerk
backend_saw X-Remote-Extra-Scopes ''
refused 403 north-clerk GET $south/orders/7
expect 200 south-clerk GET $south/orders/7
expect 200 support GET $south/orders
refused 403 support DELETE $south/orders/7

echo "A browser's preflight needs no token, and its page can read a refusal"
origin=(--header 'origin: https://app.example.com')
expect 200 anonymous OPTIONS $north/orders "${origin[@]}" --header 'access-control-request-method: POST'
refused 401 anonymous GET $north/orders "${origin[@]}"
grep -qi '^access-control-allow-origin: ' "$work/headers" || fail "the refusal has no CORS header"

echo "A deny rule keeps refunds to managers, until it is removed"
expect 200 north-manager POST $north/orders/7/refund
refused 403 north-clerk POST $north/orders/7/refund
grep -q 'only a manager' "$work/body" || fail "the refusal lacks the rule's message"
rm "$DEMO_DIR/shop/policy/deny.yaml"
eventually 200 north-clerk POST $north/orders/7/refund

echo "With the shop's server stopped, not even a public route passes"
stop_service shop-authz
expect 503 anonymous GET /v1/products

echo "Every answer was as expected."
