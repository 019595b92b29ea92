package envoy_test

import (
	"net/netip"
	"slices"
	"time"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	extauthzv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ext_authz/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	upstreamhttpv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/upstreams/http/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"
)

const (
	authzCluster = "authz"
	appCluster   = "app"

	extAuthzFilter = "envoy.filters.http.ext_authz"

	corsType     = "envoy.extensions.filters.http.cors.v3.Cors"
	extAuthzType = "envoy.extensions.filters.http.ext_authz.v3.ExtAuthz"
	routerType   = "envoy.extensions.filters.http.router.v3.Router"

	defaultCircuitBreaker = 1024
)

func isLoopback(address *corev3.Address) bool {
	ip, err := netip.ParseAddr(address.GetSocketAddress().GetAddress())
	return err == nil && ip.IsLoopback()
}

func checkAdmin(c *config) {
	address := c.bootstrap.GetAdmin().GetAddress()
	c.require(address == nil || isLoopback(address), "the admin listener is not on loopback")
}

// checkListeners keeps the other checks from passing for want of anything to check.
func checkListeners(c *config) {
	chains := all[*listenerv3.FilterChain](c)
	c.require(len(chains) > 0, "there is no filter chain")
	for _, chain := range chains {
		filters := chain.GetFilters()
		c.require(len(filters) == 1 && filters[0].GetTypedConfig().MessageIs(&hcmv3.HttpConnectionManager{}),
			"a filter chain is not one HTTP connection manager")
	}
}

func checkRequestParsing(c *config) {
	for _, manager := range all[*hcmv3.HttpConnectionManager](c) {
		c.require(manager.GetNormalizePath().GetValue(), "normalize_path is off")
		c.require(manager.GetMergeSlashes(), "merge_slashes is off")
		c.require(manager.GetMaxRequestHeadersKb().GetValue() >= 128, "max_request_headers_kb leaves no room for the largest identity")
		details := manager.GetForwardClientCertDetails()
		c.require(details == hcmv3.HttpConnectionManager_SANITIZE || details == hcmv3.HttpConnectionManager_SANITIZE_SET && hasModule(c),
			"a client's x-forwarded-client-cert is not removed")
	}
}

func checkNoEscapedSlashes(c *config) {
	for _, manager := range all[*hcmv3.HttpConnectionManager](c) {
		c.require(manager.GetPathWithEscapedSlashesAction() == hcmv3.HttpConnectionManager_REJECT_REQUEST, "escaped slashes are not rejected")
	}
}

func checkEscapedSlashesStay(c *config) {
	for _, manager := range all[*hcmv3.HttpConnectionManager](c) {
		c.require(manager.GetPathWithEscapedSlashesAction() == hcmv3.HttpConnectionManager_KEEP_UNCHANGED, "escaped slashes do not reach the check as they are")
	}
}

func checkNoUnderscores(c *config) {
	for _, manager := range all[*hcmv3.HttpConnectionManager](c) {
		c.require(manager.GetCommonHttpProtocolOptions().GetHeadersWithUnderscoresAction() == corev3.HttpProtocolOptions_REJECT_REQUEST,
			"headers with underscores are not rejected")
	}
}

// checkFilterOrder wants the exact chain, because a filter after ext_authz
// could change the path or the route that was checked.
func checkFilterOrder(want ...string) check {
	return func(c *config) {
		for _, manager := range all[*hcmv3.HttpConnectionManager](c) {
			var got []string
			for _, filter := range manager.GetHttpFilters() {
				got = append(got, string(filter.GetTypedConfig().MessageName()))
			}
			c.require(slices.Equal(got, want), "filter order is %v, want %v", got, want)
		}
	}
}

// overrides tells whether a filter has other settings for some request that reaches a backend.
func (c *config) overrides(filter string) bool {
	count := 0
	for _, configs := range c.perFilterConfigs() {
		if configs[filter] != nil {
			count++
		}
	}
	for _, route := range all[*routev3.Route](c) {
		if route.GetDirectResponse() != nil && route.GetTypedPerFilterConfig()[filter] != nil {
			count--
		}
	}
	return count > 0
}

// checkNoBypass finds the ways in which a request could pass unchecked.
func checkNoBypass(c *config) {
	for _, filter := range all[*hcmv3.HttpFilter](c) {
		c.require(!filter.GetDisabled() && !filter.GetIsOptional(), "filter %s is disabled or optional", filter.GetName())
	}
	for _, upgrade := range all[*hcmv3.HttpConnectionManager_UpgradeConfig](c) {
		c.require(len(upgrade.GetFilters()) == 0, "upgrade %s replaces the filter chain", upgrade.GetUpgradeType())
	}
	c.require(!c.overrides(extAuthzFilter), "a route overrides ext_authz")
	for _, filter := range all[*extauthzv3.ExtAuthz](c) {
		c.require(!filter.GetFailureModeAllow(), "failure_mode_allow is on")
		c.require(!filter.GetShadowMode(), "shadow_mode is on")
		c.require(filter.GetFilterEnabled() == nil && filter.GetFilterEnabledMetadata() == nil, "ext_authz is conditional")
		c.require(!filter.GetClearRouteCache(), "clear_route_cache is on")
	}
}

