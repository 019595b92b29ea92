package cluster_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/rs/zerolog"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kube-extauthz/kube-extauthz/engines/node"
	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/internal/source/cluster"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/kube"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/kube/fakeapi"
)

// leastBound makes watches last a second.
const leastBound = 4 * time.Second

// mirror is what a consumer of a Follower's updates ends up with.
type mirror struct {
	*cluster.Follower
	t      *testing.T
	log    testkit.Output
	policy rbac.Policy
	graph  map[*node.Object]bool
	last   cluster.Update
}

func start(t *testing.T, options cluster.Options) *mirror {
	t.Helper()
	options.MaxStaleness = leastBound
	m := &mirror{t: t, graph: map[*node.Object]bool{}}
	m.Follower = testkit.Must(cluster.Start(t.Context(), options, false, zerolog.New(&m.log)))
	t.Cleanup(m.Stop)
	m.FollowGraph(true)
	return m
}

func follow(t *testing.T, api *fakeapi.Server) *mirror {
	t.Helper()
	m := start(t, cluster.Options{Kubeconfig: api.Kubeconfig})
	m.waitFor("it is synced", func(s cluster.Status) bool { return s.Synced })
	m.names()
	return m
}

func (m *mirror) waitFor(what string, holds func(cluster.Status) bool) {
	m.t.Helper()
	testkit.Eventually(m.t, what, func() bool { return holds(m.Status()) })
}

func stale(s cluster.Status) bool   { return s.Stale }
func healthy(s cluster.Status) bool { return s.Synced && !s.Stale && s.Err == nil }

// names takes an update, and lists all that is held after it.
func (m *mirror) names() (names []string) {
	m.last = m.Take()
	if m.last.RBAC != nil {
		m.policy = *m.last.RBAC
	}
	for _, o := range m.last.Removed {
		if !m.graph[o] {
			m.t.Errorf("%s is removed, and was never added", o.Source().Object)
		}
		delete(m.graph, o)
	}
	for _, o := range m.last.Added {
		m.graph[o] = true
	}
	for _, role := range m.policy.Roles {
		names = append(names, role.Source().Object)
	}
	for _, binding := range m.policy.Bindings {
		names = append(names, binding.Source().Object)
	}
	for o := range m.graph {
		names = append(names, o.Source().Object)
	}
	slices.Sort(names)
	return names
}

func (m *mirror) comesToHold(want ...string) {
	m.t.Helper()
	testkit.Eventually(m.t, fmt.Sprint("it holds ", want), func() bool { return slices.Equal(m.names(), want) })
}

func TestEveryKindIsListedAndWatched(t *testing.T) {
	t.Parallel()
	for _, jsonOnly := range []bool{false, true} {
		plain, namespaced := metav1.ObjectMeta{Name: "x"}, metav1.ObjectMeta{Namespace: "dev", Name: "x"}
		objects := []fakeapi.Object{
			fakeapi.Reader("x", "pods"), fakeapi.Bind("ann", "x"), fakeapi.Pod("x", "n1", "s"),
			&rbacv1.Role{ObjectMeta: namespaced},
			&rbacv1.RoleBinding{ObjectMeta: namespaced, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: "x"}},
			&corev1.PersistentVolume{ObjectMeta: plain, Spec: corev1.PersistentVolumeSpec{ClaimRef: &corev1.ObjectReference{Name: "c"}}},
			&storagev1.VolumeAttachment{ObjectMeta: plain, Spec: storagev1.VolumeAttachmentSpec{NodeName: "n1"}},
			&resourcev1.ResourceSlice{ObjectMeta: plain, Spec: resourcev1.ResourceSliceSpec{NodeName: new("n1")}},
			// These grant nothing.
			fakeapi.Pod("unscheduled", "", "s"),
			&rbacv1.ClusterRoleBinding{ObjectMeta: plain, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: "x"}},
		}
		api := fakeapi.Start(t, objects...)
		api.Behave(fakeapi.Behaviour{JSONOnly: jsonOnly})
		m := follow(t, api)
		want := []string{
			"ClusterRole x", "ClusterRoleBinding ann-x", "PersistentVolume x", "Pod dev/x",
			"ResourceSlice x", "Role dev/x", "RoleBinding dev/x", "VolumeAttachment x",
		}
		if diff := cmp.Diff(want, m.names()); diff != "" {
			t.Fatalf("JSON %t: %s", jsonOnly, diff)
		}
		for _, object := range objects {
			api.Delete(object)
		}
		m.comesToHold()
		if m.last.Digest != (cluster.Update{}).Digest {
			t.Error("deleted objects are still in the digest")
		}
	}
}

