//go:build e2e

package examples_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

// lastStep lints a workflow, and returns what runs the last step of a job in a directory, with the workflow's variables and some more.
func lastStep(t *testing.T, file, job string) func(dir string, env ...string) (string, error) {
	run(t, "actionlint", file)
	text := testkit.Must(os.ReadFile(file))
	if strings.Contains(string(text), "${{") {
		t.Error("an expression could bring a pull request's text to the shell")
	}
	var workflow struct {
		Env  map[string]string
		Jobs map[string]struct{ Steps []struct{ Run string } }
	}
	testkit.Check(t, yaml.Unmarshal(text, &workflow))
	steps, bin := workflow.Jobs[job].Steps, t.TempDir()
	run(t, "go", "build", "-o", bin, "../cmd/kube-extauthz")
	return func(dir string, env ...string) (string, error) {
		step := exec.CommandContext(t.Context(), "bash", "-e", "-c", steps[len(steps)-1].Run)
		step.Dir, step.Env = dir, append(os.Environ(), "PATH="+bin+":"+os.Getenv("PATH"))
		for name, value := range workflow.Env {
			step.Env = append(step.Env, name+"="+value)
		}
		step.Env = append(step.Env, env...)
		output, err := step.CombinedOutput()
		return string(output), err
	}
}

func TestE2EDiffWorkflow(t *testing.T) {
	compare := lastStep(t, "workflows/policy-diff.yaml", "diff")
	old := testkit.Bind("reader", "view", "dev")
	for name, c := range map[string]struct {
		policy, summary string
		warns, fails    bool
	}{
		"no change": {policy: old, summary: "No answer changes"},
		"a change":  {policy: old + testkit.Bind("$(touch ran)", "view", "dev"), summary: "gains", warns: true},
		"an error":  {policy: old + "subject: []\n", fails: true},
	} {
		dir := t.TempDir()
		testkit.Write(t, filepath.Join(dir, "old/policy/rbac.yaml"), old)
		testkit.Write(t, filepath.Join(dir, "new/policy/rbac.yaml"), c.policy)
		output, err := compare(dir, "GITHUB_STEP_SUMMARY=summary")
		summary := string(testkit.Must(os.ReadFile(filepath.Join(dir, "summary"))))
		if (err != nil) != c.fails || strings.Contains(output, "::warning") != c.warns || !strings.Contains(summary, c.summary) {
			t.Errorf("%s: error %v, output:\n%s\nsummary:\n%s", name, err, output, summary)
		}
		if _, err := os.Stat(filepath.Join(dir, "ran")); err == nil {
			t.Errorf("%s: a user's name ran as a command", name)
		}
	}

	dir := t.TempDir()
	for _, file := range []string{"old/policy/teams.yaml", "new/policy/teams.yaml"} {
		testkit.Write(t, filepath.Join(dir, file), testkit.Team("dev", "namespaces: [dev]"))
	}
	testkit.Write(t, filepath.Join(dir, "new/teams/dev/rbac.yaml"), old)
	output, err := compare(dir, "GITHUB_STEP_SUMMARY=summary", "KUBE_EXTAUTHZ_TEAMS=../teams")
	if summary := string(testkit.Must(os.ReadFile(filepath.Join(dir, "summary")))); err != nil || !strings.Contains(summary, "(team dev)") {
		t.Errorf("a team's change: error %v, output:\n%s\nsummary:\n%s", err, output, summary)
	}
}

func TestE2ETeamWorkflow(t *testing.T) {
	check := lastStep(t, "workflows/team-policy.yaml", "check")
	const tests = "{apiVersion: kube-extauthz.github.io/v1, kind: PolicyTest, tests: [{as: ann, request: GET /api/v1/namespaces/payments/pods, expect: allow}]}"
	own := testkit.Bind("ann", "view", "payments")
	for name, c := range map[string]struct {
		policy, variable, says string
		fails                  bool
	}{
		"within its bounds":   {policy: own, says: "1 passed, 0 failed"},
		"another's namespace": {policy: own + testkit.Bind("ann", "view", "search"), says: `reaches for the namespace "search"`, fails: true},
		"beyond its maxRole":  {policy: own + testkit.Bind("ann", "edit", "payments"), says: "does not cover", fails: true},
		"a test that fails":   {policy: testkit.Bind("bob", "view", "payments"), says: "0 passed, 1 failed", fails: true},
		"a misspelt folder":   {policy: own, variable: "FOLDER=auth", says: "team/auth", fails: true},
		"a misspelt name":     {policy: own, variable: "TEAM=payment", says: "no Team", fails: true},
	} {
		dir := t.TempDir()
		// The binding to cluster-admin draws a warning, which is not the team's.
		testkit.Write(t, filepath.Join(dir, "platform/policy/teams.yaml"),
			testkit.Team("payments", "namespaces: [payments], maxRole: view")+testkit.Bind("root", "cluster-admin", ""))
		testkit.Write(t, filepath.Join(dir, "team/authz/rbac.yaml"), c.policy)
		testkit.Write(t, filepath.Join(dir, "team/authz/tests.yaml"), tests)
		if output, err := check(dir, strings.Fields(c.variable)...); (err != nil) != c.fails || !strings.Contains(output, c.says) {
			t.Errorf("%s: error %v, output:\n%s", name, err, output)
		}
	}
}
