package serving

import (
	"slices"

	"github.com/kube-extauthz/kube-extauthz/internal/policy/authzconfig"
)

// warnOfModes warns of a risky mode as it joins the chain, which
// --authorization-config lets it do at any reload.
func (s *server) warnOfModes(last, next []string) {
	joins := func(mode string) bool { return slices.Contains(next, mode) && !slices.Contains(last, mode) }
	if joins(authzconfig.TypeAlwaysAllow) {
		s.Log.Warn().Msg("AlwaysAllow lets every request through that reaches it")
	}
	if joins(authzconfig.TypeRBAC) && len(s.Sources.Policy.Paths) == 0 && !s.Sources.Cluster.Enabled() {
		s.Log.Warn().Msg("there is no --policy, so RBAC allows nothing")
	}
}
