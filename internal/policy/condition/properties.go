package condition

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/interpreter"
	"github.com/google/cel-go/parser"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/kube-extauthz/kube-extauthz/attributes"
)

const propertiesVariable = "properties"

// In CEL, "true" != true. A deny rule would then miss a value that the backend converts. So
// a condition on properties has its comparisons turned into these, which fail instead.
const (
	strictEquals = "@equals"
	strictIn     = "@contained"
)

func propertyOptions() []cel.EnvOption {
	call := func(function string, negated bool) parser.MacroExpander {
		return func(eh parser.ExprHelper, _ ast.Expr, args []ast.Expr) (ast.Expr, *common.Error) {
			if negated {
				return eh.NewCall(operators.LogicalNot, eh.NewCall(function, args...)), nil
			}
			return eh.NewCall(function, args...), nil
		}
	}
	same := cel.TypeParamType("T")
	return []cel.EnvOption{
		cel.Variable(propertiesVariable, cel.MapType(cel.StringType, cel.DynType)),
		cel.Macros(
			cel.GlobalMacro(operators.Equals, 2, call(strictEquals, false)),
			cel.GlobalMacro(operators.NotEquals, 2, call(strictEquals, true)),
			cel.GlobalMacro(operators.In, 2, call(strictIn, false)),
		),
		cel.Function(strictEquals, cel.Overload(strictEquals, []*cel.Type{same, same}, cel.BoolType, cel.BinaryBinding(equals))),
		cel.Function(strictIn, cel.Overload(strictIn, []*cel.Type{cel.DynType, cel.DynType}, cel.BoolType, cel.BinaryBinding(contained))),
	}
}

// propertyCosts count a comparison by the size of what it goes through, as CEL does for its own.
func propertyCosts() cel.ProgramOption {
	bySize := func(args []ref.Val, _ ref.Val) *uint64 {
		cost := uint64(1)
		if sized, ok := args[1].(traits.Sizer); ok {
			size, _ := sized.Size().(types.Int) //nolint:errcheck // A size is one.
			if _, isText := args[1].(types.String); isText {
				size /= 10
			}
			cost += uint64(size)
		}
		return &cost
	}
	return cel.CostTrackerOptions(interpreter.OverloadCostTracker(strictEquals, bySize), interpreter.OverloadCostTracker(strictIn, bySize))
}

// kindOf takes all numbers for one type.
func kindOf(v ref.Val) string {
	if t := v.Type(); t == types.IntType || t == types.UintType || t == types.DoubleType {
		return "number"
	}
	return v.Type().TypeName()
}

func equals(a, b ref.Val) ref.Val {
	if kindOf(a) != kindOf(b) {
		return types.NewErr("it compares a %s with a %s", kindOf(a), kindOf(b))
	}
	switch a := a.(type) {
	case *types.Optional:
		if b, ok := b.(*types.Optional); ok && a.HasValue() && b.HasValue() {
			return equals(a.GetValue(), b.GetValue())
		}
	case traits.Lister:
		if b, ok := b.(traits.Lister); ok && a.Size() == b.Size() {
			for i := types.IntZero; i != a.Size(); i++ {
				if same := equals(a.Get(i), b.Get(i)); same != types.True {
					return same
				}
			}
		}
	}
	return types.Equal(a, b)
}

func contained(item, container ref.Val) ref.Val {
	if declared, ok := container.(properties); ok {
		return declared.Contains(item)
	}
	others, ok := container.(traits.Iterable)
	if !ok {
		return types.NewErr("it looks into a %s", kindOf(container))
	}
	var found ref.Val = types.False
	for it := others.Iterator(); it.HasNext() == types.True; {
		if same := equals(item, it.Next()); same == types.True {
			return same
		} else if same != types.False {
			found = same
		}
	}
	return found
}

// refuseLaxComparisons finds the functions that compare as CEL does.
func refuseLaxComparisons(root ast.NavigableExpr) error {
	if len(ast.MatchDescendants(root, func(e ast.NavigableExpr) bool {
		if e.Kind() != ast.CallKind || !e.AsCall().IsMemberFunction() {
			return false
		}
		call := e.AsCall()
		return call.Target().AsIdent() == "sets" || call.FunctionName() == "indexOf" || call.FunctionName() == "lastIndexOf"
	})) > 0 {
		return errors.New("sets and indexOf take values of two types for different, so they cannot go with properties: use in, exists or contains")
	}
	return nil
}

// properties has those that are present, and fails for a name that the check does not declare.
type properties struct {
	traits.Mapper
	declared []attributes.Property
}

func propertiesOf(a *attributes.Attributes) ref.Val {
	if len(a.Properties) == 0 {
		return types.NewErr("the check has no properties")
	}
	present := map[ref.Val]ref.Val{}
	for _, p := range a.Properties {
		if p.JSON == "" {
			continue
		}
		value := new(structpb.Value)
		if err := json.Unmarshal([]byte(p.JSON), value); err != nil {
			return types.NewErr("the property %s is not JSON", p.Name)
		} else if p.JSON == "null" {
			value = structpb.NewNullValue()
		}
		present[types.String(p.Name)] = types.DefaultTypeAdapter.NativeToValue(value)
	}
	return properties{types.NewRefValMap(types.DefaultTypeAdapter, present), a.Properties}
}

func (p properties) Find(name ref.Val) (ref.Val, bool) {
	if !slices.ContainsFunc(p.declared, func(declared attributes.Property) bool { return types.String(declared.Name) == name }) {
		return types.NewErr("the route declares no property %v", name), false
	}
	return p.Mapper.Find(name)
}

func (p properties) Contains(name ref.Val) ref.Val {
	if value, found := p.Find(name); !found && value != nil {
		return value
	}
	return p.Mapper.Contains(name)
}

// propertiesIn returns the names that an expression reads as properties.NAME.
func propertiesIn(root ast.NavigableExpr) (names []string) {
	for _, e := range ast.MatchDescendants(root, ast.KindMatcher(ast.SelectKind)) {
		if field := e.AsSelect(); field.Operand().AsIdent() == propertiesVariable && !slices.Contains(names, field.FieldName()) {
			names = append(names, field.FieldName())
		}
	}
	return names
}
