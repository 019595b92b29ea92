package decide_test

import (
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/decide"
)

func TestAGetThatOpensAStreamNeedsCreateToo(t *testing.T) {
	const web = "/api/v1/namespaces/dev/pods/web"
	for _, c := range []struct{ method, target, want string }{
		{"GET", web + "/exec?command=sh", "get create"},
		{"GET", web + "/attach", "get create"},
		{"HEAD", web + "/portforward/", "get create"},
		{"POST", web + "/exec", "create"},
		{"GET", web + "/log", "get"},
		{"GET", "/api/v1/namespaces/dev/pods/exec", "get"},
		{"GET", "/api/v1/namespaces/dev/services/web/exec", "get"},
		{"GET", "/apis/example.com/v1/namespaces/dev/pods/web/exec", "get"},
		{"GET", web + "/log/../exec", ""},
	} {
		plan, err := decide.KubernetesPlan(c.method, c.target)
		var verbs []string
		for _, check := range plan.Checks {
			verbs = append(verbs, check.Verb)
			if check.Namespace != "dev" || check.Name == "" || check.Subresource != plan.Checks[0].Subresource {
				t.Errorf("%s %s: checks %+v", c.method, c.target, check)
			}
		}
		if strings.Join(verbs, " ") != c.want || (err != nil) != (c.want == "") || plan.Public || plan.Alternatives > 1 {
			t.Errorf("%s %s: got %+v, %v, want %q", c.method, c.target, plan, err, c.want)
		}
	}
}
