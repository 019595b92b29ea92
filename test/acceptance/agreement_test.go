package acceptance_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/cli"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/sar"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/world"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/explain"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/holdings"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/replay"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/whocan"
)

// command runs a command in this process, which is quicker by far than starting one.
func command(t *testing.T, args ...string) (stdout []byte, yes bool) {
	t.Helper()
	var out, errOut bytes.Buffer
	code := cli.Run(t.Context(), args, nil, &out, &errOut)
	if code > 1 {
		t.Fatalf("%q: %s", args, &errOut)
	}
	return out.Bytes(), code == 0
}

func decode[T any](t *testing.T, args ...string) (value T) {
	t.Helper()
	stdout, _ := command(t, append(args, "-o=json")...)
	testkit.Check(t, json.Unmarshal(stdout, &value))
	return value
}

// listedIn reads each condition in the user's favour, or else against the user.
func listedIn(audience whocan.Audience, user *attributes.User, atBest bool) bool {
	includes := func(s access.Subject) bool { return s.Includes(user) }
	return slices.ContainsFunc(audience.Allowed, func(h access.Holder) bool { return includes(h.Subject) && (h.Condition == "" || atBest) }) &&
		!slices.ContainsFunc(audience.Denied, func(d access.Denial) bool {
			return (d.Condition == "" || !atBest) && slices.ContainsFunc(d.Subjects, includes) && !slices.ContainsFunc(d.Except, includes)
		})
}

func rulesAllow(rules authorizationv1.SubjectRulesReviewStatus, a *attributes.Attributes) bool {
	return slices.ContainsFunc(rules.ResourceRules, func(r authorizationv1.ResourceRule) bool {
		return policyrule.Allows(&rbacv1.PolicyRule{Verbs: r.Verbs, APIGroups: r.APIGroups, Resources: r.Resources, ResourceNames: r.ResourceNames}, a)
	}) || slices.ContainsFunc(rules.NonResourceRules, func(r authorizationv1.NonResourceRule) bool {
		return policyrule.Allows(&rbacv1.PolicyRule{Verbs: r.Verbs, NonResourceURLs: r.NonResourceURLs}, a)
	})
}

// On random policies, gRPC, HTTP, the review API and each tool must agree.
func TestEveryEntryPointGivesTheSameAnswer(t *testing.T) {
	t.Parallel()
	const seeds, questions = 12, 40
	users, allowedCount, grantedCount := world.Users(), 0, 0
	for seed := range uint64(seeds) {
		d, dir := world.NewDice(seed), t.TempDir()
		policy := d.Policy()
		if seed%3 > 0 {
			policy = d.WithGrants(policy, true)
		}
		if seed%3 == 2 { // With bindings, Grants are seldom the ones that decide.
			for i, manifest := range policy.Manifests {
				if strings.Contains(manifest, "Binding") {
					policy.Manifests[i] = d.Grant(fmt.Sprint("more", i), true)
				}
			}
		}
		flags := []string{"--policy", dir, "--authorization-mode=RBAC,ABAC", "--authorization-policy-file", testkit.Must(policy.Write(dir))}
		server := testkit.Start(t, testkit.TrustHeaders(append(flags, reviewFlag, "--http-addr=127.0.0.1:0", "--client-address-header=x-real-ip")...)...)
		for range questions {
			user := users[d.IntN(len(users))]
			method, target := d.Request()
			a := testkit.Must(attributes.Parse(method, target))
			a.User = user
			headers, as := testkit.As(user.Name, user.Groups...), []string{"--as", user.Name}
			for _, group := range user.Groups {
				as = append(as, "--as-group", group)
			}
			var from []string
			if address := world.Addresses()[d.IntN(4)]; address != "" {
				headers, from = append(headers, "x-real-ip: "+address), []string{"--client-address", address}
			}
			as = append(as, from...)
			question := []string{a.Verb, a.Path}
			if a.ResourceRequest {
				question = []string{a.Verb, strings.TrimSuffix(a.Resource+"."+a.APIGroup, ".") + "/" + a.Name, "--subresource", a.Subresource, "-n", a.Namespace}
			}

			want := server.Status(method, target, headers...) == http.StatusOK
			got := map[string]bool{}
			overHTTP, _ := call(t, http.DefaultClient, method, "http://"+server.Address("--http-addr")+target, "", headers...)
			got["HTTP"] = overHTTP.StatusCode == http.StatusOK
			review := authorizationv1.SubjectAccessReview{Spec: sar.Spec(&a)}
			create(t, "http://"+server.Address("--review-addr")+reviewsPath+"subjectaccessreviews", &review, asMaster...)
			if from == nil || seed%3 == 0 { // A review has no address.
				got["review"] = review.Status.Allowed
			}
			_, got["can-i"] = command(t, slices.Concat([]string{"can-i"}, question, as, flags)...)
			explanation := decode[explain.Explanation](t, slices.Concat([]string{"explain", method, target}, as, flags)...)
			got["explain"] = explanation.Allowed
			got["explain's rule"] = explanation.Checks[0].Rule != nil
			got["who-can"] = listedIn(decode[whocan.Audience](t, slices.Concat([]string{"who-can"}, question, from, flags)...), &user, want)
			// As in Kubernetes, ABAC's lists leave out subresources and some paths.
			rules := decode[struct {
				authorizationv1.SubjectRulesReviewStatus
				Conditional []holdings.Holding
			}](t, slices.Concat([]string{"can-i", "--list", "-n", a.Namespace}, as, flags)...)
			last := explanation.Checks[0].Engines[len(explanation.Checks[0].Engines)-1]
			if byABAC := want && last.Engine == "ABAC"; (want || !rules.Incomplete) && (!byABAC || a.ResourceRequest && a.Subresource == "") {
				got["can-i --list"] = rulesAllow(rules.SubjectRulesReviewStatus, &a) ||
					want && slices.ContainsFunc(rules.Conditional, func(c holdings.Holding) bool { return c.Source == last.Source })
			}
			if want && last.Engine == "Grant" {
				grantedCount++
			}
			if explanation.Grant != "" {
				_, allowed := command(t, slices.Concat([]string{"can-i", "--policy", testkit.File(t, "grant.yaml", explanation.Grant)}, question, as, flags)...)
				got["explain's grant is needless"] = !allowed
			}
			for entryPoint, allowed := range got {
				if allowed != want {
					t.Fatalf("seed %d: %s %s as %v: gRPC says %t, but %s says %t\n%s", seed, method, target, user, want, entryPoint, allowed, policy)
				}
			}
			if want {
				allowedCount++
			}
		}
		server.Stop()
	}
	if share := 100 * allowedCount / (seeds * questions); share < 15 || share > 85 || grantedCount < 10 {
		t.Errorf("%d%% of the questions were allowed, and %d by a Grant: too one-sided to show much", share, grantedCount)
	}
}

