package acceptance_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/tables"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/world"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/diff"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/wherecan"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/whocan"
)

// These tests hold the tools to a running server, on random policies, route maps and requests.

const allModes = "--authorization-mode=Node,RBAC,ABAC"

// tree saves a policy, and returns its directory and the flags that load it.
func tree(t *testing.T, policy world.Policy) (dir string, flags []string) {
	dir = t.TempDir()
	flags = []string{"--policy", filepath.Join(dir, world.File), allModes, "--authorization-policy-file", testkit.Must(policy.Write(dir))}
	if policy.TeamOwns != "" {
		flags = append(flags, "--teams", filepath.Join(dir, world.TeamsDir))
	}
	return dir, flags
}

func randomPolicy(d world.Dice, withTerms bool) world.Policy {
	return d.WithNodes(d.WithGrants(d.Policy(), withTerms))
}

func allows(server *testkit.Server, user attributes.User, method, target string) bool {
	return server.Status(method, target, testkit.As(user.Name, user.Groups...)...) == http.StatusOK
}

func TestWhoCanAndWhereCanListWhomTheServerAllows(t *testing.T) {
	t.Parallel()
	users, inPart, inWhole := append(world.Users(), world.Nodes()...), 0, 0
	for seed := range uint64(14) {
		d := world.NewDice(seed)
		policy := randomPolicy(d, seed%2 == 0)
		if seed >= 8 {
			policy = d.WithTeam(policy)
		}
		_, flags := tree(t, policy)
		server, table := testkit.Start(t, testkit.TrustHeaders(append(flags, "--client-address-peer")...)...), tables.OfWorld(t, policy)
		for range 6 {
			method, resource, namespace := d.One("GET GET DELETE"), d.One("pods jobs secrets"), d.One("n1 n2")
			question := []string{strings.ToLower(method), resource}
			audience := decode[whocan.Audience](t, slices.Concat([]string{"who-can", "-n", namespace}, question, flags)...)
			for _, user := range users {
				var allowed []string
				for _, name := range []string{"x", "xz", "z"} {
					target := "/api/v1/namespaces/" + namespace + "/" + resource + "/" + name
					a := testkit.Must(attributes.Parse(method, target))
					a.User = user
					table.Occasion.Stamp(&a)
					passes := allows(server, user, method, target)
					if verdict := table.Ask(&a); verdict != access.If && passes != (verdict == access.Yes) {
						t.Fatalf("seed %d: %s %s as %v passes: %t, but the table says %d\n%s", seed, method, target, user, passes, verdict, policy)
					}
					if passes {
						allowed = append(allowed, name)
					}
				}
				includes := func(h access.Holder) bool { return h.Includes(&user) }
				plain := slices.ContainsFunc(audience.Allowed, func(h access.Holder) bool { return includes(h) && h.Condition == "" }) &&
					!slices.ContainsFunc(audience.Denied, func(d access.Denial) bool { return tables.Denies(d, &user) })
				if len(allowed) > 0 && !slices.ContainsFunc(slices.Concat(audience.Allowed, audience.Partial), includes) || plain && len(allowed) < 3 {
					t.Fatalf("seed %d: %v may %s %v in %s, but who-can gives %+v\n%s", seed, user, question, allowed, namespace, audience, policy)
				}
				if len(allowed) == 3 {
					inWhole++
				} else if len(allowed) > 0 {
					inPart++
				}
				if len(allowed) == 0 || len(allowed) == 3 && d.IntN(8) > 0 {
					continue
				}
				as := []string{"where-can", "--as", user.Name}
				for _, group := range user.Groups {
					as = append(as, "--as-group", group)
				}
				reach, here := decode[wherecan.Reach](t, slices.Concat(as, question, flags)...), &attributes.Attributes{ResourceRequest: true, Namespace: namespace}
				if !slices.ContainsFunc(slices.Concat(reach.Allowed, reach.Partial), func(f wherecan.Foothold) bool { return tables.InNamespace(f.Namespace, here) }) {
					t.Fatalf("seed %d: %v may %s %v in %s, but where-can gives %+v\n%s", seed, user, question, allowed, namespace, reach, policy)
				}
			}
		}
		server.Stop()
	}
	if inPart < 30 || inWhole < 30 {
		t.Errorf("too one-sided: %d were allowed in part, and %d in whole", inPart, inWhole)
	}
}

