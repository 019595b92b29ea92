# Envoy as a sidecar, with kube-extauthz inside it as a dynamic module. It needs Envoy 1.40.
#
#   client -> :8000 Envoy and the module -> 127.0.0.1:8080 application
#
#   ENVOY_DYNAMIC_MODULES_SEARCH_PATH=bin envoy -c envoy/module.yaml
#
# The application must listen on loopback only, or clients can go around Envoy.
# There is no admin listener. docs/module.md and docs/envoy.md give the reason for each setting.
#
# Printed by: kube-extauthz envoy-config --shape module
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
          # No X-Forwarded-For is this long, so Envoy takes a client's address from the connection alone.
          xff_num_trusted_hops: 1000000
          # If you add TLS with client certificates, this is how the module gets them.
          forward_client_cert_details: SANITIZE_SET
          set_current_client_cert_details: {cert: true}
          upgrade_configs:
          # No filters here: a list of its own would replace the module.
          - upgrade_type: websocket
          http_filters:
          - name: kube_extauthz
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.dynamic_modules.v3.DynamicModuleFilter
              # A local file: if a remote module cannot be fetched, Envoy lets every request through.
              dynamic_module_config: {name: kube_extauthz, do_not_close: true}
              filter_name: authorize
              filter_config:
                "@type": type.googleapis.com/google.protobuf.Struct
                value:
                  # Those of "kube-extauthz serve".
                  flags:
                  - --policy=/etc/kube-extauthz/policy
                  - --token-auth-file=/etc/kube-extauthz/tokens.csv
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
