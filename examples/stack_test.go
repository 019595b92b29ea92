//go:build e2e

// Package examples_test checks the Compose stack and the workflows with their
// own tools, docker-compose and actionlint. Neither needs a Docker engine.
package examples_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// service is the part of `docker-compose config` that these tests read.
type service struct {
	Ports []struct {
		HostIP string `json:"host_ip"`
	} `json:"ports"`
	Volumes []struct {
		Type     string `json:"type"`
		Source   string `json:"source"`
		ReadOnly bool   `json:"read_only"`
	} `json:"volumes"`
}

// run returns what a program on PATH printed. A missing program is a failure.
func run(t *testing.T, program string, args ...string) []byte {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, stdout, &stderr)
	}
	return stdout
}

func TestE2EComposeStack(t *testing.T) {
	var stack struct {
		Services map[string]service `json:"services"`
	}
	resolved := run(t, "docker-compose", "--file", "compose/compose.yaml", "config", "--format", "json")
	if err := json.Unmarshal(resolved, &stack); err != nil {
		t.Fatal(err)
	}
	for envoy, server := range map[string]string{"envoy": "authz", "edge": "shop-authz", "module": "module"} {
		if len(stack.Services[envoy].Ports) == 0 || len(stack.Services[server].Volumes) == 0 {
			t.Fatalf("want a port on %s and a mount on %s, got %+v", envoy, server, stack.Services)
		}
	}

	for name, service := range stack.Services {
		for _, port := range service.Ports {
			if name != "envoy" && name != "edge" && name != "module" || port.HostIP != "127.0.0.1" {
				t.Errorf("%s publishes a port on %q; only an Envoy may, on 127.0.0.1", name, port.HostIP)
			}
		}
		for _, volume := range service.Volumes {
			if volume.Type != "bind" {
				continue
			}
			// A mounted file does not follow a rename, so it would never reload.
			if info, err := os.Stat(volume.Source); err != nil || !info.IsDir() {
				t.Errorf("%s mounts %s, which is not a directory", name, volume.Source)
			}
			if !volume.ReadOnly {
				t.Errorf("%s can write to %s", name, volume.Source)
			}
		}
	}
}

func TestE2EWorkflowsPassActionlint(t *testing.T) {
	workflows, err := filepath.Glob("../.github/workflows/*.y*ml")
	if err != nil || len(workflows) == 0 {
		t.Fatalf("found workflows %v, error %v", workflows, err)
	}
	run(t, "actionlint", workflows...)
}
