package testkit

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Patience bounds every wait. It is generous because tests assert what
// happens, and leave how fast to the benchmarks.
const Patience = 30 * time.Second

// Must returns the value of a set-up step that has no reason to fail.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually waits for a condition on another process.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Missing skips a test for want of something, or fails it under .ci/run.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("REQUIRE_ALL_TESTS") != "" {
		t.Fatalf("%s is missing", what)
	}
	t.Skipf("%s is missing", what)
}

// Write replaces a file in one step, making its directory if need be, and returns its path.
func Write(t testing.TB, path, content string) string {
	t.Helper()
	Check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	temporary := filepath.Join(filepath.Dir(path), ".writing")
	Check(t, os.WriteFile(temporary, []byte(content), 0o644))
	Check(t, os.Rename(temporary, path))
	return path
}

// File writes a file in a new directory, and returns its path.
func File(t testing.TB, name, content string) string {
	t.Helper()
	return Write(t, filepath.Join(t.TempDir(), name), content)
}

// SocketDir is t.TempDir with a short name: that one's outgrow the 104 bytes of a socket's path.
func SocketDir(t testing.TB) string {
	dir := Must(os.MkdirTemp("", "authz"))
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// ClusterRole is a manifest. The rules are YAML flow mappings, separated by commas.
func ClusterRole(name, rules string) string {
	return fmt.Sprintf("---\napiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: %q}\nrules: [%s]\n", name, rules)
}

// Bind is a manifest that gives a user a ClusterRole in a namespace, or everywhere if that is empty.
func Bind(user, role, namespace string) string {
	kind, metadata := "ClusterRoleBinding", fmt.Sprintf("name: %q", user+"-"+role)
	if namespace != "" {
		kind, metadata = "RoleBinding", metadata+", namespace: "+namespace
	}
	return fmt.Sprintf("---\napiVersion: rbac.authorization.k8s.io/v1\nkind: %s\nmetadata: {%s}\n"+
		"roleRef: {kind: ClusterRole, name: %q}\nsubjects: [{kind: User, name: %q}]\n", kind, metadata, role, user)
}

// Team is a manifest. The spec is the inside of a YAML flow mapping.
func Team(name, spec string) string {
	return fmt.Sprintf("---\napiVersion: kube-extauthz.github.io/v1\nkind: Team\nmetadata: {name: %q}\nspec: {%s}\n", name, spec)
}
