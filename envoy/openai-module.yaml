# openai.yaml with kube-extauthz inside Envoy, as a dynamic module. It needs Envoy 1.40.
#
#   client -> :8000 Envoy and the module -> 127.0.0.1:8080 model server
#
#   ENVOY_DYNAMIC_MODULES_SEARCH_PATH=bin envoy -c envoy/openai-module.yaml
#
# The model server must listen on loopback only, or clients can go around Envoy. See docs/guides/models.md.
#
# Printed by: kube-extauthz envoy-config --shape openai-module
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
          # No X-Forwarded-For is this long, so Envoy takes a client's address from the connection alone.
          xff_num_trusted_hops: 1000000
          # If you add TLS with client certificates, this is how the module gets them.
          forward_client_cert_details: SANITIZE_SET
          set_current_client_cert_details: {cert: true}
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
                  # A longer request gets 413, if its route reads the body.
                  maxBodyBytes: 12Mi
                  # Those of "kube-extauthz serve".
                  flags:
                  - --policy=/etc/kube-extauthz/policy
                  - --token-auth-file=/etc/kube-extauthz/tokens.csv
                  - --routes=preset:openai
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
