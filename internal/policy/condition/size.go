package condition

import (
	"fmt"

	"errors"

	"github.com/google/cel-go/common"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/parser"
)

// CEL bounds the cost of running an expression, and not that of checking its types. Each macro
// can double the size of a type, so that twenty of them in one line take minutes.
const (
	maxBytes       = 4 << 10
	maxDepth       = 32
	maxTypeMakers  = 8
	simplifyAdvice = "split it over several objects"
)

// parse leaves macros as the calls that they look like.
func parse(expression string) (ast.NavigableExpr, error) {
	syntax, err := parser.NewParser(parser.EnableOptionalSyntax(true))
	if err != nil {
		return nil, err
	}
	parsed, faults := syntax.Parse(common.NewTextSource(expression))
	if len(faults.GetErrors()) > 0 {
		return nil, errors.New(oneLine(faults.ToDisplayString()))
	}
	return ast.NavigateAST(parsed), nil
}

// CheckSize is for an author who must not be able to hold up a reload.
func CheckSize(expression string) error {
	if len(expression) > maxBytes {
		return fmt.Errorf("a team's condition may have %d KiB: %s", maxBytes>>10, simplifyAdvice)
	}
	root, err := parse(expression)
	if err != nil {
		return err
	}
	makers := 0
	for _, e := range ast.MatchDescendants(root, ast.AllMatcher()) {
		if e.Depth() > maxDepth {
			return fmt.Errorf("a team's condition may nest %d levels deep: %s", maxDepth, simplifyAdvice)
		}
		if e.Kind() == ast.MapKind || bindsVariable(e) {
			makers++
		}
	}
	if makers > maxTypeMakers {
		return fmt.Errorf("a team's condition may have %d maps, and macros such as exists: %s", maxTypeMakers, simplifyAdvice)
	}
	return nil
}

func bindsVariable(e ast.NavigableExpr) bool {
	return e.Kind() == ast.CallKind && e.AsCall().IsMemberFunction() && len(e.AsCall().Args()) > 1 && e.AsCall().Args()[0].Kind() == ast.IdentKind
}
