//go:build e2e

package console_test

import (
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

func TestE2EConsoleInChromium(t *testing.T) {
	const markup = `<img src=x onerror=alert(1)><b id=injected>`
	s, b := start(t, testkit.TrustHeaders()...), startBrowser(t)
	shownAsText := func(selector string) {
		t.Helper()
		b.waitFor(selector, markup)
		if made := b.texts("main img, #banner img, #injected"); len(made) > 0 {
			t.Errorf("%s: a name became %d elements", selector, len(made))
		}
	}
	b.open(s.url)
	b.waitFor("#decisions-note", "No decisions yet")

	s.Status("GET", devPods, testkit.As(markup)...)
	s.Status("GET", devPods, testkit.As("reader")...)
	refusal := s.Send(testkit.Request("GET", prodPods, testkit.As("reader")...))
	b.waitFor("#decisions-note", "Showing 3 of 3")
	b.click("#decisions tbody tr:last-child")
	shownAsText("#decisions")
	shownAsText("#decision-why")
	b.write("#outcome", "Refused")
	b.waitFor("#decisions-note", "Showing 2 of 3")
	b.write("#filter", refusal.ID)
	b.waitFor("#decisions-note", "Showing 1 of 3")
	b.click("#decisions tbody tr")
	b.waitFor("#decision-why .misses", "RoleBinding dev/reader-view")
	b.waitFor("#decision-why .grant", "namespace: prod")

	b.click(`nav [href="#try"]`)
	b.write("#try [name=target]", devPods)
	b.write("#try [name=user]", "reader")
	b.click("#try button")
	b.waitFor("#try-why h2", "Allowed")

	b.click(`nav [href="#access"]`)
	b.write("#matrix-query [name=namespace]", "dev")
	b.waitFor(".matrix", "User reader")
	testkit.Write(t, s.policy, testkit.Bind(markup, "view", "dev"))
	shownAsText(".matrix")
	b.click(".matrix tbody tr:nth-child(2) .verb.allowed")
	b.waitFor("#matrix-why h2", "Allowed")
	shownAsText("#matrix-why")

	testkit.Write(t, s.policy, `{apiVersion: kube-extauthz/v1, kind: Grant, metadata: {name: g}, spec: {subjects: [{kind: User, name: reader}],
  roleRef: {kind: ClusterRole, name: view}, namespaces: [dev], sourceRanges: [10.0.0.0/8], condition: 'request.user != "`+markup+`"'}}`)
	b.waitFor(`.matrix .verb.terms[title*="from 10.0.0.0/8, if request.user"]`, "g")
	b.click(".matrix .verb.terms")
	b.waitFor("#matrix-why .misses", "the client's address is unknown")
	b.click(`nav [href="#try"]`)
	b.write("#try [name=clientAddress]", "10.1.2.3")
	b.write("#try [name=at]", "2027-01-04T12:00:00Z")
	b.click("#try button")
	b.waitFor("#try-why", "at 2027-01-04T12:00:00Z, from 10.1.2.3")
	shownAsText("#try-why")

	testkit.Write(t, s.policy, testkit.ClusterRole(markup, "{}"))
	b.waitFor("#banner", "The last reload failed")
	b.click("#summary")
	shownAsText("#view-policy")
	if errs := b.errors(); len(errs) > 0 {
		t.Errorf("the browser reported %q", errs)
	}

	s.Stop()
	b.waitFor("#banner", "The server does not answer")
}
