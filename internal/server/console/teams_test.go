package console_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/explain"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/matrix"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/whocan"
)

const brokenFile = "kind: [Role"

// startTeams has the teams dev and prod, in whose namespaces reader may view. It returns the directory of their folders.
func startTeams(t *testing.T) (*server, string) {
	dir := t.TempDir()
	testkit.Write(t, filepath.Join(dir, "dev/reader.yaml"), testkit.Bind("reader", "view", "dev"))
	testkit.Write(t, filepath.Join(dir, "prod/reader.yaml"), `{apiVersion: kube-extauthz.github.io/v1, kind: Grant, metadata: {name: reader},
  spec: {subjects: [{kind: User, name: reader}], roleRef: {kind: ClusterRole, name: view}, namespaces: [prod], sourceRanges: [10.0.0.0/8]}}`)
	testkit.Write(t, filepath.Join(dir, "mail/broken.yaml"), brokenFile)
	policy := testkit.File(t, "teams.yaml", testkit.Team("dev", "namespaces: [dev], hosts: [dev.example.com], maxRole: edit")+
		testkit.Team("prod", "namespaces: [prod]")+testkit.Team("mail", "namespaces: [mail]"))
	return serve(t, testkit.TrustHeaders("--policy="+policy, "--teams="+dir)...), dir
}

// holdDev breaks the team's folder, and then has its other file revoke reader's access and add writer's.
func holdDev(t *testing.T, s *server, dir string) {
	testkit.Write(t, filepath.Join(dir, "dev/peek.yaml"), testkit.Bind("<img src=x>", "view", "prod"))
	s.WaitForMetric(`team_held team="dev"`, 1)
	testkit.Write(t, filepath.Join(dir, "dev/reader.yaml"), testkit.Bind("writer", "edit", "dev"))
	testkit.Eventually(t, "reader is refused", func() bool { return s.Status("GET", devPods, testkit.As("reader")...) == 403 })
}

func TestAHeldTeamIsNoFailedReloadAndBearsOnNoOther(t *testing.T) {
	s, dir := startTeams(t)
	holdDev(t, s, dir)

	type team struct {
		Name, State string
		Closes      bool
		Errors      struct{ Total int }
	}
	status := ask[struct {
		Teams         []team
		ReloadFailure *struct{}
	}](s, "/api/status", "")
	one := struct{ Total int }{1}
	if want := []team{{"dev", "held", false, one}, {"mail", "closed", true, one}, {Name: "prod", State: "whole"}}; !slices.Equal(status.Teams, want) || status.ReloadFailure != nil {
		t.Errorf("got %+v", status)
	}

	held := ask[whocan.Audience](s, "/api/who-can", `{"verb": "list", "resource": "pods", "namespace": "dev"}`)
	if len(held.Allowed) != 1 || len(held.Incomplete) != 1 || !strings.Contains(held.Incomplete[0], "folder has an error (dev)") {
		t.Errorf("only the privileged group is left in dev, but got %+v", held)
	}
	other := ask[whocan.Audience](s, "/api/who-can", `{"verb": "list", "resource": "pods", "namespace": "prod"}`)
	if len(other.Allowed) != 2 || other.Allowed[1].Condition != "from 10.0.0.0/8" || len(other.Incomplete) > 0 {
		t.Errorf("in prod, got %+v", other)
	}
	if m := ask[matrix.Matrix](s, "/api/matrix", `{"namespace": "prod"}`); len(m.Incomplete) > 0 || !slices.Equal(m.Namespaces, []string{"dev", "mail", "prod"}) {
		t.Errorf("the matrix of prod has the notes %q, and the namespaces %q", m.Incomplete, m.Namespaces)
	}

	e := ask[explain.Explanation](s, "/api/try", `{"user": "reader", "method": "GET", "target": "`+devPods+`"}`)
	if engines := e.Checks[0].Engines; e.Allowed || engines[len(engines)-1].Engine != "HeldTeam" {
		t.Errorf("got %+v", e)
	}
	s.Status("GET", devPods, testkit.As("writer")...)
	testkit.Eventually(t, "both refusals are put down to the team", func() bool {
		lines := s.send("GET", "/api/decisions", "").body
		return strings.Contains(lines, "refused by the team's newer files") && strings.Contains(lines, "the team's folder has an error")
	})
}
