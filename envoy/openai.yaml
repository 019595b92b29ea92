# Envoy before a model server, for the preset "openai". It sends a call's body with the check.
#
#   client -> :8000 Envoy -> 127.0.0.1:8080 model server
#                     \---> /run/kube-extauthz/grpc.sock
#
# The model server must listen on loopback only, or clients can go around Envoy. See docs/guides/models.md.
#
# Printed by: kube-extauthz envoy-config --shape openai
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
          # Clients write /v1/models/org%2Fmodel. On any other route, the check refuses an encoded slash.
          path_with_escaped_slashes_action: KEEP_UNCHANGED
          common_http_protocol_options:
            # Some backends would read x_remote_user as x-remote-user.
            headers_with_underscores_action: REJECT_REQUEST
          request_headers_timeout: 10s
          # Room for the largest token and, after the check, the largest identity.
          max_request_headers_kb: 128
          # That 413 is Envoy's own, so Envoy must give it the shape that the clients show.
          local_reply_config:
            mappers:
            - filter: {status_code_filter: {comparison: {op: EQ, value: {default_value: 413, runtime_key: too_large}}}}
              body_format_override:
                json_format:
                  error: {message: the body is larger than 12 MiB, type: invalid_request_error, param: null, code: request_too_large}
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
              # A longer request gets 413. Never add allow_partial_message.
              with_request_body: {max_request_bytes: 12582912, pack_as_bytes: true}
          - name: envoy.filters.http.router
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
          route_config:
            name: app
            virtual_hosts:
            - name: app
              domains: ["*"]
              routes:
              # A model may take minutes, or stream its answer, so only idleness ends a request.
              - name: default
                match: {prefix: /}
                route: {cluster: app, timeout: 0s, idle_timeout: 3600s}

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
      # Each open request holds a connection and a request slot.
      thresholds: [{max_connections: 8192, max_pending_requests: 8192, max_requests: 8192}]
