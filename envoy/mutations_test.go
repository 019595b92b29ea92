package envoy_test

import (
	"slices"
	"strings"
	"testing"
)

// TestMutationsAreCaught shows that each check can fail: one edit to a shipped
// file must draw the fault that names it.
func TestMutationsAreCaught(t *testing.T) {
	const (
		typePrefix = "type.googleapis.com/"
		router     = `"@type": ` + typePrefix + routerType
		cors       = `"@type": ` + typePrefix + corsType
		inManager  = "merge_slashes: true"
		inExtAuthz = "failure_mode_allow: false"
		inRoute    = "match: {prefix: /}"
		trustedCA  = "trusted_ca: {filename: /etc/envoy/tls/client-ca.crt}"
		perRoute   = `{"@type": ` + typePrefix + extAuthzType + "PerRoute, disabled: true}"
		disabled   = `{"@type": ` + typePrefix + "envoy.config.route.v3.FilterConfig, disabled: true}"
	)
	// below puts line under anchor, which is indented by that many spaces.
	below := func(anchor string, indent int, line string) string {
		return anchor + "\n" + strings.Repeat(" ", indent) + line
	}

	tests := []struct{ name, file, from, to, want string }{
		{"unknown field", sidecar, "merge_slashes:", "merge_slash:", "unknown field"},
		{"repeated key", sidecar, inManager, below(inManager, 10, inManager), "already set"},
		{"duration in ms", sidecar, "0.5s", "500ms", "Duration"},
		{"unknown type", sidecar, "v3.Router", "v3.Ruoter", "unable to resolve"},
		{"invalid inside an Any", sidecar, "stat_prefix: ingress", `stat_prefix: ""`, "StatPrefix"},
		{"invalid inside two", sidecar, "code: ServiceUnavailable", "code: 599", "HttpStatus.Code"},
		{"empty typed_config", sidecar, router, "{}", "empty typed config"},
		{"type URL prefix", sidecar, typePrefix, "type.googleapi.com/", "wrong type URL prefix"},
		{"deprecated field", sidecar, "connect_timeout: 1s", "http2_protocol_options: {}", "deprecated field http2_protocol_options"},
		{"deprecated value", sidecar, "version: V3", "version: V2", "deprecated value V2"},

		{"unknown authz cluster", sidecar, "{cluster_name: authz}", "{cluster_name: auth}", `unknown cluster "auth"`},
		{"unknown route cluster", compose, "{cluster: app,", "{cluster: ap,", `unknown cluster "ap"`},
		{"per-filter key", edge, "envoy.filters.http.cors:", "envoy.filter.http.cors:", "names no filter"},

		{"public admin", sidecar, "static_resources:", "admin: {address: {socket_address: {address: 0.0.0.0, port_value: 9901}}}\nstatic_resources:", "admin listener"},
		{"bare filter chain", sidecar, "filter_chains:", below("filter_chains:", 4, "- filters: []"), "not one HTTP connection manager"},
		{"path not normalized", sidecar, "normalize_path: true", "", "normalize_path"},
		{"slashes not merged", edge, inManager, "", "merge_slashes"},
		{"escaped slashes", compose, "slashes_action: REJECT_REQUEST", "slashes_action: KEEP_UNCHANGED", "escaped slashes"},
		{"underscores", edge, "underscores_action: REJECT_REQUEST", "underscores_action: ALLOW", "underscores"},
		{"no room for an identity", sidecar, "max_request_headers_kb: 128", "", "max_request_headers_kb"},
		{"forwarded certificate", edge, inManager, below(inManager, 10, "forward_client_cert_details: ALWAYS_FORWARD_ONLY"), "x-forwarded-client-cert"},

		{"router first", edge, cors, router, "filter order"},
		{"filter after the check", sidecar, "- name: envoy.filters.http.router", below("- {name: late, typed_config: {"+cors+"}}", 10, "- name: envoy.filters.http.router"), "filter order"},
		{"filter disabled", sidecar, "- name: " + extAuthzFilter, below("- name: "+extAuthzFilter, 12, "disabled: true"), "disabled or optional"},
		{"upgrade with own filters", edge, "upgrade_type: websocket", "{upgrade_type: websocket, filters: [{name: router, typed_config: {" + router + "}}]}", "replaces the filter chain"},
		{"route without a check", sidecar, inRoute, below(inRoute, 16, "typed_per_filter_config: {"+extAuthzFilter+": "+perRoute+"}"), "overrides ext_authz"},
		{"fails open", compose, inExtAuthz, "failure_mode_allow: true", "failure_mode_allow"},
		{"shadow mode", sidecar, inExtAuthz, "shadow_mode: true", "shadow_mode"},
		{"sampled checks", sidecar, inExtAuthz, "filter_enabled: {default_value: {numerator: 50}}", "conditional"},
		{"route cache cleared", sidecar, inExtAuthz, "clear_route_cache: true", "clear_route_cache"},

		{"checks sent to the app", sidecar, "{cluster_name: authz}", "{cluster_name: app}", "do not go by gRPC"},
		{"default check timeout", sidecar, "timeout: 0.5s", "", "check timeout"},
		{"default API version", sidecar, "transport_api_version: V3", "", "transport_api_version"},
		{"outage as 403", edge, "status_on_error: {code: ServiceUnavailable}", "", "status_on_error"},
		{"mutations unchecked", sidecar, "validate_mutations: true", "", "validate_mutations"},
		{"merged headers", sidecar, "encode_raw_headers: true", "", "encode_raw_headers"},
		{"filtered headers", sidecar, inExtAuthz, "allowed_headers: {patterns: [{exact: authorization}]}", "hidden from the check"},
		{"buffered body", sidecar, inExtAuthz, "with_request_body: {max_request_bytes: 8388608}", "request bodies"},
		{"body cut short", mcp, "pack_as_bytes: true", "pack_as_bytes: true, allow_partial_message: true", "not sent whole"},
		{"body as text", mcp, ", pack_as_bytes: true", "", "as bytes"},
		{"unchecked messages", mcp, inRoute, below(inRoute, 16, "typed_per_filter_config: {"+extAuthzFilter+": "+perRoute+"}"), "overrides ext_authz"},
		{"path rewritten", sidecar, "timeout: 60s", "prefix_rewrite: /admin/", "rewrites the path"},
		{"identity removed", sidecar, inRoute, below(inRoute, 16, "request_headers_to_remove: [x-remote-user]"), "removes headers"},

		{"HTTP checks sent to the app", overHTTP, "cluster: authz,", "cluster: app,", "do not go by HTTP"},
		{"slow HTTP check", overHTTP, "timeout: 0.5s", "timeout: 5s", "check timeout"},
		{"path withheld", overHTTP, "http_service:", below("http_service:", 16, "path_override: /check"), "the check's path"},
		{"identity unseen", overHTTP, "{prefix: x-authz-}", "{prefix: x-}", "x-remote-extra-scopes is hidden"},
		{"dotted names unseen", overHTTP, "[^:].*", "[a-z-]+", "x.remote.user is hidden"},
		{"the client's type sent", overHTTP, "content-type|", "", "look like gRPC"},
		{"upgrade unseen", overHTTP, "key: x-authz-upgrade", "key: x-upgrade", "an upgrade is hidden"},
		{"more said to be copied", overHTTP, "x-* cookie", "x-* tenant cookie", "those that are copied"},
		{"form unseen", overHTTP, "key: content-type", "key: x-type", "content-type is hidden"},
		{"a failed check allows", overHTTP, `" %REQ`, `"%REQ`, "look like gRPC"},
		{"address from a header", overHTTP, "DOWNSTREAM_DIRECT_", "DOWNSTREAM_", "the client's address"},
		{"identity not passed on", overHTTP, "{prefix: x-}", "{exact: x-remote-user}", "x-remote-group is not overwritten"},
		{"identity appended", overHTTP, "allowed_upstream_headers:", "allowed_upstream_headers_to_append:", "appended"},
		{"refusal stripped", overHTTP, "authorization_response:", below("authorization_response:", 18, "allowed_client_headers: {patterns: [{exact: date}]}"), "a refusal's headers"},
		{"few connections for checks", overHTTP, "max_connections: 8192, ", "", "connection limit"},

		{"remote module", module, "{name: kube_extauthz, ", "{module: {remote: {http_uri: {uri: 'https://example.com', cluster: app, timeout: 1s}, sha256: ab}}, ", "not a local file"},
		{"module unloaded", module, ", do_not_close: true", "", "do_not_close"},
		{"module optional", module, "- name: kube_extauthz", below("- name: kube_extauthz", 12, "is_optional: true"), "disabled or optional"},
		{"route without the module", module, inRoute, below(inRoute, 16, "typed_per_filter_config: {kube_extauthz: "+disabled+"}"), "overrides the module"},
		{"messages without the module", mcpModule, inRoute, below(inRoute, 16, "typed_per_filter_config: {kube_extauthz: "+disabled+"}"), "overrides the module"},
		{"misspelt key", module, "flags:", "flag:", `unknown field "flag"`},
		{"certificate not forwarded", module, "{cert: true}", "{uri: true}", "client certificates"},
		{"certificate appended", module, "SANITIZE_SET", "APPEND_FORWARD", "x-forwarded-client-cert"},

		{"HTTP/1.1 to authz", sidecar, below("http2_protocol_options:", 12, "connection_keepalive: {interval: 30s, timeout: 5s}"), "http_protocol_options: {}", "HTTP/2"},
		{"protocol options key", compose, "v3.HttpProtocolOptions:", "v3.HttpProtocolOption:", "HTTP/2"},
		{"eager keepalive", sidecar, "interval: 30s", "interval: 1s", "keepalive"},
		{"TCP health check", sidecar, "grpc_health_check", "tcp_health_check", "health check"},
		{"slow idle health check", sidecar, "no_traffic_interval: 5s", "", "health check"},
		{"default check limit", sidecar, ", max_requests: 8192", "", "cluster authz keeps a default"},
		{"default connection limit", sidecar, "max_connections: 8192, ", "", "cluster app keeps a default"},

		{"no WebSocket", edge, "upgrade_type: websocket", "upgrade_type: CONNECT", "WebSocket"},
		{"watch times out", edge, "timeout: 0s, ", "", "route watch is"},
		{"watch idles out", edge, ", idle_timeout: 3600s", "", "route watch is"},
		{"early catch-all", edge, "query_parameters: [{name: watch, present_match: true}]", "", "catch-all"},

		{"authz on the network", sidecar, "pipe: {path: /run/kube-extauthz/grpc.sock}", "socket_address: {address: 192.0.2.1, port_value: 9191}", "Unix socket"},
		{"socket by DNS", edge, "type: STATIC", "type: STRICT_DNS", "Unix socket"},
		{"app on the network", sidecar, "address: 127.0.0.1", "address: 192.0.2.1", "not on loopback"},
		{"IPv6 under Compose", compose, "dns_lookup_family: V4_ONLY", "", "IPv6"},
		{"forwarded address believed", edge, "use_remote_address: true", "", "use_remote_address"},
		{"plain-text chain", edge, "filter_chains:", below("filter_chains:", 4, "- filters: []"), "no TLS"},
		{"certificate required", edge, "require_client_certificate: false", "require_client_certificate: true", "not optional"},
		{"no client CA", edge, trustedCA, "{}", "not validated"},
		{"untrusted accepted", edge, trustedCA, below(trustedCA, 14, "trust_chain_verification: ACCEPT_UNTRUSTED"), "not validated"},
		{"certificate withheld", edge, "include_peer_certificate: true", "", "include_peer_certificate"},
		{"cookie as a header", browser, "forward_bearer_token: false", "forward_bearer_token: true", "becomes a header"},
		{"access token kept", browser, "disable_access_token_set_cookie: true", "", "other tokens"},
		{"plain cookie name", browser, "id_token: __Host-", "id_token: ", "can plant"},
		{"cookie sent everywhere", browser, "same_site: LAX", "same_site: NONE", "SameSite"},
		{"any issuer", browser, "auto_sni_san_validation: true", "", "not verified"},
		{"CBC cookies written", browser, "gcm_encryption: true", "gcm_encryption: false", "CBC"},
		{"CBC cookies read", browser, "decrypt_compat: false", "decrypt_compat: true", "CBC"},
		{"decision id hidden", edge, "x-authz-decision-id,", "", "CORS policy"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			text := read(t, test.file)
			if !strings.Contains(text, test.from) {
				t.Fatalf("%s no longer contains %q", test.file, test.from)
			}
			got := faults(test.file, strings.Replace(text, test.from, test.to, 1))
			if !slices.ContainsFunc(got, func(fault string) bool { return strings.Contains(fault, test.want) }) {
				t.Errorf("%s with %q in place of %q: faults %q, want one with %q", test.file, test.to, test.from, got, test.want)
			}
		})
	}
}
