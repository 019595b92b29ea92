//go:build e2e

package e2e_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

func TestEnvoyEndsAModelsAnswerWithItsAccess(t *testing.T) {
	t.Parallel()
	eachBootstrap(t, func(t *testing.T, s shipped) {
		t.Parallel()
		keys := testkit.File(t, "keys.yaml", "")
		g := s.start(t, startStreamingBackend(t), "--routes=preset:openai", "--authorization-mode=AlwaysAllow", "--api-keys="+keys)
		end := time.Now().Add(5 * time.Second).Truncate(time.Second)
		testkit.Write(t, keys, testkit.APIKey("key", "ann", "expires: '"+end.Format(time.RFC3339)+"'"))
		g.awaitStatus(http.StatusForbidden, "GET /v1/none", testkit.Bearer("key"))

		const body = `{"model": "a", "stream": true}`
		var ends []<-chan time.Time
		for _, request := range []string{
			head("POST /v1/responses", testkit.Bearer("key"), "Content-Type: application/json", fmt.Sprint("Content-Length: ", len(body))) + body,
			head("GET /v1/responses/resp_1?stream=true", testkit.Bearer("key")),
		} {
			conn := g.connect()
			testkit.Must(io.WriteString(conn, request))
			if response, err := http.ReadResponse(conn.answers, nil); err != nil || response.StatusCode != http.StatusOK { //nolint:bodyclose // The connection is closed with the test.
				t.Fatalf("got %+v, %v", response, err)
			}
			ends = append(ends, endOf(func() { _, _ = io.Copy(io.Discard, conn.answers) }))
		}
		for _, ended := range ends {
			if late := (<-ended).Sub(end); late < 0 || late > 10*time.Second {
				t.Errorf("the answer ended %s after the key", late)
			}
		}
	}, forModels(), moduleForModels())
}

func TestEnvoyModuleRefusesALongChunkedCallInOpenAIsShape(t *testing.T) {
	t.Parallel()
	g := moduleForModels().with("12Mi", "1Ki").start(t, startStreamingBackend(t), "--routes=preset:openai", "--authorization-mode=AlwaysAllow")
	reply := g.replyTo(head("POST /v1/responses", "Content-Type: application/json", chunked) + chunk(strings.Repeat(" ", 2000)) + chunk(""))
	if reply.status != http.StatusRequestEntityTooLarge || !strings.Contains(reply.body, `"code":"request_too_large"`) {
		t.Errorf("got %d %s", reply.status, reply.body)
	}
}
