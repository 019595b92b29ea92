//go:build e2e

package extauthz_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

// The examples must work for a program that cannot import our internal packages.
func TestE2EExamplesRunInAnotherModule(t *testing.T) {
	root, dir := testkit.Must(filepath.Abs("..")), t.TempDir()
	read := func(name string) string { return string(testkit.Must(os.ReadFile(filepath.Join(root, name)))) }
	const module = "github.com/kube-extauthz/kube-extauthz"
	testkit.Write(t, filepath.Join(dir, "go.mod"), strings.Replace(read("go.mod"), module, "example.com/outside", 1)+
		"require "+module+" v0.0.0\nreplace "+module+" => "+root+"\n")
	testkit.Write(t, filepath.Join(dir, "go.sum"), read("go.sum"))
	for _, name := range []string{"examples/policy", "examples/shop"} {
		testkit.Check(t, os.CopyFS(filepath.Join(dir, name), os.DirFS(filepath.Join(root, name))))
	}
	for _, name := range []string{"extauthz/example_test.go", "extauthz/load/example_test.go"} {
		testkit.Write(t, filepath.Join(dir, name), read(name))
	}

	cmd := exec.Command("go", "test", "-vet=off", "-v", "./...")
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	for _, example := range []string{"ExampleService_Middleware", "ExampleStart"} {
		if err != nil || !strings.Contains(string(output), "--- PASS: "+example) {
			t.Fatalf("%s: %v\n%s", example, err, output)
		}
	}
}
