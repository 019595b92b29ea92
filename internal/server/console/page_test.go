//go:build e2e

package console_test

import (
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

func TestE2EConsoleInChromium(t *testing.T) {
	t.Parallel()
	b := startBrowser(t)
	b.run("a tour with markup in names", testTour)
	b.run("addresses", testAddresses)
	b.run("the decision list", testDecisionList)
	b.run("the matrix by keyboard", testMatrixByKeyboard)
	b.run("a trial with scopes", testScopes)
}

func testScopes(t *testing.T, b *browser) {
	b.open(serveScopedPods(t).url)
	b.click("[data-views=try]")
	b.write("#trial [name=target]", "/pods")
	b.write("#trial [name=user]", "reader")
	b.click("#trial button")
	b.waitFor("#try-why", "the token lacks the scope pull")
	b.write("#trial [name=scopes]", " push  pull")
	b.click("#trial button")
	b.reload()
	b.waitFor("#try-why h2", "Allowed")
}

func testTour(t *testing.T, b *browser) {
	const markup = `<img src=x onerror=alert(1)><b id=injected>`
	s := start(t, testkit.TrustHeaders("--emulated-version=1.36")...)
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
	b.click("#decision-list tbody tr:last-child")
	shownAsText("#decision-list")
	shownAsText("#decision-why")
	b.click("#filter")
	b.press(tab, down, down)
	b.waitFor("#decisions-note", "Showing 2 of 3")
	b.write("#filter", refusal.ID)
	b.waitFor("#decisions-note", "Showing 1 of 3")
	b.click("#decision-list tbody tr")
	b.waitFor("#decision-why .misses", "RoleBinding dev/reader-view")
	b.waitFor("#decision-why .grant", "namespace: prod")

	b.click(`[data-views=try]`)
	b.write("#trial [name=target]", devPods)
	b.write("#trial [name=user]", "reader")
	b.click("#trial button")
	b.waitFor("#try-why h2", "Allowed")

	b.click(`header [data-views~=access]`)
	b.click("#view-access [data-views=matrix]")
	b.write("#matrix-query [name=namespace]", "dev")
	b.waitFor(".matrix", "User reader")
	testkit.Write(t, s.policy, testkit.Bind(markup, "view", "dev"))
	shownAsText(".matrix")
	b.click(".matrix tbody tr:nth-child(2) .verb.allowed")
	b.waitFor("#matrix-explanation h2", "Allowed")
	shownAsText("#matrix-why")

	b.click("#matrix-mark a")
	shownAsText("#access-answer")
	b.click("#access-answer tbody tr:last-child a")
	b.waitFor("#access-answer h2", "What")
	shownAsText("#access-answer")
	evaluate[int](b, "(scrollTo(0, 0), 0)") // The page has moved to the answer, and the tabs lie under the header.
	b.click("#view-access [data-views=matrix]")

	testkit.Write(t, s.policy, `{apiVersion: kube-extauthz.github.io/v1, kind: Grant, metadata: {name: g}, spec: {subjects: [{kind: User, name: reader}],
  roleRef: {kind: ClusterRole, name: view}, namespaces: [dev], sourceRanges: [10.0.0.0/8], condition: 'request.user != "`+markup+`"'}}`)
	b.waitFor(`.matrix .verb.terms[title*="from 10.0.0.0/8, if request.user"]`, "g")
	b.click(".matrix .verb.terms")
	b.waitFor("#matrix-explanation .misses", "the client's address is unknown")
	b.click(`[data-views=try]`)
	b.write("#trial [name=clientAddress]", "10.1.2.3")
	b.write("#trial [name=at]", "2027-01-04T12:00:00Z")
	b.click("#trial button")
	b.waitFor("#try-why", "at 2027-01-04T12:00:00Z, from 10.1.2.3")
	shownAsText("#try-why")

	testkit.Write(t, s.policy, testkit.ClusterRole(markup, "{}"))
	b.waitFor("#banner", "The last reload failed")
	b.click("#summary")
	shownAsText("#view-policy")
	b.waitFor("#view-policy", "Kubernetes 1.36")
}

func testAddresses(t *testing.T, b *browser) {
	s := start(t, testkit.TrustHeaders()...)
	refusal := s.Send(testkit.Request("GET", prodPods, testkit.As("reader")...))
	s.Status("GET", devPods, testkit.As("reader")...)
	b.open(s.url)
	b.write("#filter", "namespace:prod")
	b.waitFor("#decisions-note", "Showing 1 of 2")
	b.click("#decision-list tbody tr")
	decisionIsShown := func() {
		t.Helper()
		b.waitFor("#decision-why", refusal.ID)
		b.waitFor("#decisions-note", "Showing 1 of 2")
		b.waitFor("#decision-list [aria-current]", prodPods)
	}
	decision := b.address()
	b.reload()
	decisionIsShown()

	b.click("[data-views=try]")
	b.write("#trial [name=target]", devPods)
	b.write("#trial [name=user]", "reader")
	b.write("#trial [name=headers]", "x-key: s3cr3t")
	b.click("#trial button")
	b.reload()
	b.waitFor("#try-why h2", "Allowed")
	trial := b.address()
	if headers := evaluate[string](b, `document.querySelector("[name=headers]").value`); strings.Contains(trial, "s3cr3t") || headers != "x-key: s3cr3t" {
		t.Errorf("the address is %s, and the headers %q", trial, headers)
	}
	b.back()
	b.back()
	decisionIsShown()

	chat := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `<html><a href="%s">Look at this</a>`, html.EscapeString(strings.Replace(decision, "127.0.0.1", "localhost", 1)))
	}))
	defer chat.Close()
	b.inAnotherTab(func() {
		b.open(chat.URL)
		b.click("a")
		decisionIsShown()
		b.open(trial)
		b.waitFor("#try-why", "had headers or a body")
		b.open(s.url + "/#decisions?id=0123")
		b.waitFor("#decision-why", "does not hold the decision 0123")
	})

	b.open(s.url + "/#matrix?namespace=dev&resource=pods&subject=reader")
	b.click(".matrix .verb.allowed")
	b.reload()
	b.waitFor("#matrix-why", "User reader: get pods", "RoleBinding dev/reader-view")
}

