package extauthz_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/filters/impersonation"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/extauthz"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/impersonate"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

type authorizerOf func(*attributes.Attributes) (bool, error)

func (f authorizerOf) Authorize(_ context.Context, a *attributes.Attributes) (engines.Decision, error) {
	allowed, err := f(a)
	if allowed {
		return engines.Decision{Verdict: engines.Allow}, err
	}
	return engines.Decision{Verdict: engines.NoOpinion}, err
}

type onePlan struct{ plan extauthz.Plan }

func (p onePlan) Route(*attributes.Request) (extauthz.Plan, error) { return p.plan, nil }

func decideAs(t *testing.T, snapshot extauthz.Snapshot, caller attributes.User, method, target string, headers ...string) *extauthz.Result {
	snapshot.Authenticator = extauthz.AuthenticatorFunc(func(context.Context, *attributes.Request) (attributes.User, error) { return caller, nil })
	var service extauthz.Service
	testkit.Check(t, service.Publish(snapshot))
	r := attributes.Request{Method: method, Target: target}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Headers = append(r.Headers, attributes.Header{Name: name, Value: value})
	}
	return service.Decide(t.Context(), r)
}

// impersonated is what a filter made of a request.
type impersonated struct {
	Asked   []string
	User    attributes.User
	Refusal string
}

// coin allows most questions, by a hash of all that is in them. So two filters get the
// same answers only if they ask the very same things.
type coin struct {
	seed  uint64
	asked []string
}

func (c *coin) allows(a *attributes.Attributes) (bool, error) {
	if !strings.HasPrefix(a.Verb, "impersonate") {
		return true, nil
	}
	if a.ResourceRequest {
		a = new(*a)
		a.Path = ""
	}
	question := fmt.Sprintf("%q: %s %t %q", a.User, a.Verb, a.ResourceRequest,
		[]string{a.Namespace, a.APIGroup, a.APIVersion, a.Resource, a.Subresource, a.Name, a.Path})
	c.asked = append(c.asked, question)
	hash := fnv.New64()
	_, _ = hash.Write([]byte(question))
	return rand.New(rand.NewPCG(c.seed, hash.Sum64())).IntN(4) > 0, nil
}

// throughKubernetes makes a new filter, since one remembers which mode last worked for a caller.
func throughKubernetes(t *testing.T, seed uint64, caller attributes.User, method, target string, headers []string) (got impersonated) {
	c := coin{seed: seed}
	userOf := func(u user.Info) attributes.User {
		return attributes.User{Name: u.GetName(), UID: u.GetUID(), Groups: u.GetGroups(), Extra: u.GetExtra()}
	}
	scheme := runtime.NewScheme()
	metav1.AddToGroupVersion(scheme, metav1.Unversioned)
	filter := impersonation.WithConstrainedImpersonation(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		u, _ := request.UserFrom(r.Context())
		got.User = userOf(u)
	}), authorizer.AuthorizerFunc(func(_ context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
		if allowed, _ := c.allows(&attributes.Attributes{
			User: userOf(a.GetUser()), Verb: a.GetVerb(), ResourceRequest: a.IsResourceRequest(), Namespace: a.GetNamespace(), APIGroup: a.GetAPIGroup(),
			APIVersion: a.GetAPIVersion(), Resource: a.GetResource(), Subresource: a.GetSubresource(), Name: a.GetName(), Path: a.GetPath(),
		}); allowed {
			return authorizer.DecisionAllow, "", nil
		}
		return authorizer.DecisionNoOpinion, "", nil
	}), serializer.NewCodecFactory(scheme))

	r, w := httptest.NewRequest(method, target, nil), httptest.NewRecorder()
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Add(name, value)
	}
	grammar := request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}
	ctx := request.WithUser(t.Context(), &user.DefaultInfo{Name: caller.Name, Groups: caller.Groups, Extra: caller.Extra})
	filter.ServeHTTP(w, r.WithContext(request.WithRequestInfo(ctx, testkit.Must(grammar.NewRequestInfo(r)))))
	if got.Asked = c.asked; w.Code != http.StatusOK {
		got.Refusal = refusalOf(t, w.Body.Bytes())
	}
	return got
}

func refusalOf(t *testing.T, body []byte) string {
	var status metav1.Status
	testkit.Check(t, json.Unmarshal(body, &status))
	return fmt.Sprint(status.Code, status.Message, *status.Details)
}

