package replay

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/decisionlog"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/impersonate"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/trial"
)

// replayImpersonation sends the recorded impersonation through the pipeline again, since another way than the
// recorded one may now allow it. It is not needed where the old verb was, and is, the only way.
func replayImpersonation(ctx context.Context, d *trial.Decider, line *decisionlog.Line) (result *decide.Answer, needed bool) {
	if len(line.ImpersonationChecks) == 0 {
		return nil, false
	}
	caller := line.User()
	if line.Impersonator != nil {
		caller = line.Impersonator.User()
	}
	recorded := decisionlog.Questions(line.ImpersonationChecks, caller)
	wanted := impersonate.Wanted(&caller, recorded)
	if recorded[0].Verb == impersonate.Verb && len(impersonate.Ways(d.EmulatedVersion, caller, wanted)) == 1 {
		return nil, false
	}
	asCaller := func(request attributes.Request, plan decide.Plan) *decide.Answer {
		request.Headers = slices.Concat(request.Headers, impersonationHeaders(&wanted))
		return d.Decide(ctx, caller, &trial.Routed{Plan: plan}, request)
	}
	direct := *line
	direct.Impersonator, direct.ImpersonationChecks = nil, nil
	if line.RefusedImpersonation() {
		direct.Check = decisionlog.Check{} // That was the impersonation's, and not the request's.
	}

	if line.Review == "" && (line.Impersonator != nil || len(line.Checks) > 0) {
		if result = Line(ctx, d, &direct); result == nil || result.Status == http.StatusBadRequest {
			return result, true
		}
		if line.Cluster != nil && result.Allowed() {
			result.Plan.Checks = result.Plan.Checks[:1] // An API server constrains impersonation by the first alone.
		}
		return asCaller(result.Request, result.Plan), true
	}
	// What is left is a call to the review API, or a refusal that was logged without the request's checks.
	var plan decide.Plan
	if line.Review != "" {
		plan, _ = decide.KubernetesPlan(line.Method, line.Path)
	}
	result = asCaller(attributes.Request{Target: "/"}, plan)
	switch {
	case result.Impersonator == nil && line.Review == "":
		return nil, true // A constrained grant might allow it, but the line does not say for what.
	case result.Impersonator == nil:
		return result, true
	case line.Impersonator == nil:
		return d.Checks(ctx, caller, result.ImpersonationChecks, 1), true
	}
	return Line(ctx, d, &direct), true
}

func impersonationHeaders(user *attributes.User) (headers attributes.Headers) {
	add := func(what string, values ...string) {
		for _, value := range values {
			headers = append(headers, attributes.Header{Name: "impersonate-" + what, Value: value})
		}
	}
	add("user", user.Name)
	add("group", user.Groups...)
	if user.UID != "" {
		add("uid", user.UID)
	}
	for key, values := range user.Extra {
		// All of it is escaped, since a header's name loses its case.
		add("extra-"+strings.ReplaceAll(fmt.Sprintf(" % x", key), " ", "%"), values...)
	}
	return headers
}
