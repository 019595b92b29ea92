package envoy_test

import (
	"maps"
	"strings"

	oauth2v3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/oauth2/v3"
	tlsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/transport_sockets/tls/v3"
	"google.golang.org/protobuf/types/known/structpb"
)

const oauth2Type = "envoy.extensions.filters.http.oauth2.v3.OAuth2"

func checkSignIn(c *config) {
	flags := map[string]*structpb.Value{}
	for _, layer := range c.bootstrap.GetLayeredRuntime().GetLayers() {
		maps.Copy(flags, layer.GetStaticLayer().GetFields())
	}
	const oauth2 = "envoy.reloadable_features.oauth2_"
	c.require(flags[oauth2+"use_gcm_encryption"].AsInterface() == true && flags[oauth2+"legacy_cbc_decrypt_compat"].AsInterface() == false,
		"cookies are written or read in CBC mode")
	for _, filter := range all[*oauth2v3.OAuth2Config](c) {
		c.require(!filter.GetForwardBearerToken() && filter.GetForwardIdToken() == nil, "a cookie becomes a header, which other sites can write with")
		c.require(filter.GetDisableAccessTokenSetCookie(), "other tokens reach the application")
		c.require(strings.HasPrefix(filter.GetCredentials().GetCookieNames().GetIdToken(), "__Host-"), "a neighbouring site can plant the token's cookie")
		c.require(filter.GetCookieConfigs().GetIdTokenCookieConfig().GetSameSite() == oauth2v3.CookieConfig_LAX, "the token's cookie is not SameSite=Lax")

		var tls tlsv3.UpstreamTlsContext
		err := c.cluster(filter.GetTokenEndpoint().GetCluster()).GetTransportSocket().GetTypedConfig().UnmarshalTo(&tls)
		c.require(err == nil && tls.GetSni() != "" && tls.GetAutoSniSanValidation() && tls.GetCommonTlsContext().GetValidationContext().GetTrustedCa() != nil,
			"the issuer's certificate is not verified")
	}
}
