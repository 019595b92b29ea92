package console_test

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/cli"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/kube"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/kube/fakeapi"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/world"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/holdings"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/matrix"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/wherecan"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/whocan"
)

func quote[T any](value T) string { return string(testkit.Must(json.Marshal(value))) }

// startWebhook returns the flags for a webhook that has no opinion, and answers with the status that before gives.
func startWebhook(t *testing.T, before func(r *http.Request, user string) (status int)) []string {
	hook := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review authorizationv1.SubjectAccessReview
		_ = json.NewDecoder(r.Body).Decode(&review)
		w.WriteHeader(before(r, review.Spec.User))
		review.Status.Denied = review.Spec.User == "barred"
		_ = json.NewEncoder(w).Encode(review)
	}))
	ca := testkit.NewCA()
	hook.TLS = &tls.Config{Certificates: []tls.Certificate{ca.Server().TLS()}}
	hook.StartTLS()
	t.Cleanup(hook.Close)
	return []string{"--authorization-webhook-config-file=" + testkit.File(t, "kubeconfig", kube.Kubeconfig(hook.URL, ca, "token"))}
}

// review is a server, and the flags that give the commands the same policy.
type review struct {
	*server
	flags []string
}

func startReview(t *testing.T, d world.Dice, seed uint64) review {
	dir, policy := t.TempDir(), d.WithGrants(d.Policy(), seed%4 != 0)
	// These make every kind of answer longer than a page.
	policy.Manifests = append(policy.Manifests, testkit.ClusterRole("wide", "{apiGroups: ['*'], resources: [pods], verbs: [get]}"))
	if seed%4 == 1 {
		policy.Manifests = append(policy.Manifests, testkit.Bind("u", "wide", "n1"), `{apiVersion: kube-extauthz.github.io/v1, kind: DenyRule, metadata: {name: but-h}, spec: {namespaces: [n1],
  subjects: [{kind: Group, name: "system:authenticated"}], exceptSubjects: [{kind: Group, name: h}], rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}}`)
	}
	var cluster []fakeapi.Object
	for i := range 110 {
		policy.Manifests = append(policy.Manifests, testkit.Bind("u", "wide", fmt.Sprint("team-", i)))
		if seed%2 == 0 {
			cluster = append(cluster, fakeapi.Bind(fmt.Sprint("user-", i), d.One("wide wide wide r0")), fakeapi.Bind(fmt.Sprint("more-", i), "wide"))
		}
	}
	flags := []string{"--policy=" + dir + "/policy.yaml", "--authorization-policy-file=" + testkit.Must(policy.Write(dir)), "--authorization-mode=RBAC,ABAC"}
	if cluster != nil {
		flags = append(flags, "--policy-kubeconfig="+fakeapi.Start(t, cluster...).Kubeconfig)
	}
	if seed%3 == 0 {
		flags[2] += ",Webhook"
		flags = append(flags, startWebhook(t, func(*http.Request, string) int { return http.StatusOK })...)
	}
	return review{serve(t, flags...), flags}
}

func run[T any](r review, args ...string) (answer T) {
	r.t.Helper()
	var stdout, stderr strings.Builder
	cli.Run(r.t.Context(), slices.Concat(args, r.flags, []string{"--output=json"}), strings.NewReader(""), &stdout, &stderr)
	if err := json.Unmarshal([]byte(stdout.String()), &answer); err != nil {
		r.t.Fatalf("%v: %s", args, &stderr)
	}
	return answer
}

// allPages asks for each page in turn, and has join add the later ones to the first. The question lacks its braces.
func allPages[T any](r review, path, question string, join func(all, page *T)) (all T, pages int) {
	for first, total := 0, 1; first < total; pages++ {
		text := ask[json.RawMessage](r.server, path, fmt.Sprintf(`{%s, "first": %d}`, question, first))
		var page T
		var paged struct{ Page matrix.Page }
		testkit.Check(r.t, errors.Join(json.Unmarshal(text, &page), json.Unmarshal(text, &paged)))
		if first == 0 {
			all = page
		} else {
			join(&all, &page)
		}
		first, total = first+paged.Page.Size, paged.Page.Total
	}
	return all, pages
}

