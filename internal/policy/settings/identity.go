package settings

import (
	"github.com/spf13/pflag"

	"github.com/kube-extauthz/kube-extauthz/internal/authn"
	"github.com/kube-extauthz/kube-extauthz/internal/authn/apikeys"
	"github.com/kube-extauthz/kube-extauthz/internal/authn/clientcert"
	"github.com/kube-extauthz/kube-extauthz/internal/authn/frontproxy"
	"github.com/kube-extauthz/kube-extauthz/internal/authn/issuers"
	"github.com/kube-extauthz/kube-extauthz/internal/authn/signing"
	"github.com/kube-extauthz/kube-extauthz/internal/authn/spiffe"
	"github.com/kube-extauthz/kube-extauthz/internal/authn/tokenfile"
	"github.com/kube-extauthz/kube-extauthz/internal/authn/tokenwebhook"
)

// AddIdentity adds the flags that say how callers are recognised. This is the one list of sources, in the order in which they are asked.
func AddIdentity(flags *pflag.FlagSet, o *authn.Options) {
	o.AddFlags(flags,
		new(frontproxy.Source),
		new(clientcert.Source),
		new(tokenfile.Source),
		new(apikeys.Source),
		new(issuers.Source),
		new(tokenwebhook.Source),
		new(spiffe.Source),
		new(signing.Source),
	)
}
