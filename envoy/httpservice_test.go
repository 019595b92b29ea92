package envoy_test

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	extauthzv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ext_authz/v3"
	matcherv3 "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"
)

// lists knows only the exact, prefix and regex patterns that the bootstraps use.
func lists(list *matcherv3.ListStringMatcher, header string) bool {
	return slices.ContainsFunc(list.GetPatterns(), func(pattern *matcherv3.StringMatcher) bool {
		return pattern.GetExact() == header || pattern.GetPrefix() != "" && strings.HasPrefix(header, pattern.GetPrefix()) ||
			pattern.GetSafeRegex() != nil && regexp.MustCompile("^(?:"+pattern.GetSafeRegex().GetRegex()+")$").MatchString(header)
	})
}

// checkHTTPService is for the mode in which headers pass, either way, only if they are listed.
func checkHTTPService(c *config) {
	for _, filter := range all[*extauthzv3.ExtAuthz](c) {
		service := filter.GetHttpService()
		timeout, response := service.GetServerUri().GetTimeout().AsDuration(), service.GetAuthorizationResponse()
		c.require(service.GetServerUri().GetCluster() == authzCluster, "checks do not go by HTTP to cluster %s", authzCluster)
		c.require(timeout > 0 && timeout <= time.Second, "the check timeout is %v", timeout)
		c.require(service.GetPathPrefix() == "" && service.GetPathOverride() == "", "the check's path is not the request's")
		isSent := func(header string) bool {
			return lists(filter.GetAllowedHeaders(), header) && !lists(filter.GetDisallowedHeaders(), header)
		}
		added := func(name string) string {
			for _, header := range service.GetAuthorizationRequest().GetHeadersToAdd() {
				if header.GetKey() == name && !isSent(name) {
					return header.GetValue()
				}
			}
			return ""
		}
		for _, header := range []string{
			"accept", "x-any-that-a-route-reads", "content-encoding", "x-request-id", "origin", "access-control-request-method", "x-scope-orgid",
			"x-http-method-override", "x-http-method", "x-method-override",
			"cookie", "sec-fetch-site", "sec-websocket-version", "sec-websocket-protocol",
			"impersonate-user", "impersonate-extra-scopes", "x-remote-user", "x-remote-extra-scopes", "x.remote.user", "x_remote_user",
		} {
			c.require(isSent(header), "%s is hidden from the check", header)
		}
		c.require(added("content-type") == " %REQ(content-type)%", "content-type is hidden, or can make a check look like gRPC")
		c.require(added("x-authz-client-address") == "%DOWNSTREAM_DIRECT_REMOTE_ADDRESS_WITHOUT_PORT%", "the client's address is not the connection's")
		c.require(added("x-authz-upgrade") == "%REQ(upgrade)%" && !isSent("upgrade"), "an upgrade is hidden, or upgrades the check")
		var copied []string
		for _, pattern := range response.GetAllowedUpstreamHeaders().GetPatterns() {
			copied = append(copied, cmp.Or(pattern.GetExact(), pattern.GetPrefix()+"*"))
		}
		c.require(added("x-authz-copied-headers") == strings.Join(copied, " "), "the check is told of other headers than those that are copied")
		for _, header := range []string{"x-remote-user", "x-remote-group", "x-scope-orgid", "x-envoy-upstream-stream-duration-ms", "cookie", "sec-websocket-protocol", "content-type"} {
			c.require(lists(response.GetAllowedUpstreamHeaders(), header), "%s is not overwritten for the backend", header)
		}
		c.require(response.GetAllowedUpstreamHeadersToAppend() == nil, "our headers are appended to the client's")
		c.require(response.GetAllowedClientHeaders() == nil, "some of a refusal's headers are kept from the client")
	}
	// Over HTTP/1.1 each check in flight has a connection of its own.
	c.require(slices.ContainsFunc(c.cluster(authzCluster).GetCircuitBreakers().GetThresholds(), func(limit *clusterv3.CircuitBreakers_Thresholds) bool {
		return limit.GetMaxConnections().GetValue() > defaultCircuitBreaker
	}), "the authz cluster keeps the default connection limit")
}