func TestDiffCoversEachRequestThatTwoServersAnswerDifferently(t *testing.T) {
	t.Parallel()
	users, changes := append(world.Users(), world.Nodes()...), 0
	for seed := range uint64(12) {
		d := world.NewDice(seed)
		old, other := randomPolicy(d, false), randomPolicy(d, false)
		diffFlags := []string{allModes, "--authorization-policy-file=abac.jsonl"}
		if seed >= 8 {
			old, diffFlags = d.WithTeam(old), append(diffFlags, "--teams="+world.TeamsDir)
		}
		next := world.Policy{Manifests: slices.Clone(old.Manifests), ABAC: other.ABAC, TeamOwns: old.TeamOwns}
		if seed >= 8 {
			next.Manifests[len(next.Manifests)-1] = d.TeamsDenyRule("t1", old.TeamOwns)
		}
		for range 4 {
			i := d.IntN(min(len(old.Manifests), len(other.Manifests)))
			next.Manifests[i] = other.Manifests[i]
		}
		oldDir, oldFlags := tree(t, old)
		nextDir, nextFlags := tree(t, next)
		before, after := testkit.Start(t, testkit.TrustHeaders(oldFlags...)...), testkit.Start(t, testkit.TrustHeaders(nextFlags...)...)
		got := decode[diff.Difference](t, append([]string{"diff", oldDir, nextDir}, diffFlags...)...)
		for range 500 {
			user := users[d.IntN(len(users))]
			method, target := d.Request()
			passes := allows(after, user, method, target)
			if passes == allows(before, user, method, target) {
				continue
			}
			a := testkit.Must(attributes.Parse(method, target))
			a.User = user
			if changes++; !slices.ContainsFunc(got.Access, func(c diff.AccessChange) bool { return c.Gained == passes && tables.Covers(&c, &a) }) {
				t.Fatalf("seed %d: %s %s as %v now passes: %t, but the diff is %+v\nbefore:\n%s\n\nafter:\n%s", seed, method, target, user, passes, got, old, next)
			}
		}
		before.Stop()
		after.Stop()
	}
	if changes < 100 {
		t.Errorf("only %d answers changed", changes)
	}
}

// editedRoutes returns two route maps that both load.
func editedRoutes(t *testing.T, d world.Dice, policy world.Policy) (dirs [2]string, flags [2][]string, maps [2]string) {
	for {
		old := []string{d.Route("r0"), d.Route("r1"), d.Route("r2")}
		next, i, j := slices.Clone(old), d.IntN(3), d.IntN(3)
		switch d.IntN(6) {
		case 0:
			next = slices.Insert(next, i, d.Route("new"))
		case 1:
			next = slices.Delete(next, i, i+1)
		case 2:
			next[i] = d.Route(fmt.Sprint("r", i))
		default:
			next[i], next[j] = next[j], next[i]
		}
		loads := !slices.Equal(old, next)
		for side, routes := range [][]string{old, next} {
			dirs[side], flags[side] = tree(t, policy)
			file := filepath.Join(dirs[side], "routes.yaml")
			maps[side], flags[side] = world.RouteMap(routes), append(flags[side], "--routes", file)
			testkit.Check(t, os.WriteFile(file, []byte(maps[side]), 0o600))
			loads = loads && decode[struct{ Errors int }](t, append([]string{"lint"}, flags[side]...)...).Errors == 0
		}
		if loads {
			return dirs, flags, maps
		}
	}
}

func TestDiffNamesTheRoutesOfEachRequestThatTwoServersAnswerDifferently(t *testing.T) {
	t.Parallel()
	changes := 0
	policy := world.Policy{Manifests: []string{testkit.Bind("ann", "view", "n1"), testkit.Bind("ann", "edit", "teams")}}
	for seed := range uint64(20) {
		d := world.NewDice(seed)
		dirs, flags, maps := editedRoutes(t, d, policy)
		before, after := testkit.Start(t, testkit.TrustHeaders(flags[0]...)...), testkit.Start(t, testkit.TrustHeaders(flags[1]...)...)
		got, explained := decode[diff.Difference](t, "diff", dirs[0], dirs[1]), 0
		for range 100 {
			method, host, target := d.RoutedRequest()
			request := testkit.Request(method, target, testkit.As("ann")...)
			request.Attributes.Request.Http.Host = host
			if before.Send(request).Status == after.Send(request).Status {
				continue
			}
			if changes, explained = changes+1, explained+1; explained > 3 {
				continue
			}
			for _, side := range flags {
				route := decode[struct{ Route string }](t, append([]string{"explain", method, target, "--host", host, "--as=ann"}, side...)...).Route
				if route != "" && !slices.ContainsFunc(got.Routes, func(c diff.RouteChange) bool { return c.Route == route || strings.Contains(c.Summary(), route) }) {
					t.Fatalf("seed %d: %s %s%s changes, but %+v lacks %s\nbefore:\n%s\nafter:\n%s", seed, method, host, target, got.Routes, route, maps[0], maps[1])
				}
			}
		}
		before.Stop()
		after.Stop()
	}
	if changes < 100 {
		t.Errorf("only %d answers changed", changes)
	}
}
