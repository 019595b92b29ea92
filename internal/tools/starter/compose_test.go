//go:build e2e

package starter_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

func TestE2EStarterComposeFile(t *testing.T) {
	dir, _ := initialize(t)
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), "docker-compose", "config", "--format", "json")
	cmd.Dir, cmd.Stderr = dir, &stderr
	resolved, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	var stack struct {
		Services map[string]struct {
			Image, User string
			Build       struct{ Context string }
			Ports       []struct {
				HostIP string `json:"host_ip"`
			}
		}
	}
	testkit.Check(t, json.Unmarshal(resolved, &stack))
	for name, service := range stack.Services {
		for _, port := range service.Ports {
			if name != "envoy" || port.HostIP != "127.0.0.1" {
				t.Errorf("%s publishes a port on %q; only envoy may, on 127.0.0.1", name, port.HostIP)
			}
		}
	}
	authz := stack.Services["authz"]
	if authz.Image != "" || !strings.Contains(read(authz.Build.Context, "Dockerfile"), "COPY") {
		t.Errorf("authz is not built from the user's binary: %+v", authz)
	}
	if owner := fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid()); authz.User != owner {
		t.Errorf("authz runs as %q, and so cannot read the tokens of %s", authz.User, owner)
	}
}