func testDecisionList(t *testing.T, b *browser) {
	const account = "system:serviceaccount:a-rather-long-namespace:deployer-for-the-"
	s := start(t, testkit.TrustHeaders()...)
	s.Status("GET", "/first", testkit.As("developer")...)
	s.Status("GET", "/second", testkit.As("ann", "developers")...)
	s.Status("GET", devPods, testkit.As("reader")...)
	s.Status("GET", "/east", testkit.As(account+"east")...)
	b.open(s.url)
	b.waitFor("#decision-list .user", "deployer-for-the-east")
	if evaluate[bool](b, `[...document.querySelectorAll("td.user")].some((cell) => cell.scrollWidth > cell.clientWidth)`) {
		t.Error("a name is cut short")
	}
	for filter, want := range map[string]int{
		"developer": 2, "user:developer": 1, "group:developers": 1, "outcome:forbidden": 3, "outcome:allowed user:reader": 1, "user:system:serviceaccount:*": 1, "status:401": 0,
	} {
		if b.write("#filter", filter); len(b.texts("#decision-list tbody tr")) != want {
			t.Errorf("%s: want %d rows, got %q", filter, want, b.texts("#decision-list tbody tr"))
		}
	}

	b.write("#filter", "get")
	b.press(tab, tab, tab, down, down, enter)
	b.waitFor("#decision-why h2", "/second")
	const chosenTop = `document.querySelector("tr[aria-current]:focus")?.getBoundingClientRect().top`
	before := evaluate[float64](b, chosenTop)
	for range 30 {
		s.Status("GET", devPods, testkit.As("reader")...)
	}
	b.waitFor("#pause", "30 new")
	if after := evaluate[float64](b, chosenTop); before == 0 || after != before {
		t.Errorf("the chosen row, with the focus, moved from %v to %v", before, after)
	}
	b.press(tab)
	b.waitFor("#decision-why:focus-within", "/second")
	b.expectContrast()
	b.click("#pause")
	b.waitFor("#decisions-note", "Showing 34 of 34")
}

func testMatrixByKeyboard(t *testing.T, b *browser) {
	s := start(t)
	b.open(s.url + "/#matrix?namespace=dev&subject=reader")
	b.waitFor(".matrix", "User reader")
	if stops := evaluate[int](b, `[...document.querySelectorAll(".matrix *")].filter((e) => e.tabIndex >= 0).length`); stops != 1 {
		t.Errorf("the matrix has %d Tab stops", stops)
	}
	b.click("#matrix-query [name=resource]")
	b.press(tab, tab, tab, right, right, enter) // The first two pass the namespaces' buttons.
	b.waitFor("#matrix-mark h2", "User reader: list")
	testkit.Write(t, s.policy, testkit.Bind("reader", "view", "dev")+testkit.Bind("a-reader", "view", "dev"))
	b.waitFor(".matrix", "User a-reader")
	b.waitFor(".matrix tr:last-child .verb[aria-current]:focus", "l")
}

// expectContrast holds all text on the page to WCAG AA's 4.5, in both colour schemes.
func (b *browser) expectContrast() {
	b.t.Helper()
	const faint = `(() => {
		const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
		const luminance = (colours) => {
			for (canvas.fillStyle of colours) canvas.fillRect(0, 0, 1, 1);
			const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((v) => (v /= 255) <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4);
			return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
		};
		const behind = (e) => (e ? [...behind(e.parentElement), getComputedStyle(e).backgroundColor] : []);
		return [...document.querySelectorAll("body *")].filter((e) => e.checkVisibility() && [...e.childNodes].some((n) => n.data?.trim())).flatMap((e) => {
			const ratio = luminance(behind(e)) / luminance([...behind(e), getComputedStyle(e).color]);
			return Math.max(ratio, 1 / ratio) < 4.5 ? [e.tagName + "." + e.className + " " + ratio] : [];
		});
	})()`
	for _, scheme := range []string{"dark", "light"} {
		b.do(http.MethodPost, "/goog/cdp/execute", `{"cmd": "Emulation.setEmulatedMedia", "params": {"features": [{"name": "prefers-color-scheme", "value": "`+scheme+`"}]}}`)
		if found := evaluate[[]string](b, faint); len(found) > 0 {
			b.t.Errorf("too faint when %s: %q", scheme, slices.Compact(found))
		}
	}
}
