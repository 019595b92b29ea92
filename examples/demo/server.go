package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// server is a running `kube-extauthz serve` whose files are all in dir.
type server struct {
	*process
	binary string
	dir    string
}

func (s *server) path(name string) string { return filepath.Join(s.dir, name) }
func (s *server) grpcAddr() string        { return "unix:" + s.path("grpc.sock") }
func (s *server) adminAddr() string       { return "unix:" + s.path("admin.sock") }
func (s *server) decisionLog() string     { return s.path("decisions.jsonl") }

// startServer serves the policy and tokens in dir, and returns once the server
// is ready. The caller must stop it.
func startServer(ctx context.Context, binary, dir string, flags []string) (*server, error) {
	s := &server{binary: binary, dir: dir}
	cmd := exec.Command(binary, append([]string{"serve", "--strict",
		"--policy", s.path("policy"),
		"--token-auth-file", s.path("tokens.csv"),
		"--grpc-addr", s.grpcAddr(),
		"--admin-addr", s.adminAddr(),
		"--decision-log", s.decisionLog(),
	}, flags...)...)
	var err error
	s.process, err = startProcess(ctx, "the server", cmd, s.path("server.log"), func(ctx context.Context) bool {
		return exec.CommandContext(ctx, binary, "healthcheck", "--admin-addr", s.adminAddr()).Run() == nil
	})
	return s, err
}

// decision is a line of the decision log.
type decision struct {
	ID         string `json:"id"`
	User       string `json:"user"`
	Allowed    bool   `json:"allowed"`
	Reason     string `json:"reason"`
	EndsStream string `json:"endsStream"`
	// text is the whole line, indented.
	text string
}

// loggedDecision returns the first line of a decision log that is wanted.
func loggedDecision(path string, wanted func(decision) bool) (decision, error) {
	log, err := os.ReadFile(path)
	if err != nil {
		return decision{}, err
	}
	for line := range bytes.Lines(log) {
		var d decision
		if err := json.Unmarshal(line, &d); err != nil {
			return decision{}, fmt.Errorf("read the decision log: %w", err)
		}
		if wanted(d) {
			var indented bytes.Buffer
			err := json.Indent(&indented, bytes.TrimSpace(line), "", "  ")
			d.text = indented.String()
			return d, err
		}
	}
	return decision{}, fmt.Errorf("the decision log lacks the expected line:\n%s", log)
}
