package condition

import (
	"context"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/interpreter"
	"k8s.io/apimachinery/pkg/util/version"
	authorizationcel "k8s.io/apiserver/pkg/authorization/cel"
	"k8s.io/apiserver/pkg/cel/environment"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/budget"
)

// The variables that a Grant's or DenyRule's condition has beside "request". A webhook's has neither, as in Kubernetes.
const (
	nowVariable     = "now"
	addressVariable = "clientAddress"
)

// CompileRule is Compile for a Grant or a DenyRule.
func (c *Compiler) CompileRule(expression string) (*Rule, error) {
	rule := &Rule{text: expression, readsAddress: names(expression, addressVariable), readsProperties: names(expression, propertiesVariable)}
	options := environment.VersionedOptions{
		IntroducedVersion: version.MajorMinor(1, 0),
		EnvOptions:        []cel.EnvOption{cel.Variable(nowVariable, cel.TimestampType), cel.Variable(addressVariable, cel.StringType)},
	}
	upstream := &c.forRules
	if rule.readsProperties {
		root, err := parse(expression)
		if err == nil {
			err = refuseLaxComparisons(root)
		}
		if err != nil {
			return nil, err
		}
		upstream, rule.properties = &c.forProperties, propertiesIn(root)
		options.EnvOptions, options.ProgramOptions = append(options.EnvOptions, propertyOptions()...), []cel.ProgramOption{propertyCosts()}
	}
	if *upstream == nil {
		extended, err := c.environment().Extend(options)
		if err != nil {
			return nil, err
		}
		*upstream = authorizationcel.NewCompiler(extended)
	}
	var err error
	if rule.condition, err = compile(*upstream, expression); err != nil {
		return nil, err
	}
	only := &rule.condition.matcher.CompilationResults[0]
	only.Program = withVariables{only.Program}
	return rule, nil
}

// Rule is the condition of a Grant or a DenyRule. It is safe for concurrent use.
type Rule struct {
	condition                     *Condition
	text                          string
	readsAddress, readsProperties bool
	properties                    []string
	// payer, if set, is whose budget an evaluation counts against.
	payer string
}

// PaidBy returns the condition as one of a team's, which share a budget in each request.
func (r *Rule) PaidBy(team string) *Rule {
	paid := *r
	paid.payer = team
	return &paid
}

// names tells whether an expression has an identifier, and not just its letters in a string or a comment.
func names(expression, identifier string) bool {
	if !strings.Contains(expression, identifier) {
		return false
	}
	root, err := parse(expression)
	return err != nil || len(ast.MatchDescendants(root, func(e ast.NavigableExpr) bool {
		return e.Kind() == ast.IdentKind && strings.TrimPrefix(e.AsIdent(), ".") == identifier
	})) > 0
}

// ReadsAddress tells whether the expression reads the client's address.
func (r *Rule) ReadsAddress() bool { return r.readsAddress }

// ReadsProperties tells whether it reads any, by name or otherwise.
func (r *Rule) ReadsProperties() bool { return r.readsProperties }

// Properties are those that the expression names.
func (r *Rule) Properties() []string { return r.properties }

// String is the expression as it was written.
func (r *Rule) String() string { return r.text }

type evaluationKey struct{}

// evaluation is what withVariables needs beside Kubernetes' variables.
type evaluation struct {
	request *attributes.Attributes
	spent   *budget.Account
}

// Matches is a Condition's. Reading a time or an address that is unknown is an error.
func (r *Rule) Matches(ctx context.Context, a *attributes.Attributes) (bool, error) {
	spent := budget.Of(ctx, r.payer)
	if err := spent.Err(); err != nil {
		return false, err
	}
	return r.condition.Matches(context.WithValue(ctx, evaluationKey{}, evaluation{a, spent}), a)
}

// withVariables adds ours to those of Kubernetes' matcher, which alone can write "request" and takes no others.
type withVariables struct{ cel.Program }

func (p withVariables) ContextEval(ctx context.Context, input any) (ref.Val, *cel.EvalDetails, error) {
	theirs, err := interpreter.NewActivation(input)
	if err != nil {
		return nil, nil, err
	}
	e, _ := ctx.Value(evaluationKey{}).(evaluation)
	value, details, err := p.Program.ContextEval(ctx, &variables{Activation: theirs, request: e.request})
	if cost := details.ActualCost(); cost != nil {
		e.spent.Add(*cost)
	}
	return value, details, err
}

type variables struct {
	interpreter.Activation
	request *attributes.Attributes
	// properties are decoded once, and only if they are read.
	properties ref.Val
}

func (v *variables) ResolveName(name string) (any, bool) {
	switch a := v.request; {
	case name == propertiesVariable && v.properties == nil:
		v.properties = propertiesOf(a)
		return v.properties, true
	case name == propertiesVariable:
		return v.properties, true
	case name == nowVariable && a.Time.IsZero():
		return types.NewErr("the request's time is unknown"), true
	case name == nowVariable:
		return types.Timestamp{Time: a.Time.UTC()}, true
	case name == addressVariable && !a.ClientAddress.IsValid():
		return types.NewErr("the client's address is unknown"), true
	case name == addressVariable:
		return types.String(a.ClientAddress.String()), true
	}
	return v.Activation.ResolveName(name)
}
