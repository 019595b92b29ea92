# Envoy as a sidecar: the application and kube-extauthz share its pod or host.
#
#   client -> :8000 Envoy -> 127.0.0.1:8080 application
#                     \---> /run/kube-extauthz/grpc.sock
#
# The application must listen on loopback only, or clients can go around Envoy.
# There is no admin listener. docs/envoy.md gives the reason for each setting.
#
# Printed by: kube-extauthz envoy-config --shape sidecar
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
              grpc_service:
                envoy_grpc: {cluster_name: authz}
                timeout: 0.5s
              # An outage refuses requests, and does not look like a denial.
              failure_mode_allow: false
              status_on_error: {code: ServiceUnavailable}
              validate_mutations: true
              encode_raw_headers: true
          - name: envoy.filters.http.router
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
          route_config:
            name: app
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
              pipe: {path: /run/kube-extauthz/grpc.sock}
    typed_extension_protocol_options:
      envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
        "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
        explicit_http_config:
          # gRPC needs HTTP/2, and a cluster speaks HTTP/1.1 unless told.
          http2_protocol_options:
            connection_keepalive: {interval: 30s, timeout: 5s}
    health_checks:
    - grpc_health_check: {}
      timeout: 1s
      interval: 5s
      no_traffic_interval: 5s
      unhealthy_threshold: 2
      healthy_threshold: 1
    circuit_breakers:
      # A check over the limit fails as if the server were down.
      thresholds: [{max_pending_requests: 8192, max_requests: 8192}]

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
