// Package corpus reads the answers that were recorded from kube-apiserver. conformance.md describes them.
package corpus

import (
	"archive/zip"
	"bytes"
	_ "embed"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

//go:embed conformance.zip
var archive []byte

// Line is any line of the corpus.
type Line struct {
	Suite, User, Method, Target, Namespace, Topic string
	Groups                                        []string
	ResourceAttributes                            *authorizationv1.ResourceAttributes
	NonResourceAttributes                         *authorizationv1.NonResourceAttributes
	Rejected                                      int
	Allowed                                       bool
	Reason, ContentType, Body                     string
	Status                                        json.RawMessage
}

// Size guards against a suite that is read only in part.
type Size struct{ Decisions, RuleLists int }

// Suites are the corpus's directories.
func Suites() map[string]Size {
	return map[string]Size{"rbac": {4000, 100}, "abac": {2002, 30}, "node": {4000, 0}, "union": {2001, 0}}
}

// Unpack writes the corpus into a new directory.
func Unpack(t *testing.T) string {
	dir := t.TempDir()
	testkit.Check(t, os.CopyFS(dir, testkit.Must(zip.NewReader(bytes.NewReader(archive), int64(len(archive))))))
	return dir
}

// Read reads one of its files, which must have that many lines.
func Read(t *testing.T, path string, want int) []Line {
	var lines []Line
	for text := range strings.Lines(string(testkit.Must(os.ReadFile(path)))) {
		var line Line
		testkit.Check(t, json.Unmarshal([]byte(text), &line))
		lines = append(lines, line)
	}
	if len(lines) != want {
		t.Fatalf("%s has %d lines, want %d", path, len(lines), want)
	}
	return lines
}

// Flags configure a server as kube-apiserver was for the suite.
func Flags(t *testing.T, dir string) []string {
	var suite struct{ Modes []string }
	testkit.Check(t, json.Unmarshal(testkit.Must(os.ReadFile(filepath.Join(dir, "suite.json"))), &suite))
	flags := testkit.TrustHeaders("--policy", filepath.Join(dir, "policy"), "--authorization-mode", strings.Join(suite.Modes, ","))
	if slices.Contains(suite.Modes, "ABAC") {
		flags = append(flags, "--authorization-policy-file", filepath.Join(dir, "abac.jsonl"))
	}
	return flags
}

// SameReason lets RBAC name another binding: where several allow a request, kube-apiserver picks any.
func SameReason(got, want string) bool {
	const prefix = "RBAC: allowed by "
	return got == want || strings.HasPrefix(got, prefix) && strings.HasPrefix(want, prefix) &&
		strings.Split(got, " of ")[0] != strings.Split(want, " of ")[0]
}
