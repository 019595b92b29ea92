# Envoy in front of a web application: it ends TLS, and its oauth2 filter signs browsers in.
#
#   browser -> :8443 Envoy -> backend.example.com:8080 application
#                      |\---> login.example.com:443 issuer
#                      \----> /run/kube-extauthz/grpc.sock
#
#   kube-extauthz serve --grpc-addr unix:/run/kube-extauthz/grpc.sock --policy policy/ \
#     --authentication-config authn.yaml --token-cookies __Host-id-token
#
# Set the files in /etc/envoy, the client id, and every address in example.com.
# There is no admin listener. docs/guides/browser.md and docs/envoy.md give the reasons.
#
# Printed by: kube-extauthz envoy-config --shape browser
layered_runtime:
  layers:
  # By default Envoy encrypts its cookies in CBC mode, which lets an attacker decrypt them (CVE-2026-47775).
  # These flags need Envoy 1.39 or later.
  - name: cookies
    static_layer:
      envoy.reloadable_features.oauth2_use_gcm_encryption: true
      envoy.reloadable_features.oauth2_legacy_cbc_decrypt_compat: false

static_resources:
  secrets:
  # Envoy takes every byte of these files, so end them without a newline.
  - name: client-secret
    generic_secret: {secret: {filename: /etc/envoy/oauth2/client-secret}}
  - name: cookie-secret
    generic_secret: {secret: {filename: /etc/envoy/oauth2/cookie-secret}}

  listeners:
  - name: ingress
    address:
      socket_address: {address: 0.0.0.0, port_value: 8443}
    per_connection_buffer_limit_bytes: 32768
    filter_chains:
    - transport_socket:
        name: envoy.transport_sockets.tls
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.DownstreamTlsContext
          common_tls_context:
            alpn_protocols: [h2, http/1.1]
            tls_params: {tls_minimum_protocol_version: TLSv1_2}
            tls_certificates:
            - certificate_chain: {filename: /etc/envoy/tls/tls.crt}
              private_key: {filename: /etc/envoy/tls/tls.key}
      filters:
      - name: envoy.filters.network.http_connection_manager
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
          stat_prefix: ingress
          # Otherwise a client's x-forwarded-for and x-request-id are believed.
          use_remote_address: true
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
          - name: envoy.filters.http.oauth2
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.oauth2.v3.OAuth2
              config:
                authorization_endpoint: https://login.example.com/authorize
                token_endpoint: {uri: "https://login.example.com/token", cluster: issuer, timeout: 5s}
                redirect_uri: https://app.example.com/oauth2/callback
                redirect_path_matcher: {path: {exact: /oauth2/callback}}
                signout_path: {path: {exact: /oauth2/signout}}
                auth_scopes: [openid, email]
                credentials:
                  client_id: shop
                  token_secret: {name: client-secret}
                  hmac_secret: {name: cookie-secret}
                  # With this prefix, a neighbouring site cannot plant a cookie of the same name.
                  cookie_names:
                    id_token: __Host-id-token
                    refresh_token: __Host-refresh-token
                    oauth_hmac: __Host-oauth-hmac
                    oauth_expires: __Host-oauth-expires
                    oauth_nonce: __Host-oauth-nonce
                    code_verifier: __Host-oauth-verifier
                cookie_configs:
                  id_token_cookie_config: {same_site: LAX}
                  refresh_token_cookie_config: {same_site: LAX}
                  oauth_hmac_cookie_config: {same_site: LAX}
                  oauth_expires_cookie_config: {same_site: LAX}
                # The filter decrypts the ID token's cookie, and the check reads it there. Never forward a token as
                # a header: the check could not tell that it came from a cookie, and would let other sites write.
                forward_bearer_token: false
                # This token would otherwise reach the application, decrypted. The filter keeps the refresh token from it.
                disable_access_token_set_cookie: true
                use_refresh_token: true
                # A program brings its own token, which the check verifies.
                pass_through_matcher:
                - {name: authorization, string_match: {prefix: "Bearer ", ignore_case: true}}
                # A script or curl cannot follow a redirect to a sign-in page, so it gets 401.
                deny_redirect_matcher:
                - {name: sec-fetch-mode, string_match: {exact: navigate}, invert_match: true, treat_missing_header_as_empty: true}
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
    type: STRICT_DNS
    dns_lookup_family: V4_PREFERRED
    connect_timeout: 1s
    load_assignment:
      cluster_name: app
      endpoints:
      - lb_endpoints:
        - endpoint:
            address:
              socket_address: {address: backend.example.com, port_value: 8080}
    circuit_breakers:
      # Each open watch holds a connection and a request slot.
      thresholds: [{max_connections: 8192, max_pending_requests: 8192, max_requests: 8192}]

  - name: issuer
    type: LOGICAL_DNS
    dns_lookup_family: V4_PREFERRED
    connect_timeout: 2s
    load_assignment:
      cluster_name: issuer
      endpoints:
      - lb_endpoints:
        - endpoint:
            address:
              socket_address: {address: login.example.com, port_value: 443}
    transport_socket:
      name: envoy.transport_sockets.tls
      typed_config:
        "@type": type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.UpstreamTlsContext
        sni: login.example.com
        # The client secret goes here. Envoy checks neither a certificate nor its name unless told.
        auto_sni_san_validation: true
        common_tls_context:
          validation_context:
            trusted_ca: {filename: /etc/ssl/certs/ca-certificates.crt}
    circuit_breakers:
      thresholds: [{max_connections: 8192, max_pending_requests: 8192, max_requests: 8192}]
