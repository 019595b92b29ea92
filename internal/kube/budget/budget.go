// Package budget bounds what one team may cost: its conditions in one request, and its text as it is read.
package budget

import (
	"context"
	"fmt"
)

// Limit is in CEL's units of cost. It is Kubernetes' own budget for all the rules of one object.
const Limit = 10_000_000

// leastCost is what it takes to start an evaluation, so that many trivial ones count too.
const leastCost = 100

var errSpent = fmt.Errorf("the team's conditions have used up their budget of %d for this request", Limit)

// Account is what one payer has spent. A nil Account has no limit.
type Account struct{ spent uint64 }

// request is used by one goroutine at a time.
type request struct {
	context.Context
	accounts map[string]*Account
}

type key struct{}

func (r *request) Value(k any) any {
	if k == (key{}) {
		return r
	}
	return r.Context.Value(k)
}

// With starts a request, in which nobody has spent anything.
func With(ctx context.Context) context.Context { return &request{Context: ctx} }

// Of returns nil without a payer, and outside a request.
func Of(ctx context.Context, payer string) *Account {
	if payer == "" {
		return nil
	}
	r, ok := ctx.Value(key{}).(*request)
	if !ok {
		return nil
	}
	if r.accounts == nil {
		r.accounts = map[string]*Account{}
	}
	if r.accounts[payer] == nil {
		r.accounts[payer] = new(Account)
	}
	return r.accounts[payer]
}

// Add counts one evaluation.
func (a *Account) Add(cost uint64) {
	if a != nil {
		a.spent += leastCost + cost
	}
}

// Err is not nil once the budget is used up.
func (a *Account) Err() error {
	if a != nil && a.spent >= Limit {
		return errSpent
	}
	return nil
}
