package policyrule

import "regexp"

const (
	apiVersion = `v[0-9]+((alpha|beta)[0-9]+)?`
	// A group has a dot, but for Kubernetes' oldest.
	apiGroup = `(apps|autoscaling|batch|extensions|policy|[a-z0-9-]+(\.[a-z0-9-]+)+)`
	apiPath  = `(api(/` + apiVersion + `)?|apis(/` + apiGroup + `(/` + apiVersion + `)?)?)`
)

var discoveryPath = regexp.MustCompile(`^/(` + apiPath + `|openapi(/v2|/v3(/` + apiPath + `|/version|/logs|/openid/v1/jwks|/\.well-known/openid-configuration)?)?)/?$`)

// IsDiscovery tells whether kube-apiserver describes its API at a path of this shape.
func IsDiscovery(path string) bool { return discoveryPath.MatchString(path) }

// IsDiscoveryPattern tells whether a pattern is one by which Kubernetes opens its discovery to everyone.
func IsDiscoveryPattern(pattern string) bool {
	return pattern == "/api/*" || pattern == "/apis/*" || pattern == "/openapi/*"
}