func TestPagesAddUpAndTheDigestIsOfContent(t *testing.T) {
	t.Parallel()
	api := fakeapi.Start(t, fakeapi.Reader("reader", "pods"), fakeapi.Pod("p0", "elsewhere", "s"))
	m := follow(t, api)
	const pods = 1234
	for i := range pods {
		api.Put(fakeapi.Pod(fmt.Sprint("p", i), "n1", "s"))
	}
	m.waitFor("all pods have come", func(s cluster.Status) bool { return s.Objects["pods"] == pods })
	watched := m.Take()

	seen := map[[32]byte]bool{}
	for i, change := range []fakeapi.Object{
		fakeapi.Pod("unscheduled", "", "s"), fakeapi.Pod("p0", "n2", "s"), fakeapi.Pod("p0", "n2", "t"), fakeapi.Reader("reader", "secrets"),
	} {
		api.Put(change)
		listed := testkit.Must(cluster.Read(t.Context(), cluster.Options{Kubeconfig: api.Kubeconfig}, true))
		if len(listed.Added) != pods || seen[listed.Digest] || (listed.Digest == watched.Digest) != (i == 0) {
			t.Errorf("change %d: %d objects with the digest %x; the watcher had %x", i, len(listed.Added), listed.Digest, watched.Digest)
		}
		seen[listed.Digest] = true
	}
}

func TestOnlyWhatChangedIsReported(t *testing.T) {
	t.Parallel()
	api := fakeapi.Start(t, fakeapi.Reader("reader", "pods"), fakeapi.Pod("a", "n1", "s"))
	m := follow(t, api)

	running := fakeapi.Pod("a", "n1", "s")
	running.Status.Phase = corev1.PodRunning
	api.Put(running, fakeapi.Pod("brief", "n1", "s"))
	api.Delete(fakeapi.Pod("brief", "", ""))
	api.Put(fakeapi.Pod("b", "n1", "s"), fakeapi.Pod("c", "n1", "s"))
	m.waitFor("the last pod has come", func(s cluster.Status) bool { return s.Objects["pods"] == 3 })
	if m.names(); m.last.RBAC != nil || len(m.last.Removed) != 0 || len(m.last.Added) != 2 {
		t.Errorf("two new pods gave %+v", m.last)
	}
}

func TestAQuietWatchIsNoOutage(t *testing.T) {
	t.Parallel()
	api := fakeapi.Start(t, fakeapi.Reader("reader", "pods"))
	m := follow(t, api)
	later := time.Now().Add(leastBound)
	m.waitFor("contact outlasts the bound", func(s cluster.Status) bool { return s.LastContact.After(later) })
	if update := m.Take(); !update.Empty() || api.Requests("list pods") != 1 || strings.Contains(m.log.String(), "error") {
		t.Errorf("%+v after %d lists; the log:\n%s", update, api.Requests("list pods"), &m.log)
	}
}

