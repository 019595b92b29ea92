package module_test

import (
	"strings"
	"testing"
	"time"

	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/frontend/module"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

func (w *world) publishRoutes(list string, policy authorizer) {
	w.decider.Store(testkit.Must(decide.New(decide.Snapshot{Authenticator: w, Authorizer: policy, Router: newRouter(list).Router})))
	w.Published()
}

func (w *world) chat(fields string) *request {
	return w.send("ann", "POST /v1/chat/completions", "content-type: application/json").body(`{"model":"x",` + fields + `}`).after(0)
}

func TestOpenCallsToModelsTakeOnlyTheRoomOfWhatWasChecked(t *testing.T) {
	fields := `"fallbacks":["` + strings.Repeat("y", 5000) + `"],"photo":"` + strings.Repeat("A", 5<<20) + `"`
	inWorld(t, nil, func(w *world) {
		w.MaxBodyBytes = 10 << 20
		w.publishRoutes("{preset: openai}", allows("ann"))
		for range 28 {
			w.chat(fields).expect(module.Pass, 0)
		}
		if kept, _ := w.decider.Load().OutlastsBody(&w.lines()[0]); kept <= 5000 || kept > 5100 {
			t.Errorf("a call keeps %d bytes", kept)
		}
	})
}

func TestALargeCallIsHeldToNewRoutesWithoutItsBody(t *testing.T) {
	const own = `{name: own, match: {path: /v1/chat/completions}, protocol: openai, require: [{verb: use, resource: models, name: "NAME"}]}`
	for _, c := range []struct {
		routes string
		policy authorizer
		want   module.Action
	}{
		{"{preset: openai}", mayUse("x", "y"), module.Pass},
		{"{preset: openai}", mayUse("x"), module.Reset},
		{strings.Replace(own, "NAME", "{body.model}", 1), mayUse("x"), module.Pass},
		{strings.Replace(own, "NAME", "new-{body.model}", 1), mayUse("x", "y"), module.Reset},
		{strings.Replace(own, "NAME", "{body.user}", 1), allows("ann"), module.Reset},
		{`{name: flex, match: {path: /v1/chat/completions, body: {model: "{model}", tier: flex}}, protocol: openai,
		  require: [{verb: use, resource: tiers, name: flex}]}, {preset: openai}`, mayUse("x", "y"), module.Reset},
	} {
		inWorld(t, nil, func(w *world) {
			w.publishRoutes("{preset: openai}", mayUse("x", "y"))
			r := w.chat(`"fallbacks":["y"],"user":"x","tier":"flex","photo":"`+strings.Repeat("A", 40_000)+`"`).after(time.Second).expect(module.Pass, 0)
			for range 2 {
				w.publishRoutes(c.routes, c.policy)
				r.after(2*time.Second).expect(c.want, 0)
			}
		})
	}
}
