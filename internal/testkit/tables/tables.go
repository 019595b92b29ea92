// Package tables loads policies for the tools' tests, and reads the tools' answers as their manual says to.
package tables

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/world"
)

// Load fails the test unless the policy loads.
func Load(t testing.TB, options snapshot.PolicyOptions) *access.Table {
	t.Helper()
	return load(t, snapshot.Options{Policy: options})
}

func load(t testing.TB, options snapshot.Options) *access.Table {
	t.Helper()
	builder, err := snapshot.NewBuilder(options)
	if err != nil {
		t.Fatal(err)
	}
	s := builder.Build(files.NewReader())
	if err := s.Err(); err != nil {
		t.Fatal(err)
	}
	if errs := s.TeamProblems().Errors(); len(errs) > 0 {
		t.Fatal(errs)
	}
	return access.New(s)
}

// Of loads manifests for RBAC alone.
func Of(t testing.TB, manifests string) *access.Table {
	t.Helper()
	return Load(t, snapshot.PolicyOptions{Paths: []string{write(t, manifests)}, Modes: []string{"RBAC"}})
}

// OfRoutes loads a route map, under which everything is allowed.
func OfRoutes(t testing.TB, routeMap string) *access.Table {
	t.Helper()
	return load(t, snapshot.Options{Routes: []string{write(t, routeMap)}, Policy: snapshot.PolicyOptions{Modes: []string{"AlwaysAllow"}}})
}

func write(t testing.TB, manifests string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "policy.yaml")
	if err := os.WriteFile(file, []byte(manifests), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

// OfWorld loads a random policy for Node, RBAC and ABAC.
func OfWorld(t testing.TB, policy world.Policy) *access.Table {
	t.Helper()
	dir := t.TempDir()
	abacFile, err := policy.Write(dir)
	if err != nil {
		t.Fatal(err)
	}
	options := snapshot.Options{Policy: snapshot.PolicyOptions{Paths: []string{filepath.Join(dir, world.File)}, Modes: []string{"Node", "RBAC", "ABAC"}, ABACFile: abacFile}}
	if policy.TeamOwns != "" {
		options.Teams.Dir = filepath.Join(dir, world.TeamsDir)
	}
	return load(t, options)
}
