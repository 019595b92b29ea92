package cluster_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rs/zerolog"

	"github.com/kube-extauthz/kube-extauthz/internal/source/cluster"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

// serveRoles leaves requests for ClusterRoles to a handler. The other kinds are empty and quiet.
func serveRoles(t *testing.T, handle http.HandlerFunc) cluster.Options {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case strings.HasSuffix(r.URL.Path, "/clusterroles"):
			handle(w, r)
		case r.URL.Query().Has("watch"):
			<-r.Context().Done()
		default:
			writeRoles(w, "", "")
		}
	}))
	t.Cleanup(server.Close)
	return cluster.Options{Kubeconfig: testkit.File(t, "kubeconfig", fmt.Sprintf("clusters: [{cluster: {server: %q}}]", server.URL))}
}

func writeRoles(w http.ResponseWriter, next, items string) {
	_, _ = fmt.Fprintf(w, `{"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRoleList", "metadata": {"resourceVersion": "1", "continue": %q}, "items": [%s]}`, next, items)
}

// writeEndless goes on until the client hangs up.
func writeEndless(w http.ResponseWriter, start string) {
	_, err := fmt.Fprint(w, start)
	for filler := []byte(strings.Repeat("a", 1<<20)); err == nil; {
		_, err = w.Write(filler)
	}
}

func TestAListThatNeverEndsIsAFailure(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		want     string
		requests int64
		handle   http.HandlerFunc
	}{
		{"larger than 30 MiB", 3, func(w http.ResponseWriter, _ *http.Request) { writeEndless(w, `{"kind": "`) }},
		{"repeats a continue token", 2, func(w http.ResponseWriter, _ *http.Request) { writeRoles(w, "same", "") }},
		{"repeats a continue token", 3, func(w http.ResponseWriter, r *http.Request) {
			writeRoles(w, strconv.FormatBool(r.FormValue("continue") != "true"), "")
		}},
		{"status 500", 1, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusInternalServerError)
			writeEndless(w, "")
		}},
	} {
		var requests atomic.Int64
		_, err := cluster.Read(t.Context(), serveRoles(t, func(w http.ResponseWriter, r *http.Request) {
			requests.Add(1)
			c.handle(w, r)
		}), false)
		if err == nil || !strings.Contains(err.Error(), c.want) || requests.Load() != c.requests {
			t.Errorf("got %v after %d requests, want %q after %d", err, requests.Load(), c.want, c.requests)
		}
	}
}

func TestLargeObjectsAreListedInSmallerPages(t *testing.T) {
	t.Parallel()
	state, err := cluster.Read(t.Context(), serveRoles(t, func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("limit") == "500" {
			writeEndless(w, `{"kind": "`)
		} else {
			writeRoles(w, "", `{"metadata": {"annotations": {"a": "`+strings.Repeat("a", 4<<20)+`"}, "name": "large"}}`)
		}
	}), false)
	if err != nil || len(state.RBAC.Roles) != 1 {
		t.Errorf("got %+v, %v", state.RBAC, err)
	}
}

func TestAnEventThatNeverEndsIsAFailure(t *testing.T) {
	t.Parallel()
	options := serveRoles(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("watch") {
			writeEndless(w, `{"type": "`)
		} else {
			writeRoles(w, "", "")
		}
	})
	var log testkit.Output
	t.Cleanup(testkit.Must(cluster.Start(t.Context(), options, true, zerolog.New(&log))).Stop)
	testkit.Eventually(t, "it is logged", func() bool { return strings.Contains(log.String(), "larger than 30 MiB") })
}
