# sidecar.yaml, with checks over HTTP in place of gRPC, which is the better way
# where you have the choice. It asks:
#
#   kube-extauthz serve --http-addr unix:/run/kube-extauthz/http.sock --http-timeout 400ms \
#     --client-address-header x-authz-client-address
#
# The application must listen on loopback only, or clients can go around Envoy.
# There is no admin listener. docs/proxies.md says what this mode cannot do.
#
# Printed by: kube-extauthz envoy-config --shape http-service
static_resources:
  listeners:
  - name: ingress
    address:
      socket_address: {address: 0.0.0.0, port_value: 8000}
    filter_chains:
    - filters:
      - name: envoy.filters.network.http_connection_manager
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
          stat_prefix: ingress
          # The check and the application must read one and the same path.
          normalize_path: true
          merge_slashes: true
          path_with_escaped_slashes_action: REJECT_REQUEST
          common_http_protocol_options:
            # Some backends would read x_remote_user as x-remote-user.
            headers_with_underscores_action: REJECT_REQUEST
          request_headers_timeout: 10s
          # Room for the largest token and, after the check, the largest identity.
          max_request_headers_kb: 128
          upgrade_configs:
          # No filters here: a list of its own would replace ext_authz.
          - upgrade_type: websocket
          http_filters:
          - name: envoy.filters.http.ext_authz
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
              transport_api_version: V3
              http_service:
                server_uri: {uri: "http://authz", cluster: authz, timeout: 0.5s}
                authorization_request:
                  headers_to_add:
                  # It tells whether a form body could override the query. Keep the space, and keep this header
                  # in disallowed_headers: if a check's type starts with application/grpc and the check fails,
                  # Envoy answers it with a 200 of its own, and takes that for an allow.
                  - {key: content-type, value: " %REQ(content-type)%"}
                  # The check's own Content-Length says nothing about the client's body.
                  - {key: x-authz-content-length, value: "%REQ(content-length)%"}
                  # Keep DIRECT: without it, Envoy takes the address from a client's own x-forwarded-for.
                  - {key: x-authz-client-address, value: "%DOWNSTREAM_DIRECT_REMOTE_ADDRESS_WITHOUT_PORT%"}
                  # An upgrade is a stream, which must end when its access does.
                  - {key: x-authz-upgrade, value: "%REQ(upgrade)%"}
                  # The same as allowed_upstream_headers. Add to both each other header in the route map's setHeaders.
                  - {key: x-authz-copied-headers, value: "x-* cookie sec-websocket-protocol content-type"}
                authorization_response:
                  allowed_upstream_headers:
                    patterns: [{prefix: x-}, {exact: cookie}, {exact: sec-websocket-protocol}, {exact: content-type}]
              # The check can read, refuse or remove only what it sees, so it gets every header
              # but those that would change the check's own call.
              allowed_headers:
                patterns: [{safe_regex: {regex: "[^:].*"}}]
              disallowed_headers:
                patterns:
                - {prefix: x-authz-}
                - {prefix: x-envoy-}
                - {safe_regex: {regex: "content-type|connection|upgrade|expect|te|trailer|transfer-encoding"}}
              # An outage refuses requests, and does not look like a denial.
              failure_mode_allow: false
              status_on_error: {code: ServiceUnavailable}
              validate_mutations: true
          - name: envoy.filters.http.router
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
          route_config:
            name: app
            # Envoy keeps Connection on an upgrade, and a backend drops the headers that it names, ours too.
            request_headers_to_add:
            - {header: {key: connection, value: upgrade}, append_action: OVERWRITE_IF_EXISTS}
            virtual_hosts:
            - name: app
              domains: ["*"]
              routes:
              # Streams outlive a route's timeout, so only idleness ends them.
              - name: watch
                match:
                  prefix: /
                  query_parameters: [{name: watch, present_match: true}]
                route: {cluster: app, timeout: 0s, idle_timeout: 3600s}
              - name: watch-by-path
                match:
                  safe_regex: {regex: "/apis?/.+/watch/.+"}
                route: {cluster: app, timeout: 0s, idle_timeout: 3600s}
              - name: follow-logs
                match:
                  prefix: /
                  query_parameters: [{name: follow, present_match: true}]
                route: {cluster: app, timeout: 0s, idle_timeout: 3600s}
              - name: websocket
                match:
                  prefix: /
                  headers: [{name: upgrade, present_match: true}]
                route: {cluster: app, timeout: 0s, idle_timeout: 3600s}
              - name: events
                match:
                  prefix: /
                  headers: [{name: accept, string_match: {contains: text/event-stream}}]
                route: {cluster: app, timeout: 0s, idle_timeout: 3600s}
              - name: default
                match: {prefix: /}
                route: {cluster: app, timeout: 60s}

  clusters:
  - name: authz
    type: STATIC
    connect_timeout: 0.25s
    load_assignment:
      cluster_name: authz
      endpoints:
      - lb_endpoints:
        - endpoint:
            address:
              # Envoy's user needs write permission on the socket.
              pipe: {path: /run/kube-extauthz/http.sock}
    typed_extension_protocol_options:
      envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
        "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
        explicit_http_config: {http_protocol_options: {}}
        # The server closes a connection after five idle minutes, which would fail a check that is just leaving.
        common_http_protocol_options: {idle_timeout: 240s}
    circuit_breakers:
      # A check over the limit fails as if the server were down.
      thresholds: [{max_connections: 8192, max_pending_requests: 8192, max_requests: 8192}]

  - name: app
    type: STATIC
    connect_timeout: 1s
    load_assignment:
      cluster_name: app
      endpoints:
      - lb_endpoints:
        - endpoint:
            address:
              socket_address: {address: 127.0.0.1, port_value: 8080}
    circuit_breakers:
      # Each open watch holds a connection and a request slot.
      thresholds: [{max_connections: 8192, max_pending_requests: 8192, max_requests: 8192}]
