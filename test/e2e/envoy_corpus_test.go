//go:build e2e

package e2e_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/corpus"
)

func TestEnvoyGivesTheCorpussDecisions(t *testing.T) {
	t.Parallel()
	giveTheCorpussDecisions(t, sidecar(), 1)
}

func TestEnvoyModuleGivesTheCorpussDecisions(t *testing.T) {
	t.Parallel()
	giveTheCorpussDecisions(t, module(), 3)
}

// giveTheCorpussDecisions sends one line in so many.
func giveTheCorpussDecisions(t *testing.T, s shipped, oneIn int) {
	root := corpus.Unpack(t)
	for suite, size := range corpus.Suites() {
		t.Run(suite, func(t *testing.T) {
			dir := filepath.Join(root, suite)
			var lines []corpus.Line
			for i, line := range corpus.Read(t, filepath.Join(dir, "cases.jsonl"), size.Decisions) {
				if line.Method != "" && i%oneIn == 0 {
					lines = append(lines, line)
				}
			}
			backend, last := startEcho(t)
			g := s.start(t, backend, corpus.Flags(t, dir)...)
			conn := g.connect()
			for i, line := range lines {
				request, want := line.Method+" "+line.Target, http.StatusForbidden
				if line.Allowed {
					want = http.StatusOK
				}
				reply, err := conn.exchange(request, "", append(testkit.As(line.User, line.Groups...), fmt.Sprint("X-Request-Id: line-", i))...)
				testkit.Check(t, err)
				if got := last.Swap(nil); reply.status != want || (got != nil) != line.Allowed {
					t.Errorf("%s as %s %v: got %d, want %d; the backend got %+v", request, line.User, line.Groups, reply.status, want, got)
				}
			}

			g.authz.Stop()
			logged := map[string]testkit.LogLine{}
			for _, line := range g.authz.Decisions() {
				logged[line.RequestID] = line
			}
			for i, line := range lines {
				got := logged[fmt.Sprint("line-", i)]
				diff := cmp.Diff(line.ResourceAttributes, got.ResourceAttributes) + cmp.Diff(line.NonResourceAttributes, got.NonResourceAttributes)
				if diff != "" || !corpus.SameReason(got.Reason, line.Reason) {
					t.Errorf("%s %s: got the reason %q, want %q; attributes (-want +got):\n%s", line.Method, line.Target, got.Reason, line.Reason, diff)
				}
			}
			t.Logf("%d decisions", len(lines))
		})
	}
}
