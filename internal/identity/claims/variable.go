package claims

import (
	"encoding/json"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/interpreter"
	apiservercel "k8s.io/apiserver/pkg/cel"
	"k8s.io/apiserver/pkg/cel/lazy"

	"github.com/kube-extauthz/kube-extauthz/attributes"
)

const claimsName = "claims"

// variable is the one name that an expression sees.
type variable struct {
	name  string
	value *lazy.MapValue
}

func (v *variable) ResolveName(name string) (any, bool) { return v.value, name == v.name }
func (v *variable) Parent() interpreter.Activation      { return nil }

// input is one token's claims, which become a variable only if an expression asks.
type input struct {
	Set
	made *variable
}

func (in *input) variable() *variable {
	if in.made != nil {
		return in.made
	}
	in.made = &variable{claimsName, lazy.NewMapValue(types.NewObjectType("kubernetes.claims"))}
	for name, encoded := range in.Set {
		in.made.value.Append(name, func(*lazy.MapValue) ref.Val {
			var decoded any
			if json.Unmarshal(encoded, &decoded) != nil {
				return types.NewErr("the claim %q holds a number that is out of range", name)
			}
			return escapable(types.DefaultTypeAdapter.NativeToValue(decoded))
		})
	}
	return in.made
}

func userVariable(user *attributes.User) *variable {
	fields := lazy.NewMapValue(types.NewObjectType("kubernetes.UserInfo"))
	for name, value := range map[string]ref.Val{
		"username": types.String(user.Name),
		"uid":      types.String(user.UID),
		"groups":   types.NewStringList(types.DefaultTypeAdapter, user.Groups),
		"extra":    escapable(types.NewDynamicMap(types.DefaultTypeAdapter, user.Extra)),
	} {
		fields.Append(name, func(*lazy.MapValue) ref.Val { return value })
	}
	return &variable{"user", fields}
}

// escapable lets Kubernetes' escapes name a key at any depth, as in
// claims.realm.my__dash__roles. The lazy map does it for the top level only.
func escapable(value ref.Val) ref.Val {
	if object, ok := value.(traits.Mapper); ok {
		return escapableMap{object}
	}
	if list, ok := value.(traits.Lister); ok {
		return escapableList{list}
	}
	return value
}

type escapableMap struct{ traits.Mapper }

func (m escapableMap) Find(key ref.Val) (ref.Val, bool) {
	if escaped, ok := key.(types.String); ok {
		if plain, ok := apiservercel.Unescape(string(escaped)); ok {
			key = types.String(plain)
		}
	}
	value, found := m.Mapper.Find(key)
	return escapable(value), found
}

type escapableList struct{ traits.Lister }

func (l escapableList) Get(index ref.Val) ref.Val { return escapable(l.Lister.Get(index)) }
