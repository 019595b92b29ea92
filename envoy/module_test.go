package envoy_test

import (
	modulev3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/dynamic_modules/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	"google.golang.org/protobuf/types/known/structpb"

	frontend "github.com/kube-extauthz/kube-extauthz/internal/frontend/module"
)

const moduleType = "envoy.extensions.filters.http.dynamic_modules.v3.DynamicModuleFilter"

func hasModule(c *config) bool { return len(all[*modulev3.DynamicModuleFilter](c)) > 0 }

func checkModule(c *config) {
	for _, filter := range all[*modulev3.DynamicModuleFilter](c) {
		library := filter.GetDynamicModuleConfig()
		// If a remote module cannot be fetched, Envoy lets every request through.
		c.require(library.GetName() == "kube_extauthz" && library.GetModule() == nil, "the module is not a local file, found by its name")
		c.require(library.GetDoNotClose(), "do_not_close is off, and Go's runtime cannot be unloaded")

		var settings structpb.Struct
		c.require(filter.GetFilterConfig().UnmarshalTo(&settings) == nil, "filter_config is no Struct")
		text, _ := settings.MarshalJSON()
		_, err := frontend.ParseConfig(text)
		c.require(err == nil, "%v", err)
	}
	for _, manager := range all[*hcmv3.HttpConnectionManager](c) {
		c.require(manager.GetForwardClientCertDetails() == hcmv3.HttpConnectionManager_SANITIZE_SET && manager.GetSetCurrentClientCertDetails().GetCert(),
			"client certificates would not reach the module")
	}
	c.require(!c.overrides("kube_extauthz"), "a route overrides the module")
}