func checkExtAuthz(c *config) {
	for _, filter := range all[*extauthzv3.ExtAuthz](c) {
		c.require(filter.GetTransportApiVersion() == corev3.ApiVersion_V3, "transport_api_version is not V3")
		c.require(filter.GetStatusOnError().GetCode() == typev3.StatusCode_ServiceUnavailable, "status_on_error is not 503")
		c.require(filter.GetValidateMutations(), "validate_mutations is off")
	}
}

func checkNoBodies(c *config) {
	for _, filter := range all[*extauthzv3.ExtAuthz](c) {
		c.require(filter.GetWithRequestBody() == nil, "request bodies are sent with the check")
	}
}

func checkWholeBodies(c *config) {
	for _, filter := range all[*extauthzv3.ExtAuthz](c) {
		body := filter.GetWithRequestBody()
		c.require(body.GetPackAsBytes() && !body.GetAllowPartialMessage(), "request bodies are not sent whole, and as bytes")
	}
}

func checkGRPCService(c *config) {
	for _, filter := range all[*extauthzv3.ExtAuthz](c) {
		service := filter.GetGrpcService()
		timeout := service.GetTimeout().AsDuration()
		c.require(service.GetEnvoyGrpc().GetClusterName() == authzCluster, "checks do not go by gRPC to cluster %s", authzCluster)
		c.require(timeout > 0 && timeout <= time.Second, "the check timeout is %v", timeout)
		c.require(filter.GetEncodeRawHeaders(), "encode_raw_headers is off")
		c.require(filter.GetAllowedHeaders() == nil && filter.GetDisallowedHeaders() == nil, "headers are hidden from the check")
	}
}

// checkRoutesKeepRequest finds what would act on a request after its check.
func checkRoutesKeepRequest(c *config) {
	for _, action := range all[*routev3.RouteAction](c) {
		c.require(action.GetPrefixRewrite() == "" && action.GetPathRewrite() == "" &&
			action.GetRegexRewrite() == nil && action.GetPathRewritePolicy() == nil,
			"a route rewrites the path after the check")
	}
	for _, n := range c.nodes {
		if level, ok := n.message.(interface{ GetRequestHeadersToRemove() []string }); ok {
			// No backend takes an identity from Origin.
			removed := level.GetRequestHeadersToRemove()
			c.require(len(removed) == 0 || slices.Equal(removed, []string{"origin"}), "%s removes headers after the check", n.path)
		}
	}
}

func checkAuthzCluster(c *config) {
	cluster := c.cluster(authzCluster)

	var options upstreamhttpv3.HttpProtocolOptions
	err := cluster.GetTypedExtensionProtocolOptions()["envoy.extensions.upstreams.http.v3.HttpProtocolOptions"].UnmarshalTo(&options)
	http2 := options.GetExplicitHttpConfig().GetHttp2ProtocolOptions()
	c.require(err == nil && http2 != nil, "the authz cluster does not speak HTTP/2")
	// A gRPC server drops a connection that pings more often than it permits.
	c.require(http2.GetConnectionKeepalive().GetInterval().AsDuration() >= 30*time.Second, "keepalive is missing or under 30s")

	c.require(slices.ContainsFunc(cluster.GetHealthChecks(), func(health *corev3.HealthCheck) bool {
		idle := health.GetNoTrafficInterval().AsDuration()
		return health.GetGrpcHealthCheck() != nil && idle > 0 && idle <= 10*time.Second
	}), "the authz cluster has no prompt gRPC health check")
}

func checkCircuitBreakers(c *config) {
	for _, cluster := range all[*clusterv3.Cluster](c) {
		c.require(slices.ContainsFunc(cluster.GetCircuitBreakers().GetThresholds(), func(limit *clusterv3.CircuitBreakers_Thresholds) bool {
			// Checks share HTTP/2 connections; each watch has one of its own.
			connections := cluster.GetName() == authzCluster || limit.GetMaxConnections().GetValue() > defaultCircuitBreaker
			return connections && min(limit.GetMaxRequests().GetValue(), limit.GetMaxPendingRequests().GetValue()) > defaultCircuitBreaker
		}), "cluster %s keeps a default circuit breaker", cluster.GetName())
	}
}

func checkStreaming(c *config) {
	for _, manager := range all[*hcmv3.HttpConnectionManager](c) {
		c.require(slices.ContainsFunc(manager.GetUpgradeConfigs(), func(upgrade *hcmv3.HttpConnectionManager_UpgradeConfig) bool {
			return upgrade.GetUpgradeType() == "websocket"
		}), "WebSocket upgrades are off")
	}
	for _, host := range all[*routev3.VirtualHost](c) {
		routes := host.GetRoutes()
		for _, name := range []string{"watch", "watch-by-path", "follow-logs", "websocket", "events"} {
			c.require(slices.ContainsFunc(routes, func(route *routev3.Route) bool {
				action := route.GetRoute()
				// An unset timeout is 15 seconds, not none.
				unlimited := action.GetTimeout() != nil && action.GetTimeout().AsDuration() == 0
				return route.GetName() == name && unlimited && action.GetIdleTimeout().AsDuration() >= time.Hour
			}), "route %s is missing or cuts streams short", name)
		}
		c.require(len(routes) > 0 && slices.IndexFunc(routes, matchesEverything) == len(routes)-1,
			"the catch-all route is missing or hides later routes")
	}
}

func matchesEverything(route *routev3.Route) bool {
	match := route.GetMatch()
	return match.GetPrefix() == "/" && len(match.GetHeaders()) == 0 && len(match.GetQueryParameters()) == 0
}
