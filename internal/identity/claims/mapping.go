package claims

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/kube-extauthz/kube-extauthz/attributes"
)

// Mapping is one issuer's claimMappings and validation rules.
type Mapping struct {
	Username, Groups, UID ClaimOrExpression
	Extra                 []Extra
	Required              []Required
	ClaimRules, UserRules []Rule
}

// ClaimOrExpression is a claim with a prefix, or an expression, or nothing.
type ClaimOrExpression struct {
	Claim, Prefix string
	Expression    *Expression
}

// Extra gives the values of one key in a user's extra.
type Extra struct {
	Key    string
	Values *Expression
}

// Required is a claim that must have a certain value.
type Required struct{ Claim, Value string }

// Rule is an expression that must be true, and what to say if it is not.
type Rule struct {
	Condition *Expression
	Message   string
}

// User maps claims whose issuer, audience and time have been checked.
func (m *Mapping) User(ctx context.Context, set Set) (user attributes.User, err error) {
	in := &input{Set: set}
	if err := m.validate(ctx, in); err != nil {
		return attributes.User{}, err
	}
	if user.Name, err = m.username(ctx, in); err != nil {
		return attributes.User{}, err
	}
	if user.Groups, err = m.groups(ctx, in); err != nil {
		return attributes.User{}, err
	}
	if user.UID, err = m.UID.text(ctx, in); err != nil {
		return attributes.User{}, err
	}
	if user.Extra, err = m.extra(ctx, in); err != nil {
		return attributes.User{}, err
	}
	for _, rule := range m.UserRules {
		if err := rule.check(ctx, userVariable(&user)); err != nil {
			return attributes.User{}, err
		}
	}
	return user, nil
}

func (m *Mapping) validate(ctx context.Context, in *input) error {
	for _, required := range m.Required {
		value, err := in.Text(required.Claim)
		if err != nil {
			return err
		}
		if value != required.Value {
			return fmt.Errorf("the claim %q is not %q", required.Claim, required.Value)
		}
	}
	for _, rule := range m.ClaimRules {
		if err := rule.check(ctx, in.variable()); err != nil {
			return err
		}
	}
	return nil
}

func (m *Mapping) username(ctx context.Context, in *input) (string, error) {
	name, err := m.Username.text(ctx, in)
	if err != nil {
		return "", err
	}
	// kube-apiserver would make all such tokens one user, named by the prefix alone.
	if name == "" {
		return "", errors.New("the user name is empty")
	}
	// Many issuers let people enter any address. One that never says so is believed.
	if m.Username.Claim == "email" && in.Has("email_verified") {
		var verified bool
		if json.Unmarshal(in.Set["email_verified"], &verified) != nil || !verified {
			return "", errors.New(`the claim "email_verified" is not true`)
		}
	}
	return m.Username.Prefix + name, nil
}

func (m *Mapping) groups(ctx context.Context, in *input) ([]string, error) {
	claim := m.Groups.Claim
	switch {
	case m.Groups.Expression != nil:
		return m.Groups.Expression.texts(ctx, in.variable())
	case claim == "":
		return nil, nil
	case !in.Has(claim) && in.Has("_claim_names"):
		// Going on without the groups would slip past a deny rule that names one.
		var elsewhere Set
		if json.Unmarshal(in.Set["_claim_names"], &elsewhere) != nil || elsewhere.Has(claim) {
			return nil, fmt.Errorf("the claim %q is a distributed claim, and those are not fetched", claim)
		}
	}
	groups, err := in.Texts(claim)
	for i := range groups {
		groups[i] = m.Groups.Prefix + groups[i]
	}
	return groups, err
}

func (m *Mapping) extra(ctx context.Context, in *input) (map[string][]string, error) {
	all := in.Extra()
	for _, extra := range m.Extra {
		values, err := extra.Values.texts(ctx, in.variable())
		if err != nil {
			return nil, err
		}
		if len(values) > 0 {
			all[extra.Key] = values
		}
	}
	if len(all) == 0 {
		return nil, nil
	}
	return all, nil
}

func (s ClaimOrExpression) text(ctx context.Context, in *input) (string, error) {
	switch {
	case s.Expression != nil:
		return s.Expression.text(ctx, in.variable())
	case s.Claim != "":
		return in.Text(s.Claim)
	}
	return "", nil
}
