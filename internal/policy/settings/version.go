package settings

import (
	"strings"

	"github.com/spf13/pflag"

	"github.com/kube-extauthz/kube-extauthz/engines"
)

// version is a flag that holds a release of Kubernetes.
type version struct{ *engines.KubernetesVersion }

func (v version) Type() string          { return "version" }
func (v version) Set(text string) error { return v.UnmarshalText([]byte(text)) }

func addVersion(flags *pflag.FlagSet, value *engines.KubernetesVersion) {
	flags.Var(version{value}, "emulated-version", "the release of Kubernetes to answer as: "+strings.Join(versionNames(), ", "))
}

func versionNames() (names []string) {
	for _, v := range engines.KubernetesVersions() {
		names = append(names, v.String())
	}
	return names
}
