package acceptance_test

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

func startReviews(t *testing.T) (*testkit.Server, string) {
	policy := testkit.File(t, "rbac.yaml", testkit.Bind("reader", "view", "dev")+testkit.Bind("lead", "admin", "dev")+
		strings.Replace(testkit.Bind("readers", "view", "dev"), "kind: User", "kind: Group", 1)+
		testkit.ClusterRole("widgets", "{apiGroups: [shop.example.com], resources: [widgets/status], verbs: [get]}"))
	server := testkit.Start(t, testkit.TrustHeaders("--policy", policy, reviewFlag)...)
	return server, "http://" + server.Address("--review-addr")
}

func TestReviewAPI(t *testing.T) {
	t.Parallel()
	_, base := startReviews(t)
	const (
		pods    = `"resourceAttributes":{"namespace":"dev","verb":"list","resource":"pods"}`
		about   = `{"spec":{"user":"reader",` + pods + `}}`
		sar     = reviewsPath + "subjectaccessreviews"
		local   = reviewsPath + "namespaces/dev/localsubjectaccessreviews"
		self    = reviewsPath + "selfsubjectaccessreviews"
		beta    = "/apis/authorization.k8s.io/v1beta1/subjectaccessreviews"
		whoami  = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
		allowed = `"allowed":true`
		refused = `"allowed":false`
	)
	selecting := func(kind, selector string) string {
		return `{"spec":{"resourceAttributes":{"` + kind + `Selector":{` + selector + `}}}}`
	}
	reader, lead := testkit.As("reader"), testkit.As("lead")
	for _, c := range []struct {
		name, request, body string
		headers             []string
		status              int
		want                string
	}{
		{"about another", "POST " + sar, about, asMaster, 201, allowed},
		{"about another, without the right", "POST " + sar, about, reader, 403, `cannot create resource \"subjectaccessreviews\"`},
		{"about another, anonymously", "POST " + sar, about, nil, 403, "system:anonymous"},
		{"a bad credential", "POST " + self, `{}`, testkit.As("a,b"), 401, "Unauthorized"},
		{"the subject gains no groups", "POST " + sar, `{"spec":{"user":"x",` + pods + `}}`, asMaster, 201, refused},
		{"v1beta1 calls them group", "POST " + beta, `{"spec":{"group":["readers"],` + pods + `}}`, asMaster, 201, `"group":["readers"]},"status":{"allowed":true`},
		{"v1beta1 does not know groups", "POST " + beta, `{"spec":{"user":"x","groups":["readers"],` + pods + `}}`, asMaster, 201, refused},
		{"local", "POST " + local, about, lead, 201, allowed},
		{"local, elsewhere", "POST " + strings.Replace(local, "dev", "prod", 1), about, lead, 403, "Forbidden"},
		{"local, asking about elsewhere", "POST " + local, strings.Replace(about, "dev", "prod", 1), lead, 400, "namespace"},
		{"local, asking about a path", "POST " + local, `{"spec":{"user":"x","nonResourceAttributes":{"path":"/"}}}`, lead, 400, "resourceAttributes"},
		{"self", "POST " + self, `{"spec":{` + pods + `}}`, reader, 201, allowed},
		{"self names no other user", "POST " + self, about, nil, 201, refused},
		{"self, impersonated", "POST " + self, `{"spec":{` + pods + `}}`, append(testkit.As("root", "system:masters"), "impersonate-user: x"), 201, refused},
		{"whoami", "POST " + whoami, `{}`, reader, 201, `"username":"reader","groups":["system:authenticated"]`},
		{"a selector that does not parse", "POST " + self, `{"spec":{"resourceAttributes":{"labelSelector":{"rawSelector":"("}}}}`, reader, 201, "labelSelector ignored"},
		{"a selector with many bad values", "POST " + self, selecting("label", `"rawSelector":"a in (`+strings.Repeat("-0,", 100)+`)"`), nil, 400, "a malformed one"},
		{"a selector that is too long", "POST " + self, selecting("field", `"rawSelector":"`+strings.Repeat("a=b,", 1024)+`"`), nil, 400, "more than 1024"},
		{"too many requirements", "POST " + self, selecting("label", `"requirements":[`+strings.Repeat("{},", 1024)+`{}]`), nil, 400, "more than 1024"},
		{"rules need a namespace", "POST " + reviewsPath + "selfsubjectrulesreviews", `{}`, reader, 400, "spec.namespace"},
		{"no question", "POST " + sar, `{"spec":{"user":"x"}}`, asMaster, 400, "exactly one"},
		{"two questions", "POST " + sar, `{"spec":{"user":"x","nonResourceAttributes":{},` + pods + `}}`, asMaster, 400, "exactly one"},
		{"no subject", "POST " + sar, `{"spec":{` + pods + `}}`, asMaster, 400, "a user or a group"},
		{"not JSON", "POST " + sar, `{"spec":`, asMaster, 400, `"reason":"BadRequest"`},
		{"another kind at the open path", "POST " + self, `{"kind":"SubjectAccessReview","spec":{"user":"reader",` + pods + `}}`, nil, 400, "well-formed"},
		{"too large", "POST " + self, strings.Repeat(" ", 1<<20) + "{}", reader, 413, "larger than"},
		{"a form", "POST " + self, `{}`, []string{"content-type: text/plain"}, 415, "Content-Type"},
		{"GET", "GET " + sar, "", asMaster, 405, `"kind":"Status"`},
		{"anything else", "GET /api/v1/pods", "", asMaster, 404, `"reason":"NotFound"`},
		{"discovery has the policy's groups", "GET /apis", "", reader, 200, "shop.example.com/v1"},
		{"discovery has the policy's resources", "GET /apis/shop.example.com/v1", "", reader, 200, `"name":"widgets"`},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		if response, body := call(t, http.DefaultClient, method, base+path, c.body, c.headers...); response.StatusCode != c.status || !strings.Contains(body, c.want) {
			t.Errorf("%s: got %d %s, want %d with %s", c.name, response.StatusCode, body, c.status, c.want)
		}
	}
}