func TestOutages(t *testing.T) {
	t.Parallel()
	refuse := func(what string, status int) func(*fakeapi.Server) {
		return func(api *fakeapi.Server) { api.Behave(fakeapi.Behaviour{Refuse: map[string]int{what: status}}) }
	}
	for name, begin := range map[string]func(*fakeapi.Server){
		"black hole":       func(api *fakeapi.Server) { api.BlackHole(true) },
		"one kind refused": refuse("clusterrolebindings", http.StatusForbidden),
		"throttled":        refuse("watch", http.StatusTooManyRequests),
		// Watches go on from the server's cache.
		"etcd out of reach": refuse("list", http.StatusInternalServerError),
		"token withdrawn":   func(api *fakeapi.Server) { api.Behave(fakeapi.Behaviour{Token: "another"}) },
	} {
		api := fakeapi.Start(t, fakeapi.Bind("ann", "view"), fakeapi.Pod("a", "n1", "s"))
		m := follow(t, api)
		// All outages begin now, and so run side by side however few cores there are.
		begin(api)
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m.t = t
			m.waitFor("it is stale, with a cause", func(s cluster.Status) bool { return s.Stale && s.Err != nil })
			m.comesToHold("ClusterRoleBinding ann-view", "Pod dev/a")

			api.Delete(fakeapi.Bind("ann", "view"))
			api.Forget()
			api.BlackHole(false)
			api.Behave(fakeapi.Behaviour{})
			m.comesToHold("Pod dev/a")
			m.waitFor("it is healthy", healthy)
			log := m.log.String()
			if !strings.Contains(log, "cannot read the cluster") || !strings.Contains(log, "can be read again") || strings.Contains(log, fakeapi.Token) {
				t.Errorf("the log:\n%s", log)
			}
		})
	}
}

func TestFreshnessComesWithTheMissedChanges(t *testing.T) {
	t.Parallel()
	api := fakeapi.Start(t, fakeapi.Bind("ann", "view"), fakeapi.Pod("a", "n1", "s"))
	m := follow(t, api)
	api.Behave(fakeapi.Behaviour{Refuse: map[string]int{"watch": http.StatusTooManyRequests}})
	m.waitFor("it is stale", stale)
	api.Delete(fakeapi.Bind("ann", "view"))
	api.Forget()
	api.Behave(fakeapi.Behaviour{})

	m.waitFor("it is healthy", healthy)
	if names := m.names(); !slices.Equal(names, []string{"Pod dev/a"}) {
		t.Errorf("it is fresh, and holds %v", names)
	}
	if lists := api.Requests("list pods"); lists < 2 || len(m.last.Added) != 0 {
		t.Errorf("%d lists of an unchanged pod gave %+v", lists, m.last)
	}
}

func TestResourceSlicesAreOptional(t *testing.T) {
	t.Parallel()
	api := fakeapi.Start(t, &resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: "x"}, Spec: resourcev1.ResourceSliceSpec{NodeName: new("n1")}})
	unserved := fakeapi.Behaviour{Refuse: map[string]int{"resourceslices": http.StatusNotFound}}
	api.Behave(unserved)
	m := follow(t, api)
	if _, err := cluster.Read(t.Context(), cluster.Options{Kubeconfig: api.Kubeconfig}, true); err != nil {
		t.Error(err)
	}
	api.Behave(fakeapi.Behaviour{})
	m.comesToHold("ResourceSlice x")
	api.Behave(unserved)
	m.comesToHold()
	if strings.Contains(m.log.String(), "error") {
		t.Errorf("the log:\n%s", &m.log)
	}
}

func TestTheSelectorChoosesBindings(t *testing.T) {
	t.Parallel()
	chosen := fakeapi.Bind("ann", "reader")
	chosen.Labels = map[string]string{"for": "shop"}
	api := fakeapi.Start(t, fakeapi.Reader("reader", "pods"), chosen, fakeapi.Bind("bob", "reader"))
	m := start(t, cluster.Options{Kubeconfig: api.Kubeconfig, BindingSelector: "for=shop"})
	m.comesToHold("ClusterRole reader", "ClusterRoleBinding ann-reader")
	api.Put(fakeapi.Bind("ann", "reader"))
	m.comesToHold("ClusterRole reader")
}

