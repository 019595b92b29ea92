package envoy_test

import (
	"flag"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/cli"
)

var update = flag.Bool("update", false, "write each bootstrap again, by the command that it names")

var printedBy = regexp.MustCompile(`(?m)^# Printed by: kube-extauthz (envoy-config .*)$`)

func generate(t *testing.T, args ...string) string {
	t.Helper()
	var stdout, stderr strings.Builder
	if code := cli.Run(t.Context(), args, nil, &stdout, &stderr); code != 0 {
		t.Fatalf("%q exited with %d: %s", args, code, &stderr)
	}
	return stdout.String()
}

func TestEachBootstrapIsWhatItsCommandPrints(t *testing.T) {
	for file := range checksByFile() {
		text := read(t, file)
		command := printedBy.FindStringSubmatch(text)
		if command == nil {
			t.Errorf("%s does not name the command that prints it", file)
			continue
		}
		switch printed := generate(t, strings.Fields(command[1])...); {
		case printed == text:
		case *update:
			if err := os.WriteFile(file, []byte(printed), 0o644); err != nil {
				t.Error(err)
			}
		default:
			t.Errorf(`%s is not what its command prints: edit internal/tools/bootstrap/templates, and run "make bootstraps"`, file)
		}
	}
}