func TestReviewInProtobufIsLogged(t *testing.T) {
	t.Parallel()
	server, base := startReviews(t)
	scheme := runtime.NewScheme()
	testkit.Check(t, authorizationv1.AddToScheme(scheme))
	serializer := protobuf.NewSerializer(scheme, scheme)
	review := &authorizationv1.SubjectAccessReview{
		TypeMeta: metav1.TypeMeta{APIVersion: "authorization.k8s.io/v1", Kind: "SubjectAccessReview"},
		Spec: authorizationv1.SubjectAccessReviewSpec{
			User: "reader", ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: "dev", Verb: "get", Resource: "pods"},
		},
	}
	var encoded bytes.Buffer
	testkit.Check(t, serializer.Encode(review, &encoded))
	headers := append(testkit.As("root", "system:masters"), "content-type: "+runtime.ContentTypeProtobuf, "accept: "+runtime.ContentTypeProtobuf)
	response, body := call(t, http.DefaultClient, http.MethodPost, base+reviewsPath+"subjectaccessreviews", encoded.String(), headers...)
	if _, _, err := serializer.Decode([]byte(body), nil, review); err != nil || !review.Status.Allowed {
		t.Errorf("got %+v, %v", review.Status, err)
	}

	line := server.Logged(testkit.Answer{ID: response.Header.Get("x-authz-decision-id")})
	var sender struct{ Review, Reviewer string }
	testkit.Check(t, json.Unmarshal([]byte(server.Stdout.String()), &sender))
	if line.User != "reader" || !line.Allowed || line.ResourceAttributes.Resource != "pods" || sender.Reviewer != "root" || sender.Review != "SubjectAccessReview" {
		t.Errorf("logged %s", server.Stdout.String())
	}
}