func TestCredentialsRotateInACluster(t *testing.T) {
	api, dir := fakeapi.Start(t, fakeapi.Bind("ann", "view")), t.TempDir()
	server := testkit.Must(url.Parse(api.URL))
	t.Setenv("KUBERNETES_SERVICE_HOST", server.Hostname())
	t.Setenv("KUBERNETES_SERVICE_PORT", server.Port())
	testkit.Write(t, filepath.Join(dir, "ca.crt"), api.CA.PEM)
	testkit.Write(t, filepath.Join(dir, "token"), fakeapi.Token)
	m := start(t, cluster.Options{InCluster: true, ServiceAccountDir: dir})
	m.comesToHold("ClusterRoleBinding ann-view")

	api.Behave(fakeapi.Behaviour{Token: "rotated"})
	testkit.Write(t, filepath.Join(dir, "token"), "rotated")
	rotated := time.Now().Add(time.Second)
	m.waitFor("contact goes on", func(s cluster.Status) bool { return s.LastContact.After(rotated) })
}

func TestAPluginMayGiveTheCredential(t *testing.T) {
	t.Parallel()
	const version = "client.authentication.k8s.io/v1"
	api := fakeapi.Start(t)
	credential := fmt.Sprintf(`{"apiVersion": %q, "kind": "ExecCredential", "status": {"token": %q}}`, version, fakeapi.Token)
	plugin := fmt.Sprintf("exec: {apiVersion: %s, interactiveMode: Never, command: echo, args: [%q]}", version, credential)
	kubeconfig := strings.Replace(kube.Kubeconfig(api.URL, api.CA, ""), `token: ""`, plugin, 1)
	if _, err := cluster.Read(t.Context(), cluster.Options{Kubeconfig: testkit.File(t, "kubeconfig", kubeconfig)}, false); err != nil {
		t.Error(err)
	}
}

func TestAnotherServerIsListedAfresh(t *testing.T) {
	t.Parallel()
	first, second := fakeapi.Start(t, fakeapi.Bind("ann", "view")), fakeapi.Start(t, fakeapi.Bind("bob", "view"))
	m := follow(t, first)
	testkit.Write(t, first.Kubeconfig, "not a kubeconfig")
	testkit.Eventually(t, "the bad file is noticed", func() bool { return strings.Contains(m.log.String(), "keeping the last good") })
	testkit.Write(t, first.Kubeconfig, kube.Kubeconfig(second.URL, second.CA, fakeapi.Token))
	m.comesToHold("ClusterRoleBinding bob-view")
}

func TestForeignAnswersAreNeitherQuotedNorFollowed(t *testing.T) {
	t.Parallel()
	api := fakeapi.Start(t)
	for _, status := range []int{http.StatusOK, http.StatusTemporaryRedirect, http.StatusBadGateway} {
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Location", api.URL+r.URL.RequestURI())
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			_, _ = fmt.Fprintf(w, `{"echo": %q}`, fakeapi.Token)
		}))
		kubeconfig := testkit.File(t, "kubeconfig", kube.Kubeconfig(proxy.URL, api.CA, fakeapi.Token))
		_, err := cluster.Read(t.Context(), cluster.Options{Kubeconfig: kubeconfig}, false)
		if err == nil || strings.Contains(err.Error(), fakeapi.Token) || strings.Contains(err.Error(), api.URL) {
			t.Errorf("status %d: %v", status, err)
		}
		proxy.Close()
	}
}

func TestOptions(t *testing.T) {
	t.Parallel()
	for want, options := range map[string]cluster.Options{
		"not both":                   {Kubeconfig: "k", InCluster: true},
		"--policy-binding-selector:": {InCluster: true, BindingSelector: "a in"},
		"selector needs":             {BindingSelector: "a=b"},
		"at least 4s":                {InCluster: true, MaxStaleness: time.Second},
	} {
		if err := options.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", options, err, want)
		}
	}
}
