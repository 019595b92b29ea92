package snapshot

import (
	"maps"
	"slices"

	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/identity"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/authnconfig"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/keyset"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/manifest"
	"github.com/kube-extauthz/kube-extauthz/internal/remote/kubeconfig"
)

// lastGood is what each file of credentials held when it last loaded. That
// stands in for a broken file, so that one file's fault holds back no other's
// revocations. A copy does not change with the original.
type lastGood struct {
	configs     kept[authnconfig.Config]
	tokens      kept[identity.StaticTokens]
	apiKeys     kept[[]*manifest.APIKey]
	authorities kept[*identity.Verifier]
	keyFiles    kept[keyset.Set]
	clusterKeys kept[keyset.Provider]
	reviews     kept[reviewService]
	webhooks    kept[*kubeconfig.Connection]
}

// kept holds values by the path of their file.
type kept[T any] map[string]T

// read returns what parse makes of a file or, if that reports an error, the
// last good value. The errors still fail the load.
func (k *kept[T]) read(l *load, path string, parse func() T) T {
	before := len(l.problems)
	value := parse()
	if !l.fails(l.problems[before:]) {
		next := kept[T]{}
		maps.Copy(next, *k)
		next[path], *k = value, next
	} else if last, ok := (*k)[path]; ok {
		l.bridged, l.problems = append(l.bridged, l.problems[before:]...), l.problems[:before]
		return last
	}
	return value
}

func (l *load) fails(problems problem.List) bool {
	return slices.ContainsFunc(problems, func(p problem.Problem) bool { return !p.Warning || l.options.Strict })
}
