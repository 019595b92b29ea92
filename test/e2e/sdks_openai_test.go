//go:build e2e

package e2e_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

func forModels() shipped { return shipped{file: "openai.yaml"} }

// moduleForModels leaves it to each test to give the flags, as it does to a server.
func moduleForModels() shipped {
	return shipped{file: "openai-module.yaml"}.with("- --routes=preset:openai", "")
}

// startModelServer answers each call with the model that it read, and writes that to ran.
func startModelServer(t *testing.T) (address string, ran *testkit.Output) {
	ran = new(testkit.Output)
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1/models", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"object": "list", "data": [{"id": "large"}, {"id": "org/small"}]}`)
	})
	mux.HandleFunc("GET /v1/models/{id}", func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintf(w, `{"id": %q}`, r.PathValue("id"))
	})
	mux.HandleFunc("POST /", func(w http.ResponseWriter, r *http.Request) {
		var call struct {
			Model  string
			Stream bool
		}
		if err := r.ParseMultipartForm(32 << 20); err == nil {
			call.Model = r.FormValue("model")
		} else if err := json.NewDecoder(r.Body).Decode(&call); err != nil {
			http.Error(w, err.Error(), http.StatusTeapot)
			return
		}
		_, _ = fmt.Fprintln(ran, call.Model)
		if !call.Stream {
			text := fmt.Sprintf("%s read %.1f MB", call.Model, float64(r.ContentLength)/1e6)
			_, _ = fmt.Fprintf(w, `{"model": %q, "text": %q, "choices": [{"message": {"content": %[2]q}}], "data": [{"embedding": [1]}]}`, call.Model, text)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		for _, word := range []string{"one", "two"} {
			_, _ = fmt.Fprintf(w, "data: {\"choices\": [{\"delta\": {\"content\": %q}}]}\n\n", word)
			_ = http.NewResponseController(w).Flush()
		}
		_, _ = io.WriteString(w, "data: [DONE]\n\n")
	})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String(), ran
}

func TestSDKsOfOpenAIReachOnlyTheCallersModels(t *testing.T) {
	t.Parallel()
	const forbidden, id = "PermissionDeniedError 403 permission_denied ", `.* \(decision [0-9a-f]{32}\)`
	const other = forbidden + `models.openai "large" is forbidden: User "ann" cannot use` + id
	policy := testkit.ClusterRole("small", `{apiGroups: [openai], resources: [models], verbs: [use], resourceNames: [org/small]}`) + testkit.Bind("ann", "small", "") +
		testkit.ClusterRole("lister", `{apiGroups: [openai], resources: [models], verbs: [list]}`) + testkit.Bind("bob", "lister", "")
	eachBootstrap(t, func(t *testing.T, s shipped) {
		backend, ran := startModelServer(t)
		policyFlag, log := "--policy="+testkit.File(t, "rbac.yaml", policy), testkit.File(t, "decisions.jsonl", "")
		g := s.start(t, backend, "--routes=preset:openai", policyFlag, "--whole-bodies", "--decision-log="+log, "--token-auth-file="+testkit.File(t, "tokens.csv", tokens))

		ctx, cancel := context.WithTimeout(t.Context(), 2*testkit.Patience)
		defer cancel()
		args := withSDKs(t, "PYTHONPATH=LIBRARIES/openai python SOURCES/openai_client.py", "ann-token", "http://"+g.address+"/v1", "bob-token")
		output, err := exec.CommandContext(ctx, "env", args...).CombinedOutput()
		if err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		list := "org/small"
		if !s.isModule() {
			list = forbidden + `models.openai is forbidden: User "ann" cannot list` + id
		}
		for call, want := range map[string]string{
			"list": list, "whole list": "large,org/small",
			"chat": "org/small read 0.0 MB", "stream": `one\+two`, "responses": "org/small", "embeddings": "org/small", "image edit": "org/small", "model": "org/small",
			"photo": "org/small read 4.7 MB", "10 MB": "org/small read 10.0 MB", "audio": "org/small read 10.0 MB",

			"other chat": other, "other audio": other, "other in a tool": other,
			"unnamed in a tool": "BadRequestError 400 invalid_request .* names no model" + id,
			"default":           forbidden + "defaultmodels.openai is forbidden" + id,
			"batch":             forbidden + "batches.openai is forbidden" + id,
			"conversation":      forbidden + "conversations.openai is forbidden" + id,
			"bad key":           "AuthenticationError 401 invalid_api_key Unauthorized" + id,
			"too large":         "APIStatusError 413 request_too_large .*larger than.*",
		} {
			if !regexp.MustCompile("(?m)^" + call + ": " + want + "$").Match(output) {
				t.Errorf("%s: want %s", call, want)
			}
		}
		if want := strings.Repeat("org/small\n", 8); ran.String() != want || t.Failed() {
			t.Errorf("the server ran:\n%s\nand the client printed:\n%s", ran, output)
		}

		g.authz.Stop()
		// Under other routes, the log alone must give each call's model again.
		moved := testkit.File(t, "routes.yaml", "{apiVersion: kube-extauthz.github.io/v1, kind: RouteMap, routes: [{preset: openai, with: {apiGroup: llm}}]}")
		stdout, stderr, _ := testkit.Run(t, "replay", log, "--routes="+moved, policyFlag)
		if !strings.Contains(stdout, " 0 now allowed") || !regexp.MustCompile(`refused +9 +ann +use models.llm "org/small"`).MatchString(stdout) {
			t.Errorf("replay printed:\n%s%s", stdout, stderr)
		}
	}, forModels(), moduleForModels())
}
