package objects

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/format/hosts"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/routes"
)

// maxOwned bounds a Team's namespaces, and its hosts. A pattern stands for any number.
const maxOwned = 1000

// Team says what one team may write policy for.
type Team struct {
	routes.Owner
	// MaxRole, if set, is a ClusterRole that must cover all that the team grants.
	MaxRole string
	File    string
	Line    int
}

// Source names the Team and its place.
func (t *Team) Source() engines.Source {
	return engines.Source{Object: "Team " + t.Name, File: t.File, Line: t.Line}
}

// A route map may take any text for a namespace, so these are wider than Kubernetes' own.
var ownedNamespace = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*\*?$`)

// Check normalizes the hosts, and leaves only those hosts and namespaces that are sound.
func (t *Team) Check(at At) {
	if t.Name != "" && len(content.IsDNS1123Label(t.Name)) > 0 {
		at.Key("metadata").Key("name").errorf("invalid name %q: use at most 63 lower-case letters, digits and hyphens", t.Name)
	}
	spec := at.Key("spec")
	if len(t.Namespaces) == 0 {
		spec.Key("namespaces").errorf("spec.namespaces is required: list those that the team owns")
	}
	t.Namespaces = keepSound(t.Namespaces, "namespaces", spec, func(text string, at At) (string, bool) {
		sound := ownedNamespace.MatchString(text)
		if !sound {
			at.errorf(`a team cannot own the namespace %q: write a name such as payments, or its start and then "*"`, text)
		}
		return text, sound
	})
	t.Hosts = keepSound(t.Hosts, "hosts", spec, readOwnedHost)
	if t.MaxRole != "" && len(content.IsPathSegmentName(t.MaxRole)) > 0 {
		spec.Key("maxRole").errorf("invalid maxRole %q: write the name of a ClusterRole alone", t.MaxRole)
	}
	for i, name := range t.Allowed {
		if known := routes.Liberties(); !slices.Contains(known, name) {
			spec.Key("allowRoutes").Item(i).errorf("allowRoutes has no %q%s", name, problem.Suggest(name, known))
		}
	}
}

func keepSound(written []string, key string, spec At, read func(string, At) (string, bool)) (sound []string) {
	if len(written) > maxOwned {
		spec.Key(key).errorf(`spec.%s has more than %d items: use a pattern with "*"`, key, maxOwned)
	}
	for i, text := range written[:min(len(written), maxOwned)] {
		if item, ok := read(text, spec.Key(key).Item(i)); ok {
			sound = append(sound, item)
		}
	}
	return sound
}

func readOwnedHost(text string, at At) (string, bool) {
	name, isWildcard := strings.CutPrefix(text, "*.")
	host, ok := hosts.Normalize(name)
	if !ok || host == "" || !strings.EqualFold(host, strings.TrimRight(name, ".")) {
		at.errorf("%q is not a host: write a name such as pay.example.com or *.pay.example.com, with no port", text)
		return "", false
	}
	if isWildcard {
		host = "*." + host
	}
	return host, true
}
