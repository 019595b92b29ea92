//go:build e2e

package e2e_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/internal/source/cluster"
	"github.com/kube-extauthz/kube-extauthz/internal/source/manifest"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/kube"
)

// arena keeps a real cluster and two of our servers on the same policy.
type arena struct {
	t       *testing.T
	cluster *kube.Cluster
	real    *contender
	ours    []*contender

	policyFile string
	// stock is the cluster's own RBAC objects, less the roles that we have built in.
	stock, installed []object
	// eachBinding has an engine for each binding, with no other binding in it.
	eachBinding []*rbac.Authorizer
}

// contender is a server, with a client for each token.
type contender struct {
	name    string
	clients map[string]*kube.Client
}

func newContender(name string, as func(token string) *kube.Client) *contender {
	c := &contender{name, map[string]*kube.Client{}}
	for line := range strings.Lines(tokens) {
		token, _, _ := strings.Cut(line, ",")
		c.clients[token] = as(token)
	}
	return c
}

func newArena(t *testing.T, abac string) *arena {
	chain := []string{"--authorization-mode=Node,RBAC,ABAC", "--authorization-policy-file=" + testkit.File(t, "abac.jsonl", abac)}
	a := &arena{t: t, cluster: kube.Start(t, append(chain, "--token-auth-file="+testkit.File(t, "tokens.csv", tokens),
		// Its finalizer would keep a deleted volume for a controller that does not run here.
		"--disable-admission-plugins=StorageObjectInUseProtection")...)}
	a.cluster.StartAggregation()
	// We let anyone ask who they are, so the cluster has to as well.
	setUp := strings.Replace(testkit.Bind("system:unauthenticated", "system:basic-user", ""), "kind: User", "kind: Group", 1)
	for namespace := range strings.FieldsSeq(namespaces) {
		setUp += "---\n{apiVersion: v1, kind: Namespace, metadata: {name: " + namespace + "}}\n"
	}
	a.cluster.Apply(setUp)
	reader := readerFlag(t, a.cluster)

	for _, role := range testkit.Must(kube.Get[rbacv1.ClusterRoleList](a.cluster.Client, rbacAPI+"/clusterroles")).Items {
		if !slices.ContainsFunc(manifest.BuiltinRoles(engines.Kubernetes134), func(builtin *rbac.Role) bool { return builtin.Name == role.Name }) {
			role.TypeMeta = typed(rbacVersion, "ClusterRole")
			a.stock = append(a.stock, &role)
		}
	}
	for _, binding := range testkit.Must(kube.Get[rbacv1.ClusterRoleBindingList](a.cluster.Client, rbacAPI+"/clusterrolebindings")).Items {
		binding.TypeMeta = typed(rbacVersion, "ClusterRoleBinding")
		a.stock = append(a.stock, &binding)
	}
	a.policyFile = testkit.File(t, "policy.yaml", manifests(a.stock))
	a.real = newContender("kube-apiserver", a.cluster.As)
	a.ours = []*contender{
		newContender("from files", startReviewer(t, append(chain, "--decision-log=off", "--policy="+a.policyFile)...).as),
		newContender("from the cluster", startReviewer(t, append(chain, "--decision-log=off", reader)...).as),
	}
	return a
}

// install replaces the last round's objects, and waits until everyone has these.
func (a *arena) install(round int, objects []object) {
	// From the top down: the controller would bring back a role that it was refilling.
	for level := depth; level > 0; level-- {
		a.must(http.MethodDelete, fmt.Sprint(rbacAPI, "/clusterroles?labelSelector=level%3D", level), nil)
	}
	emptied := map[string]bool{}
	for _, o := range a.installed {
		if path := collection(o); !emptied[path] {
			emptied[path] = true
			a.must(http.MethodDelete, path+"?gracePeriodSeconds=0&labelSelector="+generated, nil)
		}
	}
	a.create(objects)
	waitForAggregation(a.t, a.cluster)
	last, questions := sentinels(fmt.Sprint("sentinel-", round))
	a.create(last)
	a.installed = append(objects, last...)
	testkit.Write(a.t, a.policyFile, manifests(a.stock)+manifests(a.installed))
	for _, c := range append([]*contender{a.real}, a.ours...) {
		testkit.Eventually(a.t, fmt.Sprintf("round %d is in force (%s)", round, c.name), func() bool {
			return !slices.ContainsFunc(a.askAll(c, questions), func(got answer) bool { return !got.Allowed })
		})
	}

	policy := testkit.Must(cluster.Read(a.t.Context(), cluster.Options{Kubeconfig: a.cluster.Kubeconfig}, false)).RBAC
	a.eachBinding = times(len(policy.Bindings), func(i int) *rbac.Authorizer {
		return testkit.Must(rbac.New(rbac.Policy{Roles: policy.Roles, Bindings: policy.Bindings[i : i+1]}))
	})
}

func (a *arena) create(objects []object) {
	for _, o := range objects {
		a.must(http.MethodPost, collection(o), testkit.Must(json.Marshal(o)))
	}
}

func (a *arena) must(method, path string, body []byte) {
	if status, answer, err := a.cluster.Send(method, path, body); status != http.StatusOK && status != http.StatusCreated {
		a.t.Fatalf("%s %s: %d %s %v", method, path, status, answer, err)
	}
}

// sentinels are one object of each kind, and questions that they alone allow.
// A server that has them has all earlier objects, since watches keep order.
func sentinels(name string) ([]object, []question) {
	rules := func(resource string) []rbacv1.PolicyRule {
		return []rbacv1.PolicyRule{{Verbs: []string{"get"}, APIGroups: []string{name}, Resources: []string{resource}}}
	}
	user := "system:node:" + name
	subjects := []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}}
	volume := persistentVolume(name, corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/data"}})
	volume.Spec.ClaimRef = &corev1.ObjectReference{Namespace: "default", Name: name}
	get := func(namespace, group, resource string) question {
		return question{User: user, Groups: []string{"system:nodes"}, ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: "get", Namespace: namespace, Group: group, Resource: resource, Name: name,
		}}
	}
	objects := []object{
		&rbacv1.ClusterRole{TypeMeta: typed(rbacVersion, "ClusterRole"), ObjectMeta: named("", name), Rules: rules("wide")},
		&rbacv1.ClusterRoleBinding{TypeMeta: typed(rbacVersion, "ClusterRoleBinding"), ObjectMeta: named("", name), RoleRef: roleRef("ClusterRole", name), Subjects: subjects},
		&rbacv1.Role{TypeMeta: typed(rbacVersion, "Role"), ObjectMeta: named("default", name), Rules: rules("narrow")},
		&rbacv1.RoleBinding{TypeMeta: typed(rbacVersion, "RoleBinding"), ObjectMeta: named("default", name), RoleRef: roleRef("Role", name), Subjects: subjects},
		pod("default", name, name, claimVolume(name)), volume, volumeAttachment(name, name), resourceSlice(name, name),
	}
	return objects, []question{
		get("", name, "wide"), get("default", name, "narrow"), get("", "", "persistentvolumes"),
		get("", "storage.k8s.io", "volumeattachments"), get("", "resource.k8s.io", "resourceslices"),
	}
}
