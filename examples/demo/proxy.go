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
	"path/filepath"
	"strings"
	"time"
)

const (
	userHeader = "X-Remote-User"
	forgedUser = "admin"
	// echoedHeader is on each answer of the backend. It holds the user that the backend was given.
	echoedHeader = "X-Backend-Saw"
	event        = "event\n"
)

// proxy is a running Envoy, and the backend behind it.
type proxy struct {
	*process
	url     string
	backend *httptest.Server
}

// bootstrap is a shipped configuration of Envoy, and what it needs to run here.
type bootstrap struct {
	file string
	// paths has pairs of old and new text.
	paths       []string
	environment []string
}

func sidecarOf(s *server) bootstrap {
	return bootstrap{file: "envoy/sidecar.yaml", paths: []string{"path: /run/kube-extauthz/grpc.sock", fmt.Sprintf("path: %q", s.path("grpc.sock"))}}
}

// startProxy returns once kube-extauthz answers through Envoy. The caller must finish it.
func startProxy(ctx context.Context, binary, dir string, b bootstrap) (_ *proxy, err error) {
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
	config := filepath.Join(dir, "envoy.yaml")
	if err := errors.Join(free.Close(), b.write(config, free.Addr(), p.backend.Listener.Addr())); err != nil {
		return nil, err
	}
	cmd := exec.Command(binary, "--config-path", config, "--disable-hot-restart", "--concurrency", "1", "--log-level", "warn")
	cmd.Env = append(os.Environ(), b.environment...)
	p.process, err = startProcess(ctx, "Envoy", cmd, filepath.Join(dir, "envoy.log"), func(ctx context.Context) bool {
		got, err := p.send(ctx, request{"unknown", http.MethodGet, "/;"})
		return err == nil && got.ID != ""
	})
	return p, err
}

func (p *proxy) finish(ctx context.Context, err error) error {
	defer p.backend.Close()
	return p.process.finish(ctx, err)
}

// write copies the shipped file, with only its two addresses and its paths replaced.
func (b bootstrap) write(path string, listener, backend net.Addr) error {
	shipped, err := os.ReadFile(b.file)
	if err != nil {
		return err
	}
	fields := func(address net.Addr) string {
		return "address: " + strings.Replace(address.String(), ":", ", port_value: ", 1)
	}
	pairs := append([]string{
		"address: 0.0.0.0, port_value: 8000", fields(listener),
		"address: 127.0.0.1, port_value: 8080", fields(backend),
	}, b.paths...)
	for i := 0; i < len(pairs); i += 2 {
		// An address left as it is would open the demo, and its public tokens, to the network.
		if !strings.Contains(string(shipped), pairs[i]) {
			return fmt.Errorf("%s has no %q to replace", b.file, pairs[i])
		}
	}
	return os.WriteFile(path, []byte(strings.NewReplacer(pairs...).Replace(string(shipped))), 0o600)
}

// echo answers with the head of the request, as it arrived. A watch then gets events for as long as it is open.
func echo(w http.ResponseWriter, r *http.Request) {
	head, _ := httputil.DumpRequest(r, false) // Only reading a body can fail.
	w.Header().Set(echoedHeader, strings.Join(r.Header.Values(userHeader), ","))
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = w.Write(head) // The client may have left.
	for r.URL.Query().Has("watch") && http.NewResponseController(w).Flush() == nil {
		select {
		case <-r.Context().Done():
			return
		case <-time.After(pollInterval):
			_, _ = io.WriteString(w, event)
		}
	}
}

// open makes one request, with a forged identity.
func (p *proxy) open(ctx context.Context, r request) (*http.Response, error) {
	sent, err := http.NewRequestWithContext(ctx, r.method, p.url+r.target, nil)
	if err != nil {
		return nil, err
	}
	sent.Header.Set(userHeader, forgedUser)
	if r.caller != anonymous {
		sent.Header.Set("Authorization", r.authorization())
	}
	return http.DefaultClient.Do(sent)
}

// send waits for a request's whole answer. A refusal of ours is an answer, and one of Envoy's own an error.
func (p *proxy) send(ctx context.Context, r request) (answer, error) {
	response, err := p.open(ctx, r)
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
