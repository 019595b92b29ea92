//go:build e2e

package e2e_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

// expectEndsLogged wants a line with this status for each stream of these users, and none for another's.
func (g *gateway) expectEndsLogged(statuses map[string]int, isChecked func(testkit.LogLine) bool) {
	t := g.t
	t.Helper()
	ended := g.authz.Metric("streams_ended_total")
	g.authz.Stop()
	lines, ends := g.authz.Decisions(), map[string][]testkit.LogLine{}
	for _, line := range lines {
		if line.EndsStream != "" {
			ends[line.EndsStream] = append(ends[line.EndsStream], line)
		}
	}
	due := 0
	for id, line := range lines {
		status := statuses[line.User]
		if !line.Allowed || status == 0 || !isChecked(line) {
			continue
		}
		due++
		if end := ends[id]; len(end) != 1 || end[0].Allowed || end[0].Status != status || end[0].Path != line.Path || end[0].Reason+end[0].Error == "" {
			t.Errorf("%s's stream on %s: want one line that ends it with %d and says why, got %+v", line.User, line.Path, status, end)
		}
	}
	if due == 0 || len(ends) != due || int(ended) != due {
		t.Errorf("%d streams had to end; the log has %d, and the metric %v", due, len(ends), ended)
	}
}

// endOf tells when a stream has ended.
func endOf(wait func()) <-chan time.Time {
	end := make(chan time.Time, 1)
	go func() {
		wait()
		end <- time.Now()
	}()
	return end
}

func TestEnvoyModuleEndsAStreamWhenItsAccessEnds(t *testing.T) {
	t.Parallel()
	issuer := testkit.StartIssuer(t)
	bindings := testkit.ClusterRole("all", "{nonResourceURLs: ['*'], verbs: ['*']}")
	for _, user := range []string{"stays", "removed", "renamed", "expired", "frozen"} {
		bindings += testkit.Bind(user, "all", "")
	}
	const lastingTokens = "stays,stays,1\nunbound,unbound,2\ngranted,granted,3\nfrozen,frozen,4\n"
	policy, tokenFile := testkit.File(t, "policy.yaml", bindings), testkit.File(t, "tokens.csv", lastingTokens+"removed,removed,5\nrenamed,renamed,6\n")
	kinds := startStreamKinds(t, module(), streamRoutesFlag(t), "--policy="+policy, "--token-auth-file="+tokenFile, "--max-stream-duration=1s",
		"--authentication-config="+testkit.File(t, "authn.yaml", testkit.AuthenticationConfig(issuer.Entry(testkit.PlainMapping))))
	plain, calls := kinds[0].g, kinds[len(kinds)-1].g

	// Everything runs by now, so the streams can be opened well before this.
	instant := time.Now().Add(8 * time.Second).Truncate(time.Second)
	at := "'" + instant.Format(time.RFC3339) + "'"
	lasting := bindings + overEverything("Grant", "granted", "namespaces: ['*'], expires: "+at) + overEverything("DenyRule", "frozen", "notBefore: "+at)
	testkit.Write(t, policy, lasting+testkit.Bind("unbound", "all", ""))
	for _, g := range []*gateway{plain, calls} {
		g.authz.WaitForLog(fmt.Sprint(`"objects":`, strings.Count(lasting, "---")+1))
	}
	edit := func(path, content string) func() time.Time {
		return func() time.Time {
			began := time.Now()
			testkit.Write(t, path, content)
			return began
		}
	}
	wait := func() time.Time { return instant }
	causes := []struct {
		name, token string
		happen      func() time.Time
		ends        []<-chan time.Time
	}{
		{name: "a deleted binding", token: "unbound", happen: edit(policy, lasting)},
		{name: "a removed token", token: "removed", happen: edit(tokenFile, lastingTokens+"renamed,renamed,6\n")},
		{name: "a token that became another user's", token: "renamed", happen: edit(tokenFile, lastingTokens+"renamed,stays,1\n")},
		{name: "an expired JWT", token: issuer.Token(testkit.Claims{"sub": "expired", "exp": instant.Unix()}), happen: wait},
		{name: "an expired Grant", token: "granted", happen: wait},
		{name: "a deny rule's window", token: "frozen", happen: wait},
	}

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	others := map[string]<-chan time.Time{"a stream on a route with streams: outlive": endOf(overHTTP1("/outlive?watch=1", 200)(ctx, plain, "unbound"))}
	for _, k := range kinds {
		others[k.name+" whose access goes on"] = endOf(k.open(ctx, k.g, "stays"))
		for i, cause := range causes {
			causes[i].ends = append(cause.ends, endOf(k.open(ctx, k.g, cause.token)))
		}
	}
	for _, cause := range causes {
		happened := cause.happen()
		for i, k := range kinds {
			took := receive(t, k.name+" ends by "+cause.name, cause.ends[i]).Sub(happened)
			if t.Logf("%s ended %s after %s", k.name, took.Round(time.Millisecond), cause.name); took < 0 {
				t.Errorf("%s ended before %s", k.name, cause.name)
			}
		}
	}
	plain.authz.WaitForMetric("open_streams", float64(len(kinds)-1))
	calls.authz.WaitForMetric("open_streams", 1)
	for name, end := range others {
		if len(end) > 0 {
			t.Errorf("%s was ended", name)
		}
	}

	cancel()
	for _, g := range []*gateway{plain, calls} {
		g.authz.WaitForMetric("open_streams", 0)
		g.expectEndsLogged(map[string]int{
			"unbound": http.StatusForbidden, "granted": http.StatusForbidden, "frozen": http.StatusForbidden,
			"removed": http.StatusUnauthorized, "renamed": http.StatusUnauthorized, "expired": http.StatusUnauthorized,
		}, func(line testkit.LogLine) bool { return line.Route != "outlive" })
	}
}
