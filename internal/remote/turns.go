package remote

import "context"

// Turns bounds how many checks compute at once, by its capacity. One that waits for another server does not count.
type Turns chan struct{}

type turnKey struct{}

// turn belongs to one goroutine.
type turn struct {
	turns Turns
	held  bool
}

// Do waits for a turn, and then calls check. It returns false if the context ended first.
func (t Turns) Do(ctx context.Context, check func(context.Context)) bool {
	own := &turn{turns: t}
	if own.take(ctx); !own.held {
		return false
	}
	defer own.leave()
	check(context.WithValue(ctx, turnKey{}, own))
	return true
}

// take gives up when the context ends. A check has little left to do then.
func (t *turn) take(ctx context.Context) {
	select {
	case t.turns <- struct{}{}:
		t.held = true
	case <-ctx.Done():
	}
}

func (t *turn) leave() {
	if t.held {
		<-t.turns
		t.held = false
	}
}

// stepAside lets another check have the context's turn, if it has one, until resume is called.
func stepAside(ctx context.Context) (resume func()) {
	own, ok := ctx.Value(turnKey{}).(*turn)
	if !ok {
		return func() {}
	}
	own.leave()
	return func() { own.take(ctx) }
}
