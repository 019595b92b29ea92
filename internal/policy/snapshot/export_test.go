package snapshot

import (
	"slices"

	"github.com/kube-extauthz/kube-extauthz/internal/kube/inspect"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/authzconfig"
)

// NewBuilderWith is NewBuilder with one more entry in the registry.
func NewBuilderWith(options Options, mode string, engine inspect.Engine) (*Builder, error) {
	entry := registration{mode: mode, read: func(*load, *authzconfig.Authorizer) inspect.Engine { return engine }}
	return newBuilder(options, slices.Concat(registry(), []registration{entry}))
}