func TestTheConsoleAnswersAsTheCommandsDo(t *testing.T) {
	t.Parallel()
	seen := map[string]int{}
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			d := world.NewDice(seed)
			r := startReview(t, d, seed)
			same := func(kind, question, console, command string, pages int) {
				t.Helper()
				if console != command {
					t.Errorf("%s %s:\nthe console says %s\nthe command says %s", kind, question, console, command)
				}
				seen[kind+" in pages"] += min(pages-1, 1)
				for _, part := range []string{`"except"`, `"engine":"Grant"`, `"engine":"ABAC"`, `"inactive"`, `"partial"`, "a webhook may", "more-1-wide"} {
					seen[part] += strings.Count(console, part)
				}
			}
			verb, resource, subresource, namespace, user := "get", "pods", "", "n1", attributes.User{Name: "u"}
			for range 5 {
				question := fmt.Sprintf(`"verb": %q, "resource": %q, "subresource": %q`, verb, resource, subresource)
				audience, pages := allPages(r, "/api/who-can", question+`, "namespace": `+quote(namespace), func(all, page *whocan.Audience) {
					all.Allowed, all.Partial, all.Inactive = append(all.Allowed, page.Allowed...), append(all.Partial, page.Partial...), append(all.Inactive, page.Inactive...)
				})
				same("who-can", question, quote(audience), quote(run[whocan.Audience](r, "who-can", verb, resource, "--subresource="+subresource, "--namespace="+namespace)), pages)
				if !strings.Contains(resource, "/") {
					seen["excepted cells"] += r.expectMatrixToAgree(verb, access.ResourceName("", resource, subresource), namespace, audience)
				}

				as, whom := []string{"--as=" + user.Name}, fmt.Sprintf(`"user": %q, "groups": %s`, user.Name, quote(user.Groups))
				for _, group := range user.Groups {
					as = append(as, "--as-group="+group)
				}
				reach, pages := allPages(r, "/api/where-can", question+", "+whom, func(all, page *wherecan.Reach) {
					all.Allowed, all.Partial, all.Inactive = append(all.Allowed, page.Allowed...), append(all.Partial, page.Partial...), append(all.Inactive, page.Inactive...)
				})
				same("where-can", question+whom, quote(reach), quote(run[wherecan.Reach](r, append(as, "where-can", verb, resource, "--subresource="+subresource)...)), pages)
				held, pages := allPages(r, "/api/holdings", whom, joinHoldings)
				same("can-i", whom, quote(held), quote(run[holdings.Holdings](r, append([]string{"can-i", "--list", "-A"}, as...)...)), pages)

				verb, resource, subresource, namespace = d.One("get list delete"), d.One("pods pods jobs.batch widgets.apps pods/x widgets"), d.One("- - log"), d.One("- n1 n2 m")
				user = world.Users()[d.IntN(len(world.Users()))]
			}
		})
	}
	for what, count := range seen {
		if count == 0 {
			t.Errorf("the seeds never gave %s", what)
		}
	}
}

func joinHoldings(all, page *holdings.Holdings) {
	join := func(earlier, later []holdings.Scope) []holdings.Scope {
		if last := len(earlier) - 1; last >= 0 && len(later) > 0 && earlier[last].Namespace == later[0].Namespace {
			earlier[last].Holdings, later = append(earlier[last].Holdings, later[0].Holdings...), later[1:]
		}
		return append(earlier, later...)
	}
	all.Scopes, all.Withheld, all.Inactive = join(all.Scopes, page.Scopes), join(all.Withheld, page.Withheld), join(all.Inactive, page.Inactive)
}

// expectMatrixToAgree reads one letter of every row, and returns how many show a deny rule's exceptions.
func (r review) expectMatrixToAgree(verb, resource, namespace string, audience whocan.Audience) (excepted int) {
	shown := map[string]bool{}
	for first, total := 0, 1; first < total; {
		m := ask[matrix.Matrix](r.server, "/api/matrix", quote(matrix.Query{Namespace: namespace, Resource: resource, FirstRow: first}))
		if first, total = first+m.RowPage.Size, m.RowPage.Total; m.Columns[0].Name != resource {
			r.t.Fatalf("the first column for %s is %s", resource, m.Columns[0].Name)
		}
		for _, row := range m.Rows {
			cell, user := row.Cells[0][slices.Index(m.Columns[0].Verbs, verb)], attributes.User{Name: row.User, Groups: row.Groups}
			listed := slices.ContainsFunc(audience.Allowed, func(h access.Holder) bool { return h.Includes(&user) })
			if marked := cell.Access != "" && cell.Access != matrix.Allowed; cell.Access == matrix.Allowed && !listed || cell.Access == "" && listed || marked && len(cell.Limits) == 0 {
				r.t.Errorf("%s %s in %q: who-can lists %s: %t, but the matrix says %+v", verb, resource, namespace, row.Subject, listed, cell)
			}
			shown[row.Subject] = shown[row.Subject] || cell.Access != "" && cell.Access != matrix.Denied
			for _, subject := range cell.Except {
				shown[subject.String()] = true
				excepted++
			}
		}
	}
	for _, holder := range audience.Allowed {
		if !shown[holder.Name] {
			r.t.Errorf("%s %s in %q: the matrix hides %s", verb, resource, namespace, holder.Name)
		}
	}
	return excepted
}
