package acceptance_test

import (
	"encoding/json"
	"runtime"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

func TestVersion(t *testing.T) {
	t.Parallel()
	var build struct{ Version, Go string }
	stdout, _, _ := testkit.Run(t, "version", "-o", "json")
	testkit.Check(t, json.Unmarshal([]byte(stdout), &build))
	if text, _, exit := testkit.Run(t, "version"); exit != 0 || build.Version == "" || build.Go != runtime.Version() || !strings.Contains(text, build.Version) {
		t.Errorf("exit %d with %q, and as JSON %s", exit, text, stdout)
	}
}

func TestFlagValuesAreCompleted(t *testing.T) {
	t.Parallel()
	for typed, want := range map[string]string{
		"serve --http-mode x":               "x-forwarded\n",
		"serve --authorization-mode Node,R": "Node,RBAC\n",
		"lint --routes preset:kubel":        "preset:kubelet\n",
		"version -o j":                      "json\n",
	} {
		if stdout, _, _ := testkit.Run(t, strings.Fields("__complete "+typed)...); !strings.Contains(stdout, want) {
			t.Errorf("%s: got %q, want %q", typed, stdout, want)
		}
	}
}
