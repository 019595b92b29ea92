package envoy_test

import (
	"strings"

	oauth2v3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/oauth2/v3"
	tlsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/transport_sockets/tls/v3"
)

const oauth2Type = "envoy.extensions.filters.http.oauth2.v3.OAuth2"

func checkSignIn(c *config) {
	for _, filter := range all[*oauth2v3.OAuth2Config](c) {
		c.require(!filter.GetForwardBearerToken() && filter.GetForwardIdToken() == nil, "a cookie becomes a header, which other sites can write with")
		c.require(filter.GetDisableAccessTokenSetCookie() && filter.GetDisableRefreshTokenSetCookie(), "other tokens reach the application")
		c.require(strings.HasPrefix(filter.GetCredentials().GetCookieNames().GetIdToken(), "__Host-"), "a neighbouring site can plant the token's cookie")
		c.require(filter.GetCookieConfigs().GetIdTokenCookieConfig().GetSameSite() == oauth2v3.CookieConfig_LAX, "the token's cookie is not SameSite=Lax")

		var tls tlsv3.UpstreamTlsContext
		err := c.cluster(filter.GetTokenEndpoint().GetCluster()).GetTransportSocket().GetTypedConfig().UnmarshalTo(&tls)
		c.require(err == nil && tls.GetSni() != "" && tls.GetAutoSniSanValidation() && tls.GetCommonTlsContext().GetValidationContext().GetTrustedCa() != nil,
			"the issuer's certificate is not verified")
	}
}
