//go:build e2e

package console_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/kube/fakeapi"
)

func TestE2ETeamsInChromium(t *testing.T) {
	t.Parallel()
	b := startBrowser(t)
	b.run("states and errors", testTeamStates)
	b.run("sources and answers", testTeamAnswers)
	b.run("a cluster's objects", testClustersObjects)
}

func testTeamStates(t *testing.T, b *browser) {
	s, dir := startTeams(t)
	b.open(s.url)
	b.waitFor("#summary", "1 team with errors")
	b.click("#summary")
	b.waitFor(".teams section:first-of-type", "mail Closed", "refuse everyone", "mail/broken.yaml")

	holdDev(t, s, dir)
	testkit.Write(t, filepath.Join(dir, "prd/reader.yaml"), testkit.Bind("reader", "view", "prod"))
	b.waitFor("#summary", "3 teams with errors")
	b.waitFor(".teams section:first-of-type", "dev.example.com", "edit", "dev/peek.yaml:2:1", "<img src=x>", `reaches for the namespace "prod"`)
	if got, want := b.texts(".teams h3"), []string{"dev Held", "mail Closed", "prd No such Team", "prod In force"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	b.waitFor("#view-policy", "No reload has failed")
	if banner := b.text("#banner"); banner != "" || evaluate[bool](b, `document.querySelector(".teams img") !== null`) {
		t.Errorf("the banner shows %q, or a name became markup", banner)
	}
	b.expectContrast()

	for _, name := range []string{"dev/peek.yaml", "mail", "prd"} {
		testkit.Check(t, os.RemoveAll(filepath.Join(dir, name)))
	}
	b.waitFor(".teams", "dev In force", "mail In force")
	testkit.Eventually(t, "the header counts no team", func() bool { return len(b.texts("#summary .badge")) == 0 })
}

func testTeamAnswers(t *testing.T, b *browser) {
	s, dir := startTeams(t)
	s.Status("GET", prodPods, testkit.As("stranger")...)
	b.openDecision(s, s.Send(testkit.Request("GET", devPods, testkit.As("reader")...)).ID)
	b.waitFor("#decision-why", "Allowed", "RoleBinding dev/reader-view", "(team dev)")
	b.write("#decisions-query [name=filter]", "team:dev")
	b.waitFor("#decisions-note", "Showing 1 of 2")

	b.open(s.url + "/#try?user=ann&target=" + devPods)
	b.waitFor("#try-why", "Forbidden", "The team dev can put this in its own folder")
	b.open(s.url + "/#try?user=ann&target=/&host=dev.example.com")
	b.waitFor("#try-why", "Forbidden", "must set the context extension team=dev")

	testkit.Write(t, filepath.Join(dir, "dev/editor.yaml"), testkit.Bind("editor", "edit", "dev"))
	b.open(s.url + "/#access?ask=what&user=editor")
	b.waitFor("#access-answer", "(team dev)", "Impersonation holds only for requests within the namespaces of the team dev")

	b.open(s.url + "/#access?ask=who&verb=list&resource=pods&namespace=dev")
	b.waitFor("#access-answer", "User reader", "(team dev)")
	holdDev(t, s, dir)
	testkit.Eventually(t, "only the privileged group and editor are left", func() bool { return len(b.texts("#access-answer .allowed tbody tr")) == 2 })
	b.waitFor("#access-answer", "folder has an error (dev)")
	b.expectNo("#access-answer", "User writer")
	b.expectNo("#access-answer", "reload")
	b.open(s.url + "/#matrix?namespace=dev")
	b.waitFor("#matrix-page", "The team's folder has an error")
	b.expectNo("#matrix-page", "reload")
}

func testClustersObjects(t *testing.T, b *browser) {
	const grant = "spec: {subjects: [{kind: User, name: ann}], roleRef: {kind: ClusterRole, name: view}}"
	cluster := fakeapi.Start(t, fakeapi.Own("Team", "", "dev", "spec: {namespaces: [dev]}"), fakeapi.Own("Team", "", "prod", "spec: {namespaces: [prod]}"),
		fakeapi.Own("Grant", "dev", "without-max-role", grant), fakeapi.Own("Grant", "nobodys", "unowned", grant),
		fakeapi.Own("DenyRule", "prod", "without-rules", "spec: {subjects: [{kind: User, name: ann}]}"))
	b.open(serve(t, "--policy-kubeconfig="+cluster.Kubeconfig, "--policy-crds").url + "/#policy")
	b.waitFor(".teams", "Outside any team Has errors", "no Team owns its namespace", "dev Has errors", "it grants nothing", "prod Partly closed")
	b.waitFor("#summary", "2 teams with errors")
}
