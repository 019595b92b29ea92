//go:build e2e

package e2e_test

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/kube"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/world"
)

const auditPolicy = `---
{apiVersion: audit.k8s.io/v1, kind: Policy, rules: [{level: Metadata, users: [bob], omitStages: [ResponseStarted, ResponseComplete]}]}`

// oddRequest makes a request line with unusual spellings, and now and then a huge part.
func oddRequest(d world.Dice) (method, target string) {
	method, target = d.One("GET GET GET GET GET DELETE DELETE HEAD POST PUT PATCH OPTIONS get Delete"), d.One("/api/v1 /api/v1 /api/v1 /apis/apps/v1 /apis/a.b/v%31 /%61pi/v1 /apis /x")
	size := func() int { return []int{30, 998, 1001, 9_998, 10_001, 20_000}[d.IntN(6)] }
	if d.IntN(2) == 0 {
		target += "/namespaces/" + d.One("dev dev a%20b é *")
	}
	target += "/" + d.One("pods pods pods pods p%6fds watch/pods namespaces")
	for range d.IntN(4) / 3 * (1 + d.IntN(3)) {
		target += "/" + d.One("web status finalize watch proxy exec a%2Fb %252F .. %2e ... a;b %3B %3F %23 %ff %00 a+b - "+strings.Repeat("n", size()))
	}
	target += d.One("? ? ? /? ?? ?&")
	for range d.IntN(5) {
		switch d.IntN(16) {
		case 0:
			target += strings.Repeat(d.One("& a& =& ;"), size())
		case 1:
			target += d.One("labelSelector=a+in+( labelSelector= fieldSelector=") + strings.Repeat(d.One("v, v, a=b, metadata.name=web,"), size()) + d.One("v) v a=b")
		default:
			target += d.One(`watch watch=1 watch=0 watch=00 watch=FALSE watch=fal%C5%BFe watch=false%20 watch=+ watch=%zz watch=1;a w%61tch=1 Watch=1 watch[]=1 watch=0#
				limit=5 limit=x limit= limit=%2B1 limit=99999999999999999999 timeoutSeconds=3 timeoutSeconds=1.5 sendInitialEvents=x allowWatchBookmarks=x resourceVersion=%ff a;b # =
				fieldSelector=metadata.name=web fieldSelector=metadata.name=web fieldSelector=metadata.name%3D%3Dz,metadata.name=a fieldSelector=metadata.name!=a,metadata.name=b
				fieldSelector=metadata.name=.. fieldSelector=metadata.name=a%2Fb fieldSelector=metadata.name=a%5C,b fieldSelector=metadata.name=a%5Cx fieldSelector=metadata.name=
				fieldSelector=+metadata.name=a fieldSelector=metadata.name=a%00 fieldSelector=metadata.name=%ff fieldSelector=x fieldSelector= fieldSelector=,,metadata.name=a
				labelSelector=a+in+(c,b) labelSelector=!a,b>1 labelSelector=( labelSelector=a=-b labelSelector=a%00( labelSelector=a+in+()`)
		}
		target += "&"
	}
	return method, target
}

// TestE2EOddTargetsAreReadAsTheClusterReadsThem lets us refuse a request, but never read it in another way.
func TestE2EOddTargetsAreReadAsTheClusterReadsThem(t *testing.T) {
	auditLog := filepath.Join(t.TempDir(), "audit.jsonl")
	cluster := kube.Start(t, "--token-auth-file="+testkit.File(t, "tokens.csv", tokens),
		"--audit-policy-file="+testkit.File(t, "audit.yaml", auditPolicy), "--audit-log-path="+auditLog, "--audit-log-maxsize=1000")
	apiserver := &gateway{t: t, address: strings.TrimPrefix(cluster.URL, "https://"), tls: &tls.Config{RootCAs: cluster.CA.Pool(), ServerName: "localhost"}}
	us := testkit.Start(t, "--authorization-mode=AlwaysAllow")

	const requests = 4000
	dice, lines, answers := world.NewDice(1), make([]string, requests), make([]testkit.Answer, requests)
	for i := range requests {
		method, target := oddRequest(dice)
		lines[i], answers[i] = method+" "+target, us.Send(testkit.RawRequest(method, target))
		// bob may do nothing, so no request changes the cluster or opens a watch.
		if answers[i].Status == http.StatusOK {
			apiserver.send(lines[i], "", asBob, fmt.Sprint("Audit-ID: ", answers[i].ID))
		}
	}
	us.Stop()
	logged := us.Decisions()

	compared := 0
	for text := range strings.Lines(string(testkit.Must(os.ReadFile(auditLog)))) {
		var event auditv1.Event
		testkit.Check(t, json.Unmarshal([]byte(text), &event))
		got, want := "", event.Verb
		if line := logged[string(event.AuditID)]; line.ResourceAttributes != nil {
			a := line.ResourceAttributes
			got = fmt.Sprintf("%s %q", a.Verb, []string{a.Group, a.Version, a.Namespace, a.Resource, a.Subresource, a.Name})
		} else if line.NonResourceAttributes != nil {
			got = line.NonResourceAttributes.Verb
		}
		if o := event.ObjectRef; o != nil {
			want += fmt.Sprintf(" %q", []string{o.APIGroup, o.APIVersion, o.Namespace, o.Resource, o.Subresource, o.Name})
		}
		if compared++; got != want {
			t.Errorf("%.300s, of %d bytes:\n got %.300s\nwant %.300s", event.RequestURI, len(event.RequestURI), got, want)
		}
	}
	passed := 0
	for i, answer := range answers {
		if answer.Status == http.StatusOK {
			passed++
		} else if answer.Status != http.StatusBadRequest {
			t.Errorf("%.300s: got %d", lines[i], answer.Status)
		}
	}
	if t.Logf("we read %d of %d, and refused the rest", passed, requests); compared != passed || passed < requests/2 || passed == requests {
		t.Errorf("the cluster audited %d", compared)
	}
}
