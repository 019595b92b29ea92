// Package envoy runs a real Envoy on loopback, for tests. It is $ENVOY, else
// the envoy on PATH, and a missing one fails the test.
package envoy

import (
	"cmp"
	"os"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

// Program is the path of the Envoy under test.
func Program(t testing.TB) string {
	t.Helper()
	return testkit.Program(t, cmp.Or(os.Getenv("ENVOY"), "envoy"))
}

// Bootstrap is the text of a configuration.
type Bootstrap string

// Read reads a shipped configuration.
func Read(t testing.TB, path string) Bootstrap {
	t.Helper()
	text, err := os.ReadFile(path)
	testkit.Check(t, err)
	return Bootstrap(text)
}

// Replace takes pairs of old and new text. It fails the test if an old one is not there.
func (b Bootstrap) Replace(t testing.TB, pairs ...string) Bootstrap {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if !strings.Contains(string(b), pairs[i]) {
			t.Fatalf("the bootstrap has no %q", pairs[i])
		}
	}
	return Bootstrap(strings.NewReplacer(pairs...).Replace(string(b)))
}

// Socket writes "host:port" as the fields of a socket_address.
func Socket(address string) string {
	host, port, _ := strings.Cut(address, ":")
	return "address: " + host + ", port_value: " + port
}

// Start runs Envoy until the test ends, and waits until it takes requests.
func Start(t testing.TB, bootstrap Bootstrap, args ...string) *testkit.Daemon {
	t.Helper()
	d := testkit.StartDaemon(t, Program(t), arguments(t, bootstrap, args)...)
	awaitWorkers(d)
	return d
}

func arguments(t testing.TB, bootstrap Bootstrap, more []string) []string {
	return testkit.Overriding([]string{
		"--config-path", testkit.File(t, "envoy.yaml", string(bootstrap)), "--disable-hot-restart", "--concurrency", "2", "--file-flush-interval-msec", "10",
	}, more...)
}

func awaitWorkers(d *testkit.Daemon) {
	d.WaitUntil("has started its workers", func() bool { return strings.Contains(d.Output.String(), "starting workers") })
}
