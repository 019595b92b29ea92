package review_test

import (
	"cmp"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	authorizationv1beta1 "k8s.io/api/authorization/v1beta1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/inspect"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/review"
)

// The expected values follow docs/review-api.md, and pkg/apis/authorization/validation in Kubernetes.

const protobuf = "application/vnd.kubernetes.protobuf"

func post(contentType, body string) *http.Request {
	r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body))
	r.Header.Set("Content-Type", contentType)
	return r
}

func TestWhereEachKindIsServed(t *testing.T) {
	for path, want := range map[string]string{
		"authorization.k8s.io/v1/subjectaccessreviews":                     "SubjectAccessReview",
		"authorization.k8s.io/v1beta1/subjectaccessreviews":                "SubjectAccessReview",
		"authorization.k8s.io/v1/namespaces/dev/localsubjectaccessreviews": "LocalSubjectAccessReview",
		"authorization.k8s.io/v1/selfsubjectaccessreviews":                 "SelfSubjectAccessReview",
		"authorization.k8s.io/v1/selfsubjectrulesreviews":                  "SelfSubjectRulesReview",
		"authentication.k8s.io/v1/selfsubjectreviews":                      "SelfSubjectReview",
		"authorization.k8s.io/v1/localsubjectaccessreviews":                "",
		"authorization.k8s.io/v1/namespaces/dev/subjectaccessreviews":      "",
		"authorization.k8s.io/v1/subjectaccessreviews/name":                "",
		"authorization.k8s.io/v1beta1/selfsubjectaccessreviews":            "",
		"authentication.k8s.io/v1/subjectaccessreviews":                    "",
	} {
		call, err := attributes.Parse(http.MethodPost, "/apis/"+path)
		kind, served := review.KindAt(&call)
		if err != nil || served != (want != "") || served && (kind.Kind != want || !strings.HasPrefix(path, kind.GroupVersion().String()+"/")) {
			t.Errorf("%s: got %v, %t, %v", path, kind, served, err)
		}
	}
}

func TestAReviewMustAskOneClearQuestion(t *testing.T) {
	const plain, local, self = "SubjectAccessReview", "LocalSubjectAccessReview", "SelfSubjectAccessReview"
	ann := func(resource string) string {
		return `"spec": {"user": "ann", "resourceAttributes": {` + resource + "}}"
	}
	values := func(n int) string {
		return `{"requirements": [{"key": "a", "operator": "In", "values": [` + strings.Repeat(`"b",`, n-1) + `"b"]}]}`
	}
	codec := review.NewCodec()
	for _, c := range []struct{ kind, fields, fault string }{
		{plain, `"spec": {"groups": ["dev"], "nonResourceAttributes": {}}`, ""},
		{plain, `"spec": {"User": "ann", "resourceAttributes": {}}`, "a user or a group"},
		{plain, `"spec": {"user": "ann"}`, "exactly one of resourceAttributes"},
		{plain, `"spec": {"user": ["hunter2"]}`, "not a well-formed SubjectAccessReview"},
		{plain, `"kind": "SelfSubjectAccessReview", ` + ann(""), "not a well-formed SubjectAccessReview"},
		{plain, ann(`"fieldSelector": {}`), "fieldSelector needs exactly one"},
		{plain, ann(`"labelSelector": {"rawSelector": "a", "requirements": [{"key": "a"}]}`), "labelSelector needs exactly one"},
		{plain, ann(`"labelSelector": ` + values(1024)), ""},
		{plain, ann(`"labelSelector": ` + values(1025)), "too large"},
		{plain, ann(`"fieldSelector": ` + values(1025)), "too large"},
		{plain, ann(`"labelSelector": {"rawSelector": "` + strings.Repeat("a,", 1024) + `a"}`), "too large"},
		{plain, ann(`"fieldSelector": {"rawSelector": "` + strings.Repeat("a=b,", 1024) + `a=b"}`), "too large"},
		{local, ann(`"namespace": "dev"`), ""},
		{local, ann(`"namespace": "prod"`), "the one in the URL"},
		{local, ann(""), "the one in the URL"},
		{local, `"metadata": {"namespace": "prod"}, ` + ann(`"namespace": "dev"`), "the one in the URL"},
		{local, `"spec": {"user": "ann", "nonResourceAttributes": {}}`, "needs spec.resourceAttributes"},
		{local, `"spec": {"resourceAttributes": {"namespace": "dev"}}`, "a user or a group"},
		{self, `"spec": {"resourceAttributes": {}}`, ""},
		{self, `"spec": {"resourceAttributes": {}, "nonResourceAttributes": {}}`, "exactly one of resourceAttributes"},
		{"SelfSubjectRulesReview", `"spec": {"namespace": "dev"}`, ""},
		{"SelfSubjectRulesReview", ``, "spec.namespace is required"},
	} {
		_, status, err := codec.Read(post("", "{"+c.fields+"}"), authorizationv1.SchemeGroupVersion.WithKind(c.kind), "dev")
		if (err != nil) != (c.fault != "") ||
			err != nil && (status != http.StatusBadRequest || !strings.Contains(err.Error(), c.fault) || strings.Contains(err.Error(), "hunter2")) {
			t.Errorf("%s %.120s: got %d, %v, want %q", c.kind, c.fields, status, err, c.fault)
		}
	}
}

