//go:build e2e

package console_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

// browser is headless Chromium, driven by the WebDriver protocol.
type browser struct {
	t   *testing.T
	url string
}

func startBrowser(t *testing.T) *browser {
	chromium, err := exec.LookPath("chromium")
	testkit.Check(t, err)
	var output testkit.Output
	driver := exec.Command("chromedriver", "--port=0")
	driver.Stdout, driver.Stderr, driver.WaitDelay = &output, &output, time.Second
	testkit.Check(t, driver.Start())
	t.Cleanup(func() {
		_ = driver.Process.Kill()
		_ = driver.Wait()
	})
	var port []string
	testkit.Eventually(t, "chromedriver listens", func() bool {
		port = regexp.MustCompile(`successfully on port (\d+)\.`).FindStringSubmatch(output.String())
		return port != nil
	})

	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--disable-dev-shm-usage", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost", "--window-size=1280,900",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // Chromium's sandbox does not start as root.
	}
	b := &browser{t, "http://127.0.0.1:" + port[1] + "/session"}
	b.url += "/" + command[struct{ SessionID string }](b, http.MethodPost, "", `{"capabilities": {"alwaysMatch": {
		"goog:loggingPrefs": {"browser": "SEVERE"}, "goog:chromeOptions": {"binary": `+quote(chromium)+`, "args": `+quote(args)+`}}}}`).SessionID
	t.Cleanup(func() { b.do(http.MethodDelete, "", "") })
	return b
}

func command[T any](b *browser, method, path, body string) T {
	b.t.Helper()
	client := http.Client{Timeout: 2 * testkit.Patience}
	response, err := client.Do(testkit.Must(http.NewRequest(method, b.url+path, bytes.NewBufferString(body))))
	testkit.Check(b.t, err)
	defer func() { _ = response.Body.Close() }()
	var answer struct{ Value T }
	if text := testkit.Must(io.ReadAll(response.Body)); response.StatusCode != http.StatusOK || json.Unmarshal(text, &answer) != nil {
		b.t.Fatalf("%s %s: %.400s", path, body, text)
	}
	return answer.Value
}

func (b *browser) do(method, path, body string) {
	b.t.Helper()
	command[json.RawMessage](b, method, path, body)
}

func (b *browser) open(url string) { b.do(http.MethodPost, "/url", `{"url": `+quote(url)+`}`) }

// texts returns what each visible element of a selector shows.
func (b *browser) texts(selector string) []string {
	const script = `return [...document.querySelectorAll(arguments[0])].filter((e) => e.checkVisibility()).map((e) => e.innerText)`
	return command[[]string](b, http.MethodPost, "/execute/sync", `{"script": `+quote(script)+`, "args": [`+quote(selector)+`]}`)
}

func (b *browser) text(selector string) string { return strings.Join(b.texts(selector), "\n") }

func (b *browser) waitFor(selector string, texts ...string) {
	b.t.Helper()
	var shown string
	defer func() {
		if b.t.Failed() {
			b.t.Logf("%s shows: %.1500s", selector, shown)
		}
	}()
	testkit.Eventually(b.t, selector+" shows "+strings.Join(texts, " and "), func() bool {
		shown = b.text(selector)
		return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(shown, text) })
	})
}

func (b *browser) expectNo(selector, text string) {
	b.t.Helper()
	if shown := b.text(selector); strings.Contains(shown, text) {
		b.t.Errorf("%s shows %q: %s", selector, text, shown)
	}
}

// waitInSight waits until the selector's first element starts on the screen, below the page's header.
func (b *browser) waitInSight(selector string) {
	b.t.Helper()
	testkit.Eventually(b.t, selector+" is in sight", func() bool {
		return evaluate[bool](b, `((top) => top >= document.querySelector("#frame").offsetHeight && top < innerHeight - 40)(
			document.querySelector(`+quote(selector)+`)?.getBoundingClientRect().top)`)
	})
}

func (b *browser) resize(width, height int) {
	b.do(http.MethodPost, "/goog/cdp/execute", fmt.Sprintf(
		`{"cmd": "Emulation.setDeviceMetricsOverride", "params": {"width": %d, "height": %d, "deviceScaleFactor": 1, "mobile": false}}`, width, height))
}

// evaluate returns the value of a JavaScript expression.
func evaluate[T any](b *browser, expression string) T {
	b.t.Helper()
	return command[T](b, http.MethodPost, "/execute/sync", `{"script": `+quote("return "+expression)+`, "args": []}`)
}

// The protocol's codes for keys.
const tab, enter, right, down = "\ue004", "\ue007", "\ue014", "\ue015"

// press sends keys to whatever has the focus.
func (b *browser) press(keys ...string) {
	for _, key := range keys {
		b.do(http.MethodPost, "/actions", `{"actions": [{"type": "key", "id": "keys", "actions": [
			{"type": "keyDown", "value": `+quote(key)+`}, {"type": "keyUp", "value": `+quote(key)+`}]}]}`)
	}
}

func (b *browser) address() string { return command[string](b, http.MethodGet, "/url", "") }
func (b *browser) reload()         { b.do(http.MethodPost, "/refresh", "{}") }
func (b *browser) back()           { b.do(http.MethodPost, "/back", "{}") }

// inAnotherTab hides the page while steps run. The other tab shares no storage with it.
func (b *browser) inAnotherTab(steps func()) {
	first := command[string](b, http.MethodGet, "/window", "")
	b.do(http.MethodPost, "/window", `{"handle": `+quote(command[struct{ Handle string }](b, http.MethodPost, "/window/new", `{"type": "tab"}`).Handle)+`}`)
	steps()
	b.do(http.MethodDelete, "/window", "")
	b.do(http.MethodPost, "/window", `{"handle": `+quote(first)+`}`)
}

// run is a subtest. It leaves its servers' pages, whose polls would fail once those stop.
func (b *browser) run(name string, test func(*testing.T, *browser)) {
	b.t.Run(name, func(t *testing.T) {
		b := &browser{t, b.url}
		defer b.open("about:blank")
		test(t, b)
		for _, e := range b.errors() {
			if !strings.Contains(e.Message, "net::ERR_") {
				t.Errorf("the browser reported %s", e.Message)
			}
		}
	})
}

func (b *browser) element(selector string) string {
	b.t.Helper()
	const key = "element-6066-11e4-a52e-4f735466cecf" // The protocol's name for a reference.
	testkit.Eventually(b.t, selector+" is shown", func() bool { return len(b.texts(selector)) > 0 })
	return "/element/" + command[map[string]string](b, http.MethodPost, "/element", `{"using": "css selector", "value": `+quote(selector)+`}`)[key]
}

func (b *browser) click(selector string) { b.do(http.MethodPost, b.element(selector)+"/click", "{}") }

// write replaces what a field holds.
func (b *browser) write(selector, text string) {
	b.do(http.MethodPost, b.element(selector)+"/clear", "{}")
	b.do(http.MethodPost, b.element(selector)+"/value", `{"text": `+quote(text)+`}`)
}

// paste is write in one step.
func (b *browser) paste(selector, text string) {
	evaluate[int](b, `(document.querySelector(`+quote(selector)+`).select(), 0)`)
	b.do(http.MethodPost, "/goog/cdp/execute", `{"cmd": "Input.insertText", "params": {"text": `+quote(text)+`}}`)
}

// errors returns the page's uncaught exceptions, failed loads and breaches of its content policy.
func (b *browser) errors() []struct{ Message string } {
	return command[[]struct{ Message string }](b, http.MethodPost, "/se/log", `{"type": "browser"}`)
}
