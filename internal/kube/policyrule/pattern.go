package policyrule

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
)

// IsPattern tells whether a namespace or name of ours stands for all that start as it does.
func IsPattern(text string) bool { return strings.HasSuffix(text, "*") }

// MisplacesStar tells whether the text has a "*" elsewhere than at its end.
func MisplacesStar(text string) bool { return strings.Contains(strings.TrimSuffix(text, "*"), "*") }

// PatternsMatch tells whether any of the patterns, or plain texts, matches the value.
func PatternsMatch(patterns []string, value string) bool { return ListsPath(patterns, value) }

// PatternsGrant is PatternsMatch, but a pattern matches no value with a
// dot segment: a backend may resolve "docs/../secret" to what "docs/*" does not cover.
func PatternsGrant(patterns []string, value string) bool {
	return (&Value{Text: value}).GrantedBy(patterns)
}

// Value is a request's namespace or name, which is examined at most once, however many patterns it meets.
type Value struct {
	Text             string
	examined, dotted bool
}

// GrantedBy is PatternsGrant.
func (v *Value) GrantedBy(patterns []string) bool {
	if !IsPattern(v.Text) && slices.Contains(patterns, v.Text) {
		return true
	}
	return PatternsMatch(patterns, v.Text) && !v.HasDotSegment()
}

// HasDotSegment tells whether some backend could find a "." or ".." segment in the value.
func (v *Value) HasDotSegment() bool {
	if !v.examined {
		v.examined, v.dotted = true, hasDotSegment(v.Text)
	}
	return v.dotted
}

var (
	// Backends drop white space and control characters around a segment, and cut it at the rest.
	dotSegment = regexp.MustCompile(`(^|[/\\])[\x00-\x20]*\.[\t\r\n]*\.?[\x00-\x20]*($|[/\\;?#\x00])`)
	escape     = regexp.MustCompile(`(?i)%(u[0-9a-f]{2})?[0-9a-f]{2}`)
	// lookAlikes are overlong UTF-8, and what Unicode normalization turns into a dot or a slash.
	lookAlikes = strings.NewReplacer("\xc0\xae", ".", "\xc0\xaf", "/", "\xc1\x9c", "/", "\uff0e", ".", "\u2024", ".", "\u2025", "..", "\uff0f", "/", "\uff3c", "/")
)

// maxDecodings is more than any chain of backends does. A value that needs more counts as having a dot segment.
const maxDecodings = 8

func hasDotSegment(value string) bool {
	if !strings.ContainsFunc(value, func(r rune) bool { return r == '.' || r == '%' || r >= utf8.RuneSelf }) {
		return false
	}
	for range maxDecodings {
		if plain := lookAlikes.Replace(value); strings.Contains(plain, ".") && dotSegment.MatchString(plain) {
			return true
		}
		decoded := escape.ReplaceAllStringFunc(value, unescape)
		if decoded == value {
			return false
		}
		value = decoded
	}
	return true
}

func unescape(escaped string) string {
	code, _ := strconv.ParseUint(strings.TrimLeft(escaped, "%uU"), 16, 16) //nolint:errcheck // The pattern matches only such numbers.
	if len(escaped) == len("%2e") {
		return string([]byte{byte(code)})
	}
	return string(rune(code))
}

// MatchesNoPath tells whether an entry of nonResourceURLs lacks its first slash, or has a "*" before its end.
func MatchesNoPath(pattern string) bool {
	return pattern != "*" && !strings.HasPrefix(pattern, "/") || strings.Contains(strings.TrimRight(pattern, "*"), "*")
}

const (
	apiVersion = `v[0-9]+((alpha|beta)[0-9]+)?`
	// A group has a dot, but for Kubernetes' oldest.
	apiGroup = `(apps|autoscaling|batch|extensions|policy|[a-z0-9-]+(\.[a-z0-9-]+)+)`
	apiPath  = `(api(/` + apiVersion + `)?|apis(/` + apiGroup + `(/` + apiVersion + `)?)?)`
)

var discoveryPath = regexp.MustCompile(`^/(` + apiPath + `|openapi(/v2|/v3(/` + apiPath + `|/version|/logs|/openid/v1/jwks|/\.well-known/openid-configuration)?)?)/?$`)

// StockAllows is Allows for a binding that a cluster makes for itself. Outside a review, the patterns by which
// Kubernetes opens its discovery to everyone cover only paths of that shape, since on a backend they may be anything.
func StockAllows(rule *rbacv1.PolicyRule, a *attributes.Attributes) bool {
	if a.ResourceRequest || a.Review {
		return Allows(rule, a)
	}
	return Lists(rule.Verbs, a.Verb) && slices.ContainsFunc(rule.NonResourceURLs, func(pattern string) bool {
		return PathMatches(pattern, a.Path) && (!IsDiscoveryPattern(pattern) || discoveryPath.MatchString(a.Path))
	})
}

// IsDiscoveryPattern tells whether a pattern is one by which Kubernetes opens its discovery to everyone.
func IsDiscoveryPattern(pattern string) bool {
	return pattern == "/api/*" || pattern == "/apis/*" || pattern == "/openapi/*"
}
