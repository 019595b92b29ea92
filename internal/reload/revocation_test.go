package reload_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/extauthz"
	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

const treeFlags = "--policy DIR/policy --routes DIR/routes.yaml --token-auth-file DIR/tokens.csv --api-keys DIR/keys"

var (
	treeFiles  = strings.Fields("policy/a.yaml policy/b.yaml policy/team/c.yaml policy/gone.yaml routes.yaml tokens.csv keys/a.yaml keys/b.yaml")
	users      = strings.Fields("ann bob cy")
	namespaces = strings.Fields("dev prod")
	tokens     = strings.Fields("t1 t2 t3 t4 a1 a2 b1 b2")
)

// editor writes random versions of a tree's files.
type editor struct{ *rand.Rand }

func (e editor) pick(choices ...string) string { return choices[e.IntN(len(choices))] }

// valid returns a text that loads beside every other file's.
func (e editor) valid(name string) (text string) {
	stem := strings.TrimSuffix(filepath.Base(name), ".yaml")
	switch {
	case name == "tokens.csv":
		for _, token := range tokens[:4] {
			text += e.pick("", "#", "", "") + token + "," + e.pick(users...) + ",1," + e.pick("", "ops") + "\n"
		}
	case name == "routes.yaml":
		text = "apiVersion: kube-extauthz.github.io/v1\nkind: RouteMap\nroutes:\n"
		for _, path := range namespaces {
			require := "require: [{verb: list, resource: pods, namespace: " + e.pick(path, path, "dev") + "}]"
			text += fmt.Sprintf("- {name: %s, match: {path: /%[1]s}, %s}\n", path, e.pick(require, require, require, "public: true"))
		}
	case strings.HasPrefix(name, "keys/"):
		text = testkit.APIKey("fixed-"+stem, "nobody") + testkit.APIKey(stem+e.pick("1", "2"), e.pick(users...))
	default:
		text = testkit.ClusterRole("of-"+stem, "")
		for n := range e.IntN(4) {
			text += fmt.Sprintf("---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: %s%d, namespace: %s}, "+
				"roleRef: {kind: ClusterRole, name: view}, subjects: [%s]}\n", stem, n, e.pick(namespaces...), e.subject())
		}
		if e.IntN(4) == 0 {
			text += fmt.Sprintf("---\n{apiVersion: kube-extauthz.github.io/v1, kind: DenyRule, metadata: {name: %s}, spec: {subjects: [%s], "+
				"namespaces: [%s], rules: [{apiGroups: [''], resources: [pods], verbs: [list]}]}}\n", stem, e.subject(), e.pick(namespaces...))
		}
	}
	return text
}

func (e editor) subject() string {
	return e.pick("{kind: Group, name: ops}", "{kind: User, name: "+e.pick(users...)+"}", "{kind: User, name: "+e.pick(users...)+"}")
}

// broken returns a text that does not load, by itself or beside another file.
func (e editor) broken(name string) string {
	conflict := map[string]string{
		"policy/a.yaml": testkit.ClusterRole("of-b", ""), "policy/b.yaml": testkit.ClusterRole("of-a", ""), "policy/gone.yaml": testkit.ClusterRole("of-c", ""),
		"keys/a.yaml": testkit.APIKey("fixed-b", "nobody"), "keys/b.yaml": testkit.APIKey("fixed-a", "nobody"),
	}[name]
	if conflict == "" || e.IntN(2) == 0 {
		conflict = "\n---\nkind: [\""
	}
	return e.valid(name) + conflict
}

// freshService loads a tree from nothing, as a server that starts does.
func freshService(t *testing.T, tree map[string]string) *extauthz.Service {
	dir := t.TempDir()
	for name, text := range tree {
		testkit.Write(t, filepath.Join(dir, name), text)
	}
	built := testkit.Must(snapshot.NewBuilder(sourcesIn(t, dir, treeFlags))).Build(files.NewReader())
	testkit.Check(t, built.Err())
	service := new(extauthz.Service)
	testkit.Check(t, service.Publish(built.Snapshot))
	return service
}

func ask(t *testing.T, service *extauthz.Service, token, path string) *extauthz.Result {
	request := attributes.Request{Method: "GET", Target: "/" + path}
	if token != "" {
		request.Headers = attributes.Headers{{Name: "authorization", Value: "Bearer " + token}}
	}
	return service.Decide(t.Context(), request)
}

// askWhole asks about a new secret by an old one of the same user, uid and groups, if there is one.
func askWhole(t *testing.T, whole *extauthz.Service, token, path string, now attributes.User) *extauthz.Result {
	result := ask(t, whole, token, path)
	for _, old := range tokens {
		if other := ask(t, whole, old, path); result.User.Name == "" && token != "" &&
			other.User.Name == now.Name && other.User.UID == now.UID && slices.Equal(other.User.Groups, now.Groups) {
			return other
		}
	}
	return result
}

func TestARequestPassesOnlyIfTheLastWholeLoadAndTheFilesThatLoadBothAllowIt(t *testing.T) {
	var revoked, waiting, passed int
	for seed := range uint64(10) {
		e, loading := editor{rand.New(rand.NewPCG(seed, 0))}, map[string]string{}
		for _, name := range treeFiles {
			loading[name] = e.valid(name)
		}
		withFlags(t, treeFlags, maps.Clone(loading), func(r *reloading) {
			t, isBroken := r.t, map[string]bool{}
			whole := freshService(t, loading)
			for step := range 25 {
				for _, i := range e.Perm(len(treeFiles))[:1+e.IntN(3)] {
					name := treeFiles[i]
					switch delete(isBroken, name); {
					case e.IntN(6) == 0:
						r.write(name, e.broken(name))
						isBroken[name] = true
					case name == "policy/gone.yaml" && e.IntN(2) == 0:
						testkit.Check(t, os.RemoveAll(filepath.Join(r.dir, name)))
						delete(loading, name)
					default:
						loading[name] = e.valid(name)
						r.write(name, loading[name])
					}
				}
				time.Sleep(time.Second)
				newest := freshService(t, loading)
				if len(isBroken) == 0 {
					whole = newest
				}
				for _, token := range append([]string{""}, tokens...) {
					for _, path := range namespaces {
						now := ask(t, newest, token, path)
						then := askWhole(t, whole, token, path, now.User)
						want := now.Passes() && then.Passes() && now.User.Name == then.User.Name
						if got := ask(t, &r.service, token, path); got.Passes() != want {
							t.Fatalf("seed %d, step %d, broken %v: %q on /%s got %d, with %d from the whole load and %d from the files that load\n%s",
								seed, step, isBroken, token, path, got.Status, then.Status, now.Status, &r.log)
						}
						switch {
						case len(isBroken) == 0:
						case want:
							passed++
						case then.Passes():
							revoked++
						case now.Passes():
							waiting++
						}
					}
				}
			}
		})
	}
	if min(revoked, waiting, passed) < 100 {
		t.Errorf("too few cases beside a broken file: %d revoked, %d waiting and %d passed", revoked, waiting, passed)
	}
}
