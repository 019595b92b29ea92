//go:build e2e

package e2e_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

// composeService is a service as "docker-compose config" prints it.
type composeService struct {
	Image       string
	Build       struct{ Context, Dockerfile string }
	Command     []string
	Environment map[string]string
	Volumes     []struct{ Type, Source, Target string }
	Ports       []struct {
		Target    int
		Published string
	}
	Networks    map[string]struct{ Aliases []string }
	NetworkMode string              `json:"network_mode"`
	DependsOn   map[string]struct{} `json:"depends_on"`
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
	// output is nil for a service that is not an Envoy.
	output *testkit.Output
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
		if !s.sharesLoopback(name, dependency) {
			s.start(t, dependency)
		}
	}
	// Docker starts these afterwards, but here Envoy must be told their addresses.
	for guest := range s.services {
		if s.sharesLoopback(guest, name) {
			s.start(t, guest)
		}
	}
	var running runningService
	switch process := s.process(t, name); {
	case strings.HasPrefix(service.Image, "envoyproxy/envoy:") || service.Build.Dockerfile == "envoy.Dockerfile":
		daemon, ports := process.runEnvoy(t, s.peers(name))
		running = runningService{ports: ports, output: &daemon.Output}
	case service.Build.Context != "":
		server, ports := process.serve(t)
		printedBy(t, testkit.Command(t, "healthcheck", "--admin-addr", server.AdminAddress))
		running = runningService{ports: ports, stop: func() { server.Stop() }}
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

func (s *composeStack) sharesLoopback(guest, host string) bool {
	return s.services[guest].NetworkMode == "service:"+host
}

func (s *composeStack) process(t *testing.T, name string) plainProcess {
	service := s.services[name]
	process := plainProcess{args: service.Command, mounts: map[string]string{}}
	if service.Command == nil {
		process = imageOf(t, filepath.Join(service.Build.Context, service.Build.Dockerfile))
	}
	for variable, value := range service.Environment {
		process.env = append(process.env, variable+"="+value)
	}
	for _, volume := range service.Volumes {
		process.mounts[volume.Target] = volume.Source
		if volume.Type == "volume" {
			process.mounts[volume.Target] = s.volumes[volume.Source]
		}
	}
	return process
}

// peers are the ports of the service's dependencies, under the names that they have on a shared network,
// and those on its own loopback.
func (s *composeStack) peers(of string) map[string]string {
	service, peers := s.services[of], map[string]string{}
	for guest, running := range s.running {
		if s.sharesLoopback(guest, of) {
			for port, address := range running.ports {
				peers["127.0.0.1:"+port] = address
			}
		}
	}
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
