// Package condition evaluates CEL expressions about a request, as
// kube-apiserver does for a webhook's matchConditions. The variable "request"
// is a v1 SubjectAccessReviewSpec.
package condition

import (
	"context"
	"errors"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/util/version"
	authorizationcel "k8s.io/apiserver/pkg/authorization/cel"
	"k8s.io/apiserver/pkg/cel/environment"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/sar"
)

// Compiler compiles conditions. Its zero value is ready, and builds the costly
// CEL environment only on first use. It is not safe for concurrent use.
type Compiler struct {
	base                                 *environment.EnvSet
	forWebhooks, forRules, forProperties authorizationcel.Compiler
}

// Compile checks that an expression is well typed and gives a bool.
func (c *Compiler) Compile(expression string) (*Condition, error) {
	if c.forWebhooks == nil {
		c.forWebhooks = authorizationcel.NewCompiler(c.environment())
	}
	return compile(c.forWebhooks, expression)
}

func (c *Compiler) environment() *environment.EnvSet {
	if c.base == nil {
		c.base = environment.MustBaseEnvSet(version.MajorMinor(1, 34))
	}
	return c.base
}

func compile(upstream authorizationcel.Compiler, expression string) (*Condition, error) {
	compiled, err := upstream.CompileCELExpression(&authorizationcel.SubjectAccessReviewMatchCondition{Expression: expression})
	if err != nil {
		return nil, errors.New(oneLine(err.Error()))
	}
	condition := new(Condition)
	condition.add(compiled)
	return condition, nil
}

// oneLine drops the excerpts that CEL draws under each of its complaints.
func oneLine(message string) string {
	var kept []string
	for line := range strings.SplitSeq(message, "\n") {
		if !strings.HasPrefix(line, " | ") {
			kept = append(kept, strings.Replace(line, "ERROR: <input>:", "at ", 1))
		}
	}
	return strings.Join(kept, "; ")
}

// Condition is one or more compiled expressions. It is safe for concurrent use.
type Condition struct {
	matcher authorizationcel.CELMatcher
}

// All joins conditions. One that is false outweighs the errors of the others.
func All(conditions ...*Condition) *Condition {
	all := new(Condition)
	for _, condition := range conditions {
		all.add(condition.matcher.CompilationResults...)
	}
	return all
}

func (c *Condition) add(expressions ...authorizationcel.CompilationResult) {
	m := &c.matcher
	for _, expression := range expressions {
		m.CompilationResults = append(m.CompilationResults, expression)
		m.UsesFieldSelector = m.UsesFieldSelector || expression.UsesFieldSelector
		m.UsesLabelSelector = m.UsesLabelSelector || expression.UsesLabelSelector
	}
}

// Matches evaluates the condition. An expression that passes Kubernetes' cost
// limit of 1,000,000 is stopped, and is an error.
func (c *Condition) Matches(ctx context.Context, a *attributes.Attributes) (bool, error) {
	return c.matcher.Eval(ctx, &authorizationv1.SubjectAccessReview{Spec: sar.Spec(a)})
}
