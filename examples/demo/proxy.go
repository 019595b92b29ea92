package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"os/exec"
	"strings"
)

const (
	bootstrapFile = "envoy/sidecar.yaml"

	userHeader = "X-Remote-User"
	forgedUser = "admin"
	// echoedHeader is on each answer of the backend. It holds the user that the backend was given.
	echoedHeader = "X-Backend-Saw"
)

// proxy is a running Envoy, and the backend behind it.
type proxy struct {
	*process
	url     string
	backend *httptest.Server
}

// startProxy returns once Envoy gets answers from the server. The caller must finish it.
func startProxy(ctx context.Context, binary string, s *server) (_ *proxy, err error) {
	p := &proxy{backend: httptest.NewServer(http.HandlerFunc(echo))}
	defer func() {
		if err != nil {
			p.backend.Close()
		}
	}()
	// Envoy could pick a free port itself, but only an admin listener would tell which.
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p.url = "http://" + free.Addr().String()
	config := s.path("envoy.yaml")
	if err := errors.Join(free.Close(), writeBootstrap(config, free.Addr(), p.backend.Listener.Addr(), s.path("grpc.sock"))); err != nil {
		return nil, err
	}
	cmd := exec.Command(binary, "--config-path", config, "--disable-hot-restart", "--concurrency", "1", "--log-level", "warn")
	p.process, err = startProcess(ctx, "Envoy", cmd, s.path("envoy.log"), func(ctx context.Context) bool {
		got, err := p.send(ctx, request{"unknown", http.MethodGet, "/;"})
		return err == nil && got.ID != ""
	})
	return p, err
}

func (p *proxy) finish(ctx context.Context, err error) error {
	defer p.backend.Close()
	return p.process.finish(ctx, err)
}

// writeBootstrap copies the shipped bootstrap, with only its two addresses and its socket's path replaced.
func writeBootstrap(path string, listener, backend net.Addr, socket string) error {
	shipped, err := os.ReadFile(bootstrapFile)
	if err != nil {
		return err
	}
	fields := func(address net.Addr) string {
		return "address: " + strings.Replace(address.String(), ":", ", port_value: ", 1)
	}
	pairs := []string{
		"address: 0.0.0.0, port_value: 8000", fields(listener),
		"address: 127.0.0.1, port_value: 8080", fields(backend),
		"path: /run/kube-extauthz/grpc.sock", fmt.Sprintf("path: %q", socket),
	}
	for i := 0; i < len(pairs); i += 2 {
		// An address left as it is would open the demo, and its public tokens, to the network.
		if !strings.Contains(string(shipped), pairs[i]) {
			return fmt.Errorf("%s has no %q to replace", bootstrapFile, pairs[i])
		}
	}
	return os.WriteFile(path, []byte(strings.NewReplacer(pairs...).Replace(string(shipped))), 0o600)
}

// echo answers with the head of the request, as it arrived.
func echo(w http.ResponseWriter, r *http.Request) {
	head, _ := httputil.DumpRequest(r, false) // Only reading a body can fail.
	w.Header().Set(echoedHeader, strings.Join(r.Header.Values(userHeader), ","))
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = w.Write(head) // The client may have left.
}

// send makes one request, with a forged identity. A refusal of the server's is an answer, and one of Envoy's own an error.
func (p *proxy) send(ctx context.Context, r request) (answer, error) {
	sent, err := http.NewRequestWithContext(ctx, r.method, p.url+r.target, nil)
	if err != nil {
		return answer{}, err
	}
	sent.Header.Set(userHeader, forgedUser)
	if r.caller != anonymous {
		sent.Header.Set("Authorization", r.authorization())
	}
	response, err := http.DefaultClient.Do(sent)
	if err != nil {
		return answer{}, err
	}
	body, err := io.ReadAll(response.Body)
	if err := errors.Join(err, response.Body.Close()); err != nil {
		return answer{}, err
	}

	got := answer{ID: response.Header.Get("X-Authz-Decision-Id"), backendSaw: response.Header.Get(echoedHeader)}
	got.Status = response.StatusCode
	_, got.Allowed = response.Header[echoedHeader]
	switch {
	case got.Allowed && got.backendSaw != r.user():
		return answer{}, fmt.Errorf("%s %s: the backend saw the user %q, want %q", r.method, r.target, got.backendSaw, r.user())
	case !got.Allowed && got.ID == "":
		return answer{}, fmt.Errorf("%s %s: Envoy itself answered %s %s", r.method, r.target, response.Status, body)
	}
	return got, nil
}

// user is the caller's name in Kubernetes.
func (r request) user() string {
	switch r.caller {
	case anonymous:
		return "system:anonymous"
	case "node":
		return "system:node:node-1"
	}
	return r.caller
}
