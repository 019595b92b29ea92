//go:build e2e

package e2e_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

// composeService is a service as "docker-compose config" prints it.
type composeService struct {
	Image   string
	Build   struct{ Context string }
	Command []string
	Volumes []struct{ Type, Source, Target string }
	Ports   []struct {
		Target    int
		Published string
	}
	Networks  map[string]struct{ Aliases []string }
	DependsOn map[string]struct{} `json:"depends_on"`
}

// composeStack is a Compose file whose services run as plain processes.
type composeStack struct {
	services map[string]composeService
	// volumes gives the directory of each named volume.
	volumes map[string]string
	running map[string]runningService
	// published gives the loopback address that stands for each published port.
	published localPorts
}

type runningService struct {
	ports localPorts
	// stop is nil for a service that no test stops.
	stop func()
}

// composeUp starts the stack in dir. The variables are "NAME=value", and none of the developer's own apply.
func composeUp(t *testing.T, dir string, variables ...string) *composeStack {
	t.Helper()
	config := exec.Command("docker-compose", "config", "--format", "json")
	config.Dir, config.Env = dir, append(variables, "PATH="+os.Getenv("PATH"), "HOME="+t.TempDir())
	var file struct {
		Services map[string]composeService
		Volumes  map[string]struct{}
	}
	testkit.Check(t, json.Unmarshal([]byte(printedBy(t, config)), &file))
	s := &composeStack{file.Services, map[string]string{}, map[string]runningService{}, localPorts{}}
	for name := range file.Volumes {
		s.volumes[name] = testkit.SocketDir(t)
	}
	for name := range s.services {
		s.start(t, name)
	}
	return s
}

// start starts a service after those that it depends on.
func (s *composeStack) start(t *testing.T, name string) {
	if _, started := s.running[name]; started {
		return
	}
	service := s.services[name]
	for dependency := range service.DependsOn {
		s.start(t, dependency)
	}
	var running runningService
	switch process := s.process(name); {
	case service.Build.Context != "":
		server, ports := process.serve(t)
		printedBy(t, testkit.Command(t, "healthcheck", "--admin-addr", server.AdminAddress))
		running = runningService{ports, func() { server.Stop() }}
	case strings.HasPrefix(service.Image, "envoyproxy/envoy:"):
		running.ports = process.runEnvoy(t, s.peers(service))
	case strings.HasPrefix(service.Image, "traefik/whoami:"):
		running.ports = localPorts{strings.TrimPrefix(service.Command[0], "--port="): startWhoami(t)}
	case len(service.Command) == 2 && service.Command[0] == "sh":
		process.runScript(t)
	default:
		t.Fatalf("no plain process stands for the service %s", name)
	}
	s.running[name] = running
	for _, port := range service.Ports {
		address, open := running.ports[fmt.Sprint(port.Target)]
		if !open {
			t.Fatalf("%s publishes the port %d, but listens on %v", name, port.Target, running.ports)
		}
		s.published[port.Published] = address
	}
}

func (s *composeStack) process(name string) plainProcess {
	process := plainProcess{args: s.services[name].Command, mounts: map[string]string{}}
	for _, volume := range s.services[name].Volumes {
		process.mounts[volume.Target] = volume.Source
		if volume.Type == "volume" {
			process.mounts[volume.Target] = s.volumes[volume.Source]
		}
	}
	return process
}

// peers are the ports of the service's dependencies, under the names that they have on a shared network.
func (s *composeStack) peers(service composeService) map[string]string {
	peers := map[string]string{}
	for name := range service.DependsOn {
		for network, attachment := range s.services[name].Networks {
			if _, shared := service.Networks[network]; !shared {
				continue
			}
			for _, host := range append(attachment.Aliases, name) {
				for port, address := range s.running[name].ports {
					peers[host+":"+port] = address
				}
			}
		}
	}
	return peers
}
