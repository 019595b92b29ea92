//go:build e2e

package e2e_test

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/envoy"
)

// runToItsEnd is for an Envoy that does not go on to serve.
func (s shipped) runToItsEnd(t *testing.T, args ...string) (output string, exitCode int) {
	t.Helper()
	return envoy.RunWithModule(t, moduleLibrary, s.render(s.newGateway(t), testkit.FreeAddress()), args...)
}

func TestEnvoyModuleStopsAStartWithTheError(t *testing.T) {
	t.Parallel()
	envoy.NeedModule(t)
	const good = "--authorization-mode=AlwaysDeny"
	badPolicy := "--policy=" + testkit.File(t, "rbac.yaml", testkit.ClusterRole("r", "{resourceName: [a]}"))
	_, servesError, _ := testkit.Run(t, "serve", "--grpc-addr=127.0.0.1:0", "--admin-addr=", badPolicy)
	if !strings.Contains(servesError, "rbac.yaml:5:") {
		t.Fatalf("serve says %q", servesError)
	}
	badContext := strings.Replace(moduleSnippet("typed_per_filter_config:"), "context:", "contxt:", 1)
	for name, test := range map[string]struct {
		envoy shipped
		says  string
	}{
		"a policy":        {module().withFlags(badPolicy), servesError},
		"a flag":          {module().withFlags(good, "--polcy=a"), "unknown flag: --polcy"},
		"a key":           {module().inModule("maxBodySize: 1").withFlags(good), `unknown field "maxBodySize"`},
		"a route's value": {module().below(`domains: ["*"]`, badContext).withFlags(good), `unknown field "contxt"`},
	} {
		for _, mode := range []string{"serve", "validate"} {
			if output, code := test.envoy.runToItsEnd(t, "--mode", mode, "--log-level", "error"); code != 1 || !strings.Contains(output, test.says) {
				t.Errorf("%s, with --mode %s: Envoy exited with %d, want 1 and %q in\n%s", name, mode, code, test.says, output)
			}
		}
	}
}

func TestEnvoyModuleOpensNothingToValidate(t *testing.T) {
	t.Parallel()
	envoy.NeedModule(t)
	taken, log := testkit.Must(net.Listen("tcp", "127.0.0.1:0")), filepath.Join(t.TempDir(), "decisions.jsonl")
	defer taken.Close() //nolint:errcheck // It only holds a port.
	s := module().withFlags(shopFlags(t, testkit.File(t, "rbac.yaml", orderRoles()), "--admin-addr="+taken.Addr().String(), "--decision-log="+log)...)
	output, code := s.runToItsEnd(t, "--mode", "validate")
	if _, err := os.Stat(log); code != 0 || err == nil {
		t.Errorf("Envoy exited with %d, and the log's error is %v:\n%s", code, err, output)
	}
	if output, code := s.runToItsEnd(t, "--log-level", "error"); code != 1 || !strings.Contains(output, "address already in use") {
		t.Errorf("to serve, Envoy exited with %d:\n%s", code, output)
	}
}

// "make long-checks" runs this with the release before.
func TestEnvoyModuleSaysWhichEnvoyItNeeds(t *testing.T) {
	t.Parallel()
	want, mode := 1, "serve"
	if envoy.TakesModule(t) {
		want, mode = 0, "validate"
	}
	output, code := module().withFlags("--authorization-mode=AlwaysDeny").runToItsEnd(t, "--mode", mode, "--log-level", "error")
	if code != want || strings.Contains(output, "the module needs Envoy 1.40") != (want == 1) {
		t.Errorf("Envoy exited with %d, want %d:\n%s", code, want, output)
	}
}
