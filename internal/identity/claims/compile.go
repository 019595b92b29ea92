package claims

import (
	"errors"
	"regexp"
	"strings"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"k8s.io/apimachinery/pkg/util/version"
	authenticationcel "k8s.io/apiserver/pkg/authentication/cel"
	"k8s.io/apiserver/pkg/cel/environment"
)

// Compiler compiles expressions. Its zero value is ready, and builds the costly
// CEL environments only on first use. It is not safe for concurrent use.
type Compiler struct {
	upstream authenticationcel.Compiler
}

// Value compiles an expression over "claims" that gives part of a user.
func (c *Compiler) Value(source string) (*Expression, error) {
	return newExpression(c.get().CompileClaimsExpression(&authenticationcel.ClaimMappingExpression{Expression: source}))
}

// ClaimRule compiles a condition on "claims".
func (c *Compiler) ClaimRule(source string) (*Expression, error) {
	return newExpression(c.get().CompileClaimsExpression(&authenticationcel.ClaimValidationCondition{Expression: source}))
}

// UserRule compiles a condition on "user".
func (c *Compiler) UserRule(source string) (*Expression, error) {
	return newExpression(c.get().CompileUserExpression(&authenticationcel.UserValidationCondition{Expression: source}))
}

func (c *Compiler) get() authenticationcel.Compiler {
	if c.upstream == nil {
		c.upstream = authenticationcel.NewCompiler(environment.MustBaseEnvSet(version.MajorMinor(1, 34)))
	}
	return c.upstream
}

func newExpression(compiled authenticationcel.CompilationResult, err error) (*Expression, error) {
	if err != nil {
		// CEL draws an excerpt under each of its complaints.
		message := regexp.MustCompile(`\n \| .*`).ReplaceAllString(err.Error(), "")
		return nil, errors.New(strings.NewReplacer("ERROR: <input>:", "at ", "\n", "; ").Replace(message))
	}
	return &Expression{source: compiled.ExpressionAccessor.GetExpression(), program: compiled.Program, tree: compiled.AST.NativeRep()}, nil
}

// Reads tells whether the expression, which may be nil, holds claims.NAME or claims.?NAME.
func (e *Expression) Reads(name string) bool {
	return e != nil && len(ast.MatchDescendants(ast.NavigateAST(e.tree), func(node ast.NavigableExpr) bool {
		if node.Kind() == ast.SelectKind {
			return node.AsSelect().Operand().AsIdent() == claimsName && node.AsSelect().FieldName() == name
		}
		if node.Kind() != ast.CallKind || node.AsCall().FunctionName() != operators.OptSelect {
			return false
		}
		args := node.AsCall().Args()
		return args[0].AsIdent() == claimsName && args[1].AsLiteral() == types.String(name)
	})) > 0
}
