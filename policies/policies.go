// Package policies holds the policy that ships inside the binary.
package policies

import (
	"embed"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/engines"
)

//go:embed roles.yaml
var roles string

//go:embed presets/*.yaml
var presets embed.FS

// Roles returns the manifests of the built-in ClusterRoles: cluster-admin,
// admin, edit, view, and the system:aggregate-to-* roles that fill them.
func Roles() string { return roles }

// Presets returns the names of the built-in route maps.
func Presets() []string {
	entries, _ := presets.ReadDir("presets") // The directory is embedded.
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = strings.TrimSuffix(entry.Name(), ".yaml")
	}
	return names
}

// Preset returns the text of a built-in route map.
func Preset(name string) (string, bool) {
	text, err := presets.ReadFile("presets/" + name + ".yaml")
	return string(text), err == nil
}

// ForVersion turns the text of Roles or of a Preset, which is that of Kubernetes 1.34, into that of a later
// release. What a release adds is written as comments that start like "#1.35+ ", so lines keep their numbers.
func ForVersion(text string, version engines.KubernetesVersion) string {
	for _, since := range engines.KubernetesVersions() {
		if since <= version {
			text = strings.ReplaceAll(text, "\n#"+since.String()+"+ ", "\n")
		}
	}
	return text
}