func TestABodysTypeAndSize(t *testing.T) {
	const body = `{"spec": {"namespace": "dev"}}`
	for _, c := range []struct {
		contentType string
		size, want  int
	}{
		{"application/json; charset=utf-8", 1 << 20, 0},
		{"application/json", 1<<20 + 1, http.StatusRequestEntityTooLarge},
		{"text/plain", len(body), http.StatusUnsupportedMediaType},
		{protobuf, len(body), http.StatusBadRequest},
	} {
		r := post(c.contentType, body+strings.Repeat(" ", c.size-len(body)))
		_, status, err := review.NewCodec().Read(r, authorizationv1.SchemeGroupVersion.WithKind("SelfSubjectRulesReview"), "")
		if (err != nil) != (c.want != 0) || err != nil && status != c.want {
			t.Errorf("%+v: got %d, %v", c, status, err)
		}
	}
}

// v1beta1 has "group" where v1 has "groups".
func TestV1beta1IsReadAsV1AndAnsweredInKind(t *testing.T) {
	codec, kind := review.NewCodec(), authorizationv1beta1.SchemeGroupVersion.WithKind("SubjectAccessReview")
	r := post("", `{"spec": {"group": ["dev"], "nonResourceAttributes": {}}}`)
	// Each answer is the next request.
	for _, c := range []struct{ accept, contentType, has string }{
		{protobuf, protobuf, "k8s\x00"},
		{protobuf + ", application/json", "application/json", `"group":["dev"]`},
		{"*/*", "application/json", `"apiVersion":"authorization.k8s.io/v1beta1"`},
	} {
		object, _, err := codec.Read(r, kind, "")
		if v1, ok := object.(*authorizationv1.SubjectAccessReview); err != nil || !ok || !slices.Equal(v1.Spec.Groups, []string{"dev"}) {
			t.Fatalf("read %+v, %v", object, err)
		}
		w := httptest.NewRecorder()
		r.Header.Set("Accept", c.accept)
		codec.Write(w, r, codec.InVersion(object, kind))
		if w.Code != http.StatusCreated || w.Header().Get("Content-Type") != c.contentType || !strings.Contains(w.Body.String(), c.has) {
			t.Errorf("%s: got %d, %v, %q", c.accept, w.Code, w.Header(), w.Body)
		}
		r = post(c.contentType, w.Body.String())
	}
}

// naming is an engine whose policy has one rule.
type naming struct {
	engines.AlwaysDeny
	rule rbacv1.PolicyRule
}

func (n naming) Inspect(f *inspect.Facts) { f.Rules = slices.Values([]*rbacv1.PolicyRule{&n.rule}) }

func TestDiscoveryAddsTheResourcesThatThePolicyNames(t *testing.T) {
	d := review.NewDiscovery(engines.Union{engines.AlwaysAllow{}, naming{rule: rbacv1.PolicyRule{
		APIGroups: []string{"acme.io", "apps", "extensions", "*"}, Resources: []string{"policies", "classes/status", "deployments", "*", "*/scale"},
	}}})
	for path, want := range map[string]string{
		"/apis/acme.io/v1/":              "classes=Class deployments=Deployment policies=Policy",
		"/apis/apps/v1":                  "deployments=deploy",
		"/api/v1":                        "pods=po",
		"/apis/authentication.k8s.io/v1": "selfsubjectreviews=SelfSubjectReview",
	} {
		var got []string
		for _, r := range d.Document(path).(*metav1.APIResourceList).APIResources {
			got = append(got, r.Name+"="+cmp.Or(strings.Join(r.ShortNames, "="), r.Kind))
		}
		if text := strings.Join(got, " "); !strings.Contains(text, want) || strings.Contains(text, "*") {
			t.Errorf("%s: got %q, want %q in it", path, text, want)
		}
	}
	for _, path := range []string{"/apis/extensions/v1", "/apis/*/v1", "/apis/acme.io/v2", "/apis/other.io/v1", "/acme.io/v1"} {
		if got := d.Document(path); got != nil {
			t.Errorf("%s: got %v", path, got)
		}
	}

	// kubectl takes "deployments" from the first group that has it.
	var groups []string
	for _, group := range d.Document("/apis").(*metav1.APIGroupList).Groups {
		groups = append(groups, group.Name)
	}
	if apps := slices.Index(groups, "apps"); apps < 0 || apps > slices.Index(groups, "acme.io") || slices.Contains(groups, "") {
		t.Errorf("the groups are %q", groups)
	}
}
