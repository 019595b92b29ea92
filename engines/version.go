package engines

import (
	"fmt"
	"strings"
)

// KubernetesVersion is the release of Kubernetes to answer as, with its default feature gates.
// A later one compares greater. The zero value is 1.34, so that no upgrade widens access.
type KubernetesVersion uint8

// The releases that can be emulated.
const (
	Kubernetes134 KubernetesVersion = iota
	Kubernetes135
	Kubernetes136
	Kubernetes137
	Kubernetes138
)

// KubernetesVersions lists the releases that can be emulated, oldest first.
func KubernetesVersions() []KubernetesVersion {
	return []KubernetesVersion{Kubernetes134, Kubernetes135, Kubernetes136, Kubernetes137, Kubernetes138}
}

// String is the release's number, such as "1.36".
func (v KubernetesVersion) String() string { return fmt.Sprintf("1.%d", 34+int(v)) }

// UnmarshalText reads "1.36", or "kube=1.36" as kube-apiserver's flag also takes it.
func (v *KubernetesVersion) UnmarshalText(text []byte) error {
	known := KubernetesVersions()
	for _, version := range known {
		if strings.TrimPrefix(strings.TrimPrefix(string(text), "kube="), "v") == version.String() {
			*v = version
			return nil
		}
	}
	return fmt.Errorf("expected a release of Kubernetes from %s to %s, without a patch number", known[0], known[len(known)-1])
}

// MarshalText is the inverse of UnmarshalText.
func (v KubernetesVersion) MarshalText() ([]byte, error) { return []byte(v.String()), nil }
