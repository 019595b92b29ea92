package policies

import (
	"strings"

	"github.com/kube-extauthz/kube-extauthz/engines"
)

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
