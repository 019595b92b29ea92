package claims

import (
	"context"
	"fmt"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
)

// Expression is compiled CEL. It is safe for concurrent use.
type Expression struct {
	source  string
	program cel.Program
	tree    *ast.AST
}

func (e *Expression) evaluate(ctx context.Context, v *variable) (ref.Val, error) {
	value, _, err := e.program.ContextEval(ctx, v)
	if err != nil {
		// CEL's message may quote a claim.
		return nil, fmt.Errorf("the expression %q failed: %.80s", e.source, err.Error())
	}
	return value, nil
}

func (e *Expression) text(ctx context.Context, v *variable) (string, error) {
	value, err := e.evaluate(ctx, v)
	text, ok := value.(types.String)
	if err == nil && !ok {
		err = fmt.Errorf("the expression %q did not give a string", e.source)
	}
	return string(text), err
}

// texts takes null, a string or a list of strings, and drops the empty ones.
func (e *Expression) texts(ctx context.Context, v *variable) (texts []string, err error) {
	value, err := e.evaluate(ctx, v)
	if err != nil || value.Type() == types.NullType {
		return nil, err
	}
	list, ok := value.(traits.Lister)
	if !ok {
		list = types.NewRefValList(types.DefaultTypeAdapter, []ref.Val{value})
	}
	for items := list.Iterator(); items.HasNext() == types.True; {
		text, ok := items.Next().(types.String)
		if !ok {
			return nil, fmt.Errorf("the expression %q gave neither a string nor a list of strings", e.source)
		}
		if text != "" {
			texts = append(texts, string(text))
		}
	}
	return texts, nil
}

func (r Rule) check(ctx context.Context, v *variable) error {
	switch value, err := r.Condition.evaluate(ctx, v); {
	case err != nil || value == types.True:
		return err
	case r.Message != "":
		return fmt.Errorf("the rule %q is not met: %s", r.Condition.source, r.Message)
	}
	return fmt.Errorf("the rule %q is not met", r.Condition.source)
}