func TestConstrainedImpersonationAgreesWithKubernetes(t *testing.T) {
	const account, nodeKey = "system:serviceaccount:dev:agent", "authentication.kubernetes.io/node-name"
	callers := []attributes.User{
		{Name: "ann"}, {Name: account}, {Name: "ann", Extra: map[string][]string{nodeKey: {"n1"}}},
		{Name: account, Extra: map[string][]string{nodeKey: {"n1"}, "example.com/pod": {"a"}}},
		{Name: account, Extra: map[string][]string{nodeKey: {"n1"}}}, {Name: account, Extra: map[string][]string{nodeKey: {"n1", "n2"}}},
	}
	outcomes := map[string]int{}
	for seed := range uint64(6000) {
		random := rand.New(rand.NewPCG(seed, 0))
		pick := func(values string) string { return strings.Fields(values)[random.IntN(len(strings.Fields(values)))] }
		caller := callers[random.IntN(len(callers))]
		caller.Groups = []string{attributes.AllAuthenticated}
		method := pick("GET GET POST DELETE PATCH OPTIONS")
		target := pick("/api/v1/pods /api/v1/namespaces/dev/pods/web/log /apis/apps/v1/namespaces/dev/deployments?watch=1 /api/v1/nodes/n1 /healthz")
		headers := []string{"impersonate-user: " + pick("bob bob bob * system:anonymous system:node:n1 system:node:n1 system:node:n2 system:node:N_1 system:node: "+
			"system:serviceaccount:prod:web system:serviceaccount:Prod:web")}
		if random.IntN(2) == 0 {
			for range random.IntN(6) {
				headers = append(headers, "impersonate-group: "+pick("a b c d e f * system:masters system:nodes system:authenticated system:unauthenticated"))
			}
			// Kubernetes takes several keys in no fixed order, so there is one.
			key := pick("example.com%2fscope example.com%2fscope example.com%2fscope scope example.com%2f%41 %zz")
			for range random.IntN(2) * random.IntN(6) {
				headers = append(headers, "impersonate-extra-"+key+": "+pick("x y z"))
			}
			if random.IntN(3) == 0 {
				headers = append(headers, "impersonate-uid: 7")
			}
		}

		c := coin{seed: seed}
		result := decideAs(t, extauthz.Snapshot{Authorizer: authorizerOf(c.allows), EmulatedVersion: engines.Kubernetes136}, caller, method, target, headers...)
		got := impersonated{Asked: c.asked}
		if result.Allowed() {
			got.User = result.User
			outcomes[result.ImpersonationChecks[len(result.ImpersonationChecks)-1].Verb]++
		} else {
			_, body := result.Refusal()
			got.Refusal = refusalOf(t, body)
			outcomes["refused"]++
		}
		if diff := cmp.Diff(throughKubernetes(t, seed, caller, method, target, headers), got, cmpopts.EquateEmpty()); diff != "" {
			t.Fatalf("seed %d: %v sends %s %s with %q (-Kubernetes +ours):\n%s", seed, caller, method, target, headers, diff)
		}
		if wanted := impersonate.Wanted(&caller, result.ImpersonationChecks); "impersonate-user: "+wanted.Name != headers[0] {
			t.Fatalf("seed %d: the logged checks name %q, for %q", seed, wanted.Name, headers)
		}
	}
	for _, outcome := range strings.Fields("refused impersonate impersonate:user-info impersonate:serviceaccount impersonate:arbitrary-node impersonate:associated-node") {
		if outcomes[outcome] < 20 {
			t.Errorf("too few cases end in %s: %v", outcome, outcomes)
		}
	}
}

func TestConstrainedImpersonationCoversEachCheckOfARoute(t *testing.T) {
	get := func(resources ...string) (checks []attributes.Attributes) {
		for _, resource := range resources {
			checks = append(checks, attributes.Attributes{Verb: "get", ResourceRequest: true, Resource: resource})
		}
		return checks
	}
	const user, on = "impersonate:user-info/users ", "impersonate-on:user-info:get/"
	for _, c := range []struct {
		name    string
		version engines.KubernetesVersion
		plan    extauthz.Plan
		granted string
		status  int
	}{
		{"both checks", engines.Kubernetes136, extauthz.Plan{Checks: get("a", "b")}, user + on + "a " + on + "b", 200},
		{"only the first", engines.Kubernetes136, extauthz.Plan{Checks: get("a", "b")}, user + on + "a", 403},
		{"only the second", engines.Kubernetes136, extauthz.Plan{Checks: get("a", "b")}, user + on + "b", 403},
		{"an alternative of each", engines.Kubernetes137, extauthz.Plan{Checks: get("a", "b", "c", "d"), Alternatives: 2}, user + on + "b " + on + "c", 200},
		{"both alternatives of one", engines.Kubernetes137, extauthz.Plan{Checks: get("a", "b", "c", "d"), Alternatives: 2}, user + on + "a " + on + "b", 403},
		{"a release without it", engines.Kubernetes135, extauthz.Plan{Checks: get("a")}, user + on + "a", 403},
		{"a public route", engines.Kubernetes136, extauthz.Plan{Public: true, Checks: get("a")}, user + on + "a", 403},
		{"a public route, by the old verb", engines.Kubernetes136, extauthz.Plan{Public: true}, "impersonate/users", 200},
		{"no route, in a dry run", engines.Kubernetes136, extauthz.Plan{DryRun: true}, user, 403},
		{"a dry run", engines.Kubernetes136, extauthz.Plan{DryRun: true, Checks: get("a")}, user, 403},
		{"a failure", engines.Kubernetes136, extauthz.Plan{Checks: get("fails")}, user, 503},
		{"a failure that the old verb overcomes", engines.Kubernetes136, extauthz.Plan{Checks: get("fails")}, "impersonate/users", 200},
	} {
		policy := authorizerOf(func(a *attributes.Attributes) (bool, error) {
			if a.User.Name == "ann" && a.Resource == "fails" {
				return false, errors.New("down")
			}
			return a.User.Name == "bob" || slices.Contains(strings.Fields(c.granted), a.Verb+"/"+a.Resource), nil
		})
		snapshot := extauthz.Snapshot{Authorizer: policy, Router: onePlan{c.plan}, EmulatedVersion: c.version}
		result := decideAs(t, snapshot, attributes.User{Name: "ann"}, "GET", "/", "impersonate-user: bob")
		if passes := c.status == 200; result.Status != c.status || result.Passes() != passes || (result.User.Name == "bob") != passes {
			t.Errorf("%s: got %d as %s, and it passes: %t", c.name, result.Status, result.User.Name, result.Passes())
		}
	}
}
