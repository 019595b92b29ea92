//go:build e2e

package console_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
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
		"--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--window-size=1280,900",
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

func quote[T any](value T) string { return string(testkit.Must(json.Marshal(value))) }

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

func (b *browser) waitFor(selector, text string) {
	b.t.Helper()
	testkit.Eventually(b.t, selector+" shows "+text, func() bool { return strings.Contains(strings.Join(b.texts(selector), "\n"), text) })
}

func (b *browser) element(selector string) string {
	b.t.Helper()
	const key = "element-6066-11e4-a52e-4f735466cecf" // The protocol's name for a reference.
	testkit.Eventually(b.t, selector+" is shown", func() bool { return len(b.texts(selector)) > 0 })
	return "/element/" + command[map[string]string](b, http.MethodPost, "/element", `{"using": "css selector", "value": `+quote(selector)+`}`)[key]
}

func (b *browser) click(selector string) { b.do(http.MethodPost, b.element(selector)+"/click", "{}") }

func (b *browser) write(selector, text string) {
	b.do(http.MethodPost, b.element(selector)+"/value", `{"text": `+quote(text)+`}`)
}

// errors returns the page's uncaught exceptions, failed loads and breaches of its content policy.
func (b *browser) errors() []struct{ Message string } {
	return command[[]struct{ Message string }](b, http.MethodPost, "/se/log", `{"type": "browser"}`)
}
