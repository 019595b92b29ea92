package acceptance_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/extauthz/load"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

func TestTheKubeletPresetKnowsAllocatedPodsFrom137(t *testing.T) {
	t.Parallel()
	for version, want := range map[string]string{"1.36": "get nodes/proxy", "1.37": "get nodes/pods, get nodes/proxy"} {
		for _, routes := range []string{"preset:kubelet", presetEntry(t, "preset: kubelet")} {
			server := testkit.Start(t, "--strict", "--authorization-mode=AlwaysDeny", "--routes="+routes, "--emulated-version="+version)
			line := server.Logged(server.Send(testkit.Request("GET", "/allocatedPods")))
			checks := line.Checks
			if len(checks) == 0 {
				checks = []authorizationv1.SubjectAccessReviewSpec{{ResourceAttributes: line.ResourceAttributes}}
			}
			var needed []string
			for _, check := range checks {
				a := check.ResourceAttributes
				needed = append(needed, a.Verb+" "+a.Resource+"/"+a.Subresource)
			}
			if got := strings.Join(needed, ", "); got != want {
				t.Errorf("%s, %s: got %s", version, routes, got)
			}
		}
	}
}

func TestAReviewIsTheRequestThatConstrainsImpersonation(t *testing.T) {
	t.Parallel()
	policy := testkit.File(t, "rbac.yaml", testkit.Bind("ann", "whoami", "")+testkit.ClusterRole("whoami",
		`{apiGroups: [authentication.k8s.io], resources: [users, selfsubjectreviews], verbs: ["impersonate:user-info", "impersonate-on:user-info:create"]}`))
	server := testkit.Start(t, testkit.TrustHeaders("--policy", policy, "--emulated-version=1.36", reviewFlag)...)
	for path, want := range map[string]string{
		"/apis/authentication.k8s.io/v1/selfsubjectreviews": `"username":"bob"`,
		reviewsPath + "selfsubjectaccessreviews":            `cannot impersonate-on:user-info:create resource \"selfsubjectaccessreviews\"`,
	} {
		request := testkit.Must(http.NewRequest(http.MethodPost, "http://"+server.Address("--review-addr")+path, strings.NewReader("{}")))
		request.Header = http.Header{"X-Remote-User": {"ann"}, "Impersonate-User": {"bob"}, "Content-Type": {"application/json"}}
		response, err := http.DefaultClient.Do(request)
		testkit.Check(t, err)
		if body := string(testkit.Must(io.ReadAll(response.Body))); !strings.Contains(body, want) {
			t.Errorf("%s: got %s", path, body)
		}
		testkit.Check(t, response.Body.Close())
	}
}

func TestTheGoAPITakesTheVersion(t *testing.T) {
	t.Parallel()
	older, newer := testkit.Must(load.Files(load.Options{})), testkit.Must(load.Files(load.Options{EmulatedVersion: engines.Kubernetes136}))
	if got := newer.Snapshot(nil).EmulatedVersion; got != engines.Kubernetes136 || older.Revision == newer.Revision {
		t.Errorf("got %s, and the revisions %s and %s", got, older.Revision, newer.Revision)
	}
	if _, err := load.Files(load.Options{EmulatedVersion: 9}); err == nil {
		t.Error("an unknown version loads")
	}
}
