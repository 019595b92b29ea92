package attributes_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/klog/v2"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/selectors"
)

func ExampleParse() {
	a, _ := attributes.Parse("GET", "/apis/apps/v1/namespaces/dev/deployments?watch=1&fieldSelector=metadata.name=web")
	fmt.Println(a.Verb, a.APIGroup, a.Resource, a.Namespace, a.Name)
	_, err := attributes.Parse("GET", "/public/../admin")
	fmt.Println(err)
	// Output:
	// watch apps deployments dev web
	// ambiguous path: it holds a dot segment
}

// compareWithUpstream tells whether Parse took the request, and if so holds it to RequestInfoFactory.
func compareWithUpstream(t *testing.T, method, target string) (accepted bool) {
	got, err := attributes.Parse(method, target)
	if err != nil {
		return false
	}
	parsed, err := url.ParseRequestURI(target)
	if err != nil {
		t.Fatalf("%s %q was accepted, but is no URL: %v", method, target, err)
	}
	if path.Clean(parsed.Path) != strings.TrimSuffix(parsed.Path, "/") && parsed.Path != "/" {
		t.Fatalf("%s %q was accepted, but cleaning changes its path", method, target)
	}
	factory := request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")} //nolint:staticcheck // Its fields' type.
	info, err := factory.NewRequestInfo(&http.Request{Method: method, URL: parsed})
	if err != nil {
		t.Fatalf("%s %q was accepted, but upstream says: %v", method, target, err)
	}
	want := attributes.Attributes{Verb: info.Verb, Path: info.Path}
	if info.IsResourceRequest {
		want = attributes.Attributes{
			Verb: info.Verb, ResourceRequest: true, Namespace: info.Namespace, APIGroup: info.APIGroup, APIVersion: info.APIVersion,
			Resource: info.Resource, Subresource: info.Subresource, Name: info.Name,
		}
		want.FieldSelector, _ = selectors.ParseFields(info.FieldSelector)
		want.LabelSelector, _ = selectors.ParseLabels(info.LabelSelector)
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateComparable(netip.Addr{})); diff != "" {
		t.Fatalf("%s %q (-upstream +ours):\n%s", method, target, diff)
	}
	return true
}

func TestGrammarAgreesWithUpstream(t *testing.T) {
	klog.SetLogger(logr.Discard())
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(words string) string {
		choices := strings.Fields(words)
		return choices[random.IntN(len(choices))]
	}
	for range 30_000 {
		method, target := pick("GET GET GET GET HEAD POST PUT PATCH DELETE DELETE OPTIONS get"), pick("/api/v1 /api/v1 /apis/apps/v1 /apis /api /%61pi/v2 /x")
		for range random.IntN(3) * (1 + random.IntN(3)) {
			target += "/" + pick("namespaces namespaces pods pods dev web status finalize watch proxy exec a%20b %252F é * ... %3B")
		}
		target += pick("? ? /?")
		for range random.IntN(4) {
			target += pick(`watch watch=0 watch=FALSE watch=no watch=fal%C5%BFe watch=%zz limit=5 limit=x limit= timeoutSeconds=3 timeoutSeconds=1.5 a;b
				fieldSelector=metadata.name=web fieldSelector=metadata.name%3D%3Dz,metadata.name=a fieldSelector=metadata.name!=a,metadata.name=b
				fieldSelector=metadata.name=.. fieldSelector=metadata.name=a%2Fb fieldSelector=metadata.name= fieldSelector=x fieldSelector=
				labelSelector=a+in+(c,b) labelSelector=!a,b>1 labelSelector=( sendInitialEvents=x`) + "&"
		}
		verbWithoutResource := strings.Contains(target, "/watch") || strings.Contains(target, "/proxy")
		if !compareWithUpstream(t, method, target) && !verbWithoutResource {
			t.Fatalf("%s %q was refused", method, target)
		}
	}
}

func TestAQueryIsReadWholeOrRefused(t *testing.T) {
	values := func(format string, count int) string {
		items := make([]string, count)
		for i := range items {
			items[i] = fmt.Sprintf(format, i)
		}
		return strings.Join(items, ",")
	}
	for query, want := range map[string]string{
		"watch=true" + strings.Repeat("&", 999):                   "",
		"watch=true" + strings.Repeat("&", 1000):                  "more than 1000 parameters",
		"watch=true" + strings.Repeat("&", 10_000):                "more than 1000 parameters",
		"labelSelector=a+in+(" + values("v%d", 1024) + ")":        "",
		"labelSelector=a+in+(" + values("v%d", 1025) + ")":        "more than 1024 terms",
		"labelSelector=" + values("example.com/k%d=v", 1024):      "",
		"labelSelector=a+in+(" + values("-%d", 32) + ")":          "",
		"labelSelector=a+in+(" + values("-%d", 33) + ")":          "a malformed one",
		"labelSelector=a+in+(b),c+in+(" + values("-%d%%00", 100):  "a malformed one",
		"labelSelector=a+in+(" + values("-%d", 10_000) + ")":      "more than 1024 terms",
		"labelSelector=a+in+(" + values("%%0B%d", 1000) + ")":     "a malformed one",
		"labelSelector=a+in+(" + values("%%C2%%A0%d", 1000) + ")": "a malformed one",
		"fieldSelector=" + values("f%d=v", 1024):                  "",
		"fieldSelector=" + values("f%d=v", 1025):                  "more than 1024 terms",
	} {
		target := "/api/v1/pods?" + query
		if _, err := attributes.Parse("GET", target); compareWithUpstream(t, "GET", target) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.60s, of %d bytes: got %v, want %q", query, len(query), err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	klog.SetLogger(logr.Discard())
	for _, target := range []string{"/", "/api/v1/watch/pods", "/apis/a/v1/namespaces/n/r/x/s?watch", "/a/%2e./b", "/api/v1/pods?fieldSelector=metadata.name%3Da&limit=1"} {
		f.Add("GET", target)
	}
	f.Fuzz(func(t *testing.T, method, target string) { compareWithUpstream(t, method, target) })
}
