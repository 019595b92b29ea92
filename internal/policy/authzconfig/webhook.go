package authzconfig

import (
	"cmp"
	"path/filepath"
	"slices"
	"time"

	"github.com/kube-extauthz/kube-extauthz/engines/webhook"
	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/condition"
)

// kube-apiserver's limits.
const (
	maxTimeout    = 30 * time.Second
	maxConditions = 64
)

// Webhook is how one webhook is asked.
type Webhook struct {
	Settings
	// Expressions are the match conditions, and Match is all of them, or nil.
	Expressions []string
	Match       *condition.Condition
}

// Settings are the plain values of a Webhook.
type Settings struct {
	// Kubeconfig is empty for the cluster that we run in.
	Kubeconfig string
	Version    string
	Timeout    time.Duration
	// A TTL is zero if those answers are not cached.
	AuthorizedTTL, UnauthorizedTTL time.Duration
	DenyOnFailure                  bool
}

func (p *parser) webhook(v document.Value) *Webhook {
	f := v.Struct("authorizedTTL", "cacheAuthorizedRequests", "unauthorizedTTL", "cacheUnauthorizedRequests", "timeout",
		"subjectAccessReviewVersion", "matchConditionSubjectAccessReviewVersion", "failurePolicy", "connectionInfo", "matchConditions")
	w := &Webhook{Settings: Settings{
		Kubeconfig:      kubeconfig(f.Get("connectionInfo")),
		Version:         oneOf(f.Get("subjectAccessReviewVersion"), "subjectAccessReviewVersion", "v1", "v1beta1"),
		Timeout:         timeout(f.Get("timeout")),
		AuthorizedTTL:   ttl(f, "authorizedTTL", "cacheAuthorizedRequests", webhook.DefaultAuthorizedTTL),
		UnauthorizedTTL: ttl(f, "unauthorizedTTL", "cacheUnauthorizedRequests", webhook.DefaultUnauthorizedTTL),
		DenyOnFailure:   oneOf(f.Get("failurePolicy"), "failurePolicy", "NoOpinion", "Deny") != "NoOpinion",
	}}
	const versionKey = "matchConditionSubjectAccessReviewVersion"
	if version := f.Get(versionKey); version.Text() != "" || !f.Get("matchConditions").Empty() {
		oneOf(version, versionKey, "v1")
	}
	w.Expressions, w.Match = p.conditions(f.Get("matchConditions"))
	return w
}

func kubeconfig(v document.Value) string {
	if !v.Present() {
		v.Errorf("connectionInfo is required")
		return ""
	}
	f := v.Struct("type", "kubeConfigFile")
	file := f.Get("kubeConfigFile")
	switch oneOf(f.Get("type"), "type", "KubeConfigFile", "InClusterConfig") {
	case "KubeConfigFile":
		path := file.RequiredText()
		if path != "" && !filepath.IsAbs(path) {
			file.Errorf("kubeConfigFile: expected an absolute path")
		}
		return path
	case "InClusterConfig":
		if file.Present() {
			file.Errorf("kubeConfigFile is only for type KubeConfigFile")
		}
	}
	return ""
}

func timeout(v document.Value) time.Duration {
	d, ok := duration(v, "timeout")
	if ok && (d == 0 || d > maxTimeout) {
		v.Errorf("timeout: expected more than 0s, and at most %s", maxTimeout)
	}
	return d
}

// ttl reads 0s as the default, as kube-apiserver does. Only the switch turns caching off.
func ttl(f document.Fields, key, switchKey string, otherwise time.Duration) time.Duration {
	enabled := true
	if v := f.Get(switchKey); v.Present() {
		// Upstream reads YAML 1.1, in which "no" is false.
		if !document.Decode(v.Quietly(), &enabled) {
			v.Errorf("%s: expected true or false", switchKey)
		}
	}
	var d time.Duration
	if v := f.Get(key); v.Written() {
		var ok bool
		if d, ok = duration(v, key); ok && d == 0 && enabled {
			v.Warnf("%s: zero means the default of %s; to cache nothing, write %s: false", key, otherwise, switchKey)
		}
	}
	if !enabled {
		return 0
	}
	return cmp.Or(d, otherwise)
}

func duration(v document.Value, key string) (time.Duration, bool) {
	d, err := time.ParseDuration(v.Quietly().Text())
	switch {
	case !v.Written():
		v.Errorf("%s is required", key)
	case err != nil:
		v.Errorf("%s: expected a duration with its unit, such as 30s", key)
	case d < 0:
		v.Errorf("%s must not be negative", key)
	default:
		return d, true
	}
	return 0, false
}

func (p *parser) conditions(list document.Value) (expressions []string, match *condition.Condition) {
	items := list.Items()
	if len(items) > maxConditions {
		list.Errorf("matchConditions: there are %d, and the limit is %d", len(items), maxConditions)
		return nil, nil
	}
	var compiled []*condition.Condition
	for _, item := range items {
		v := item.Struct("expression").Get("expression")
		expression := v.RequiredText()
		if expression == "" {
			continue
		}
		if slices.Contains(expressions, expression) {
			v.Errorf("the expression is given twice")
		} else if c, err := p.compiler.Compile(expression); err != nil {
			v.Errorf("expression: %v", err)
		} else {
			compiled = append(compiled, c)
		}
		expressions = append(expressions, expression)
	}
	if len(compiled) == 0 {
		return expressions, nil
	}
	return expressions, condition.All(compiled...)
}