func TestSuggestThenReplayLeavesNoRefusalAndGrantsNothingElse(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		d, log := world.NewDice(seed), filepath.Join(t.TempDir(), "decisions.jsonl")
		server := testkit.Start(t, testkit.TrustHeaders("--dry-run", "--decision-log", log)...)
		users := []string{"u", "U", "system:serviceaccount:n1:s", "no: [x"}
		var seen []attributes.Attributes
		for range 80 {
			method, target := d.Request()
			a := testkit.Must(attributes.Parse(method, target))
			a.User.Name = users[d.IntN(len(users))]
			server.Status(method, target, testkit.As(a.User.Name)...)
			seen = append(seen, a)
		}
		server.Stop()
		format := []string{"yaml", "json"}[seed%2]
		manifests, _ := command(t, "suggest", log, "-o", format)
		suggested := testkit.File(t, "suggested."+format, string(manifests))
		if report := decode[replay.Report](t, "replay", log, "--policy", suggested, "--strict"); report.NowAllowed != len(seen) {
			t.Fatalf("seed %d: %d of %d are allowed by:\n%s", seed, report.NowAllowed, len(seen), manifests)
		}

		// RBAC cannot grant the cluster scope without every namespace, nor a collection without every name.
		granted := testkit.Start(t, testkit.TrustHeaders("--policy", suggested)...)
		for range 500 {
			method, target := d.Request()
			a, user := testkit.Must(attributes.Parse(method, target)), users[d.IntN(len(users))]
			want := slices.ContainsFunc(seen, func(s attributes.Attributes) bool {
				return s.User.Name == user && (s.Namespace == "" || s.Namespace == a.Namespace) && (s.Name == "" || s.Name == a.Name) &&
					fmt.Sprint(s.Verb, s.APIGroup, s.Resource, s.Subresource, s.Path) == fmt.Sprint(a.Verb, a.APIGroup, a.Resource, a.Subresource, a.Path)
			})
			if got := granted.Status(method, target, testkit.As(user)...) == http.StatusOK; got != want {
				t.Fatalf("seed %d: %s %s as %s: got %t with:\n%s", seed, method, target, user, got, manifests)
			}
		}
	}
}

// A caller is bound in the wrong namespace. The id in the refusal is enough to find that out.
func TestADecisionIDLeadsToTheClosestBinding(t *testing.T) {
	t.Parallel()
	log := filepath.Join(t.TempDir(), "decisions.jsonl")
	flags := []string{"--policy", testkit.File(t, "rbac.yaml", tenantPolicy), "--routes", testkit.File(t, "routes.yaml",
		routeMapHead+`- {name: q, match: {path: /q}, require: [{verb: get, resource: pods, namespace: "{query.tenant}"}]}`)}
	server := testkit.Start(t, testkit.TrustHeaders(append(flags, "--decision-log", log)...)...)
	answer := server.Send(testkit.Request("GET", "/q?tenant=b", testkit.As("a")...))
	unrouted, anonymous := server.Send(testkit.Request("GET", "/z", testkit.As("a")...)), server.Send(testkit.Request("GET", "/q?tenant=b"))
	server.Stop()
	if strings.Contains(answer.Body, "a-tenant") || strings.Contains(answer.Body, "rbac.yaml") {
		t.Errorf("the caller learns of the policy: %s", answer.Body)
	}
	for _, refusal := range []testkit.Answer{answer, unrouted, anonymous} {
		if id := refusal.Headers["x-authz-decision-id"]; id == "" || !strings.Contains(refusal.Body, id) {
			t.Errorf("the body lacks the id %q: %s", id, refusal.Body)
		}
	}
	text, allowed := command(t, append([]string{"explain", "--id", answer.Headers["x-authz-decision-id"], "--log", log}, flags...)...)
	for _, want := range []string{"a, in system:authenticated", "q (" + flags[3] + ":4)", "get pods in namespace b", "RBAC ", "RoleBinding a/a-tenant (" + flags[1] + ":7): it grants this, but only in namespace a"} {
		if allowed || !strings.Contains(string(text), want) {
			t.Errorf("want %q in:\n%s", want, text)
		}
	}
}
