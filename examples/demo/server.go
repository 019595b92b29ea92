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

// loggedDecision returns the decision log's line with that id, indented.
func (s *server) loggedDecision(id string) (string, error) {
	log, err := os.ReadFile(s.decisionLog())
	if err != nil {
		return "", err
	}
	for line := range bytes.Lines(log) {
		var decision struct {
			ID string `json:"id"`
		}
		if err := json.Unmarshal(line, &decision); err != nil {
			return "", fmt.Errorf("read the decision log: %w", err)
		}
		if decision.ID == id {
			var indented bytes.Buffer
			err := json.Indent(&indented, bytes.TrimSpace(line), "", "  ")
			return indented.String(), err
		}
	}
	return "", fmt.Errorf("the decision log has no line with id %q", id)
}
