# Envoy before an MCP server, for the preset "mcp". It sends each message
# with the check, and tells clients where to sign in.
#
#   client -> :8000 Envoy -> 127.0.0.1:8080 MCP server
#                     \---> /run/kube-extauthz/grpc.sock
#
# The MCP server must listen on loopback only, or clients can go around Envoy.
# Put your own two URLs in the route "metadata", and your page's origin in the route "browser". See docs/guides/mcp.md.
#
# Printed by: kube-extauthz envoy-config --shape mcp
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
            # For headers such as Mcp-Param-project_id. On an MCP route, the check refuses any other with an underscore.
            headers_with_underscores_action: ALLOW
          request_headers_timeout: 10s
          # Room for the largest token and, after the check, the largest identity.
          max_request_headers_kb: 128
          http_filters:
          # First, so that a preflight needs no token and a browser can read a 401 or 403.
          - name: envoy.filters.http.cors
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.cors.v3.Cors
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
              # A longer message gets 413. Never add allow_partial_message.
              with_request_body: {max_request_bytes: 4194304, pack_as_bytes: true}
          - name: envoy.filters.http.router
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
          route_config:
            name: app
            virtual_hosts:
            - name: app
              domains: ["*"]
              routes:
              # RFC 9728. Anyone may read it, and no request on this route reaches the MCP server.
              - name: metadata
                match: {path_separated_prefix: /.well-known/oauth-protected-resource}
                direct_response:
                  status: 200
                  body:
                    inline_string: '{"resource": "https://mcp.example.com/mcp", "authorization_servers": ["https://issuer.example.com"], "bearer_methods_supported": ["header"]}'
                response_headers_to_add:
                - {header: {key: content-type, value: application/json}, append_action: OVERWRITE_IF_EXISTS_OR_ADD}
                - {header: {key: access-control-allow-origin, value: "*"}}
                - {header: {key: access-control-allow-headers, value: "*"}}
                typed_per_filter_config:
                  envoy.filters.http.ext_authz:
                    "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthzPerRoute
                    disabled: true
              # A page that may call the MCP server. The SDKs' servers refuse any Origin but a local one, so it is removed.
              - name: browser
                match:
                  prefix: /
                  headers: [{name: origin, string_match: {exact: "https://app.example.com"}}]
                route: {cluster: app, host_rewrite_literal: "localhost:8080", timeout: 0s, idle_timeout: 3600s}
                request_headers_to_remove: [origin]
                typed_per_filter_config:
                  envoy.filters.http.cors:
                    "@type": type.googleapis.com/envoy.extensions.filters.http.cors.v3.CorsPolicy
                    # The route's match has chosen the origin.
                    allow_origin_string_match: [{safe_regex: {regex: ".+"}}]
                    allow_methods: GET,POST,DELETE
                    # Each tool can have Mcp-Param headers of its own.
                    allow_headers: "*"
                    expose_headers: mcp-session-id,mcp-protocol-version,www-authenticate,x-authz-decision-id
                    max_age: "600"
              # MCP requires this against DNS rebinding, which the MCP server cannot see once Host is rewritten.
              - name: other-origins
                match:
                  prefix: /
                  headers: [{name: origin, present_match: true}]
                direct_response:
                  status: 403
                  body: {inline_string: "This origin may not call the MCP server.\n"}
                typed_per_filter_config:
                  envoy.filters.http.ext_authz:
                    "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthzPerRoute
                    disabled: true
              # On loopback, the SDKs' servers refuse a public Host. Any answer may be a stream of events, so only idleness ends one.
              - name: default
                match: {prefix: /}
                route: {cluster: app, host_rewrite_literal: "localhost:8080", timeout: 0s, idle_timeout: 3600s}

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
      # Each open stream holds a connection and a request slot.
      thresholds: [{max_connections: 8192, max_pending_requests: 8192, max_requests: 8192}]
