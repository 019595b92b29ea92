//go:build e2e

package e2e_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/kube"
)

// downloadModule returns the directory of a Go module that holds CRDs. The hash is as go.sum would have it.
func downloadModule(t *testing.T, name, hash string) string {
	download := exec.Command("go", "mod", "download", "-json", name)
	// Outside our module, which must not come to depend on it.
	download.Dir = t.TempDir()
	var module struct{ Dir, Sum string }
	testkit.Check(t, json.Unmarshal([]byte(printedBy(t, download)), &module))
	if module.Sum != hash {
		t.Fatalf("%s has the hash %s, want %s", name, module.Sum, hash)
	}
	return module.Dir
}

func gatewayAPICRDs(t *testing.T) string {
	// 1.7 needs Go 1.27.
	return filepath.Join(downloadModule(t, "sigs.k8s.io/gateway-api@v1.6.3", "h1:lKpJa5bGlraC/QeACvCpsHLdmO6y0iKfzVl6gzaFEYc="), "config", "crd")
}

func TestSchemaOfGatewayAPIAcceptsTheExample(t *testing.T) {
	const path = "../../examples/proxies/gateway-api/route.yaml"
	crds := gatewayAPICRDs(t)
	example, cluster := string(testkit.Must(os.ReadFile(path))), kube.Start(t)
	for _, namespace := range []string{"shop", "kube-extauthz"} {
		cluster.MustKubectl("create", "namespace", namespace)
	}
	install := func(channel string) {
		for _, resource := range []string{"httproutes", "referencegrants"} {
			file := filepath.Join(crds, channel, "gateway.networking.k8s.io_"+resource+".yaml")
			// Server-side, as a CRD this large does not fit in kubectl's annotation.
			cluster.MustKubectl("apply", "--server-side", "--filename", file)
			cluster.MustKubectl("wait", "--for=jsonpath={.status.conditions[?(@.type==\"Established\")].status}=True", "--filename", file)
		}
	}
	// refusal is empty if the server would accept the manifests.
	refusal := func(manifests, validation string) string {
		_, stderr, code := cluster.Kubectl("create", "--dry-run=server", "--validate="+validation, "--filename", testkit.File(t, "route.yaml", manifests))
		if code == 0 {
			return ""
		}
		return stderr
	}

	// Were the unknown filter merely dropped, the route would serve unchecked.
	install("standard")
	if got := refusal(example, "ignore"); !strings.Contains(got, `Unsupported value: "ExternalAuth"`) {
		t.Errorf("the standard channel does not refuse the filter: %q", got)
	}

	install("experimental")
	testkit.Eventually(t, "the experimental schema is in force", func() bool { return !strings.Contains(refusal(example, "ignore"), `"ExternalAuth"`) })
	for _, fault := range []struct{ old, new, want string }{
		{"grpc: {}", "grpc: {allowedHeader: [authorization]}", "unknown field"},
		{"protocol: GRPC", "protocol: gRPC", `Unsupported value: "gRPC"`},
		{"kind: HTTPRoute, namespace: shop", "kind: HTTPRoute", "namespace: Required value"},
		// The CRD's CEL rules find these two.
		{"grpc: {}", "", "grpc must be specified"},
		{", port: 9191", "", "Must have port for Service reference"},
	} {
		if got := refusal(strings.Replace(example, fault.old, fault.new, 1), "strict"); !strings.Contains(got, fault.want) {
			t.Errorf("with %q for %q: got %q, want %q", fault.new, fault.old, got, fault.want)
		}
	}
	cluster.MustKubectl("apply", "--validate=strict", "--warnings-as-errors", "--filename", path)

	// The schema also admits a rule with no check, a check that sees only some headers, and a grant for something else.
	stored := func(kind, namespace, template string) string {
		return cluster.MustKubectl("get", kind, "--namespace", namespace, "--output=jsonpath="+template)
	}
	const filters = `[{"externalAuth":{"backendRef":{"group":"","kind":"Service","name":"kube-extauthz","namespace":"kube-extauthz","port":9191},` +
		`"grpc":{},"protocol":"GRPC"},"type":"ExternalAuth"}]`
	for rule := range strings.SplitSeq(strings.TrimSuffix(stored("httproutes", "shop", `{range .items[*].spec.rules[*]}{.filters};{end}`), ";"), ";") {
		if rule != filters {
			t.Errorf("a rule has the filters %q, want %q", rule, filters)
		}
	}
	const grant = `{"from":[{"group":"gateway.networking.k8s.io","kind":"HTTPRoute","namespace":"shop"}],"to":[{"group":"","kind":"Service","name":"kube-extauthz"}]}`
	if got := stored("referencegrants", "kube-extauthz", "{.items[*].spec}"); got != grant {
		t.Errorf("the grant is %s, want %s", got, grant)
	}
}
