// Package grant allows what RBAC cannot say: access for a period, from some
// networks, by a pattern of names or namespaces, or under a condition.
//
// Like RBAC it never denies, and fails only if the context ends: a condition that fails grants nothing.
// It reads no clock. The time and the client's address are among a request's attributes.
package grant

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/inspect"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

// Name is the engine's name in decisions.
const Name = inspect.GrantEngine

// Condition narrows a grant. If it is a fmt.Stringer, lists of rules show its text.
type Condition interface {
	Matches(ctx context.Context, a *attributes.Attributes) (bool, error)
}

// Grant gives some subjects a ClusterRole, or rules of its own. All its parts must hold.
type Grant struct {
	Name string
	// A ServiceAccount among these needs its namespace.
	Subjects []rbacv1.Subject
	// Either ClusterRole or Rules is set.
	ClusterRole string
	Rules       []rbac.Rule
	// Namespaces and Names are any text, or a pattern that ends in "*". A request without a
	// namespace needs Namespaces to be exactly "*". With any Names, a request needs a name.
	Namespaces, Names []string
	engines.Bounds
	// Condition may be nil.
	Condition Condition
	// File and Line tell where the grant was written, if in a file, and Team by whom.
	File, Team string
	Line       int
}

// Source names the grant and its place.
func (g *Grant) Source() engines.Source {
	return engines.Source{Object: Name + " " + g.Name, File: g.File, Line: g.Line, Team: g.Team}
}

// ClusterWide tells whether the grant also covers paths, and requests without a namespace.
func (g *Grant) ClusterWide() bool { return len(g.Namespaces) == 1 && g.Namespaces[0] == "*" }

// InNamespace takes an empty namespace for none.
func (g *Grant) InNamespace(namespace string) bool {
	return g.inNamespace(&policyrule.Value{Text: namespace})
}

func (g *Grant) inNamespace(namespace *policyrule.Value) bool {
	if namespace.Text == "" {
		return g.ClusterWide()
	}
	return namespace.GrantedBy(g.Namespaces)
}

// Covers tells whether a request is within the grant's namespaces and names.
func (g *Grant) Covers(a *attributes.Attributes) bool { return g.covers(new(objectOf(a))) }

// object is what a request is about. Grants that share one examine its values once.
type object struct {
	isPath          bool
	namespace, name policyrule.Value
}

func objectOf(a *attributes.Attributes) object {
	return object{!a.ResourceRequest, policyrule.Value{Text: a.Namespace}, policyrule.Value{Text: a.Name}}
}

func (g *Grant) covers(o *object) bool {
	if o.isPath {
		return g.ClusterWide() && len(g.Names) == 0
	}
	return g.inNamespace(&o.namespace) && (len(g.Names) == 0 || o.name.Text != "" && o.name.GrantedBy(g.Names))
}

// Conditional tells whether the grant depends on the time, the address or a Condition.
func (g *Grant) Conditional() bool { return g.Narrow() || g.Condition != nil }

// Terms describes the bounds and the condition, as in "until 2027-01-04T13:00:00Z, if request.user == 'ann'".
func (g *Grant) Terms() string { return policyrule.Terms(&g.Bounds, g.Condition) }

var (
	errFalse      = errors.New("its condition is false")
	errDotSegment = errors.New("its condition reads a name or a namespace, and this one has a dot segment")
)

// Holds returns nil if the bounds and the condition hold for the request, and else the part that fails.
func (g *Grant) Holds(ctx context.Context, a *attributes.Attributes) error {
	return g.holds(ctx, a, new(objectOf(a)))
}

func (g *Grant) holds(ctx context.Context, a *attributes.Attributes, o *object) error {
	if _, failure := g.Check(a); failure != nil || g.Condition == nil {
		return failure
	}
	matches, err := true, error(nil)
	if !policyrule.AwaitsProperties(g.Condition, a) {
		matches, err = g.Condition.Matches(ctx, a)
	}
	switch {
	case err != nil:
		return fmt.Errorf("its condition failed: %w", err)
	case !matches:
		return errFalse
	// CEL's startsWith takes "ann/../bob" to be in ann's folder.
	case (o.name.HasDotSegment() || o.namespace.HasDotSegment()) && strings.Contains(policyrule.Expression(g.Condition), "name"):
		return errDotSegment
	}
	return nil
}

// validate refuses what could be read in two ways.
func (g *Grant) validate() error {
	switch {
	case (g.ClusterRole == "") == (len(g.Rules) == 0):
		return errors.New("it needs either a ClusterRole or Rules")
	case len(g.Namespaces) == 0:
		return errors.New(`it needs Namespaces: "*" is cluster-wide`)
	case slices.ContainsFunc(slices.Concat(g.Namespaces, g.Names), func(text string) bool { return text == "" || policyrule.MisplacesStar(text) }):
		return errors.New(`a namespace or name must not be empty, and may have "*" only at its end`)
	}
	return nil
}

// describeRules names the role, or the verbs and what they are for.
func (g *Grant) describeRules() string {
	if g.ClusterRole != "" {
		return "ClusterRole " + g.ClusterRole
	}
	rules := make([]string, len(g.Rules))
	for i, rule := range g.Rules {
		rules[i] = strings.Join(rule.Verbs, ",") + " " + strings.Join(slices.Concat(rule.Resources, rule.NonResourceURLs), ",")
	}
	return strings.Join(rules, " and ")
}
