package acceptance_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

const (
	reviewFlag  = "--review-addr=127.0.0.1:0"
	reviewsPath = "/apis/authorization.k8s.io/v1/"
)

var asMaster = testkit.As("root", "system:masters")

type reply struct {
	StatusCode int
	Header     http.Header
}

// call makes an HTTP request with header lines of "name: value".
func call(t *testing.T, client *http.Client, method, url, body string, headers ...string) (reply, string) {
	t.Helper()
	request := testkit.Must(http.NewRequest(method, url, strings.NewReader(body)))
	for _, line := range headers {
		name, value, _ := strings.Cut(line, ": ")
		request.Header.Add(name, value)
	}
	response, err := client.Do(request)
	testkit.Check(t, err)
	text := testkit.Must(io.ReadAll(response.Body))
	testkit.Check(t, response.Body.Close())
	return reply{response.StatusCode, response.Header}, string(text)
}

// create posts a review, and replaces it with the answer.
func create[T any](t *testing.T, url string, review *T, headers ...string) {
	t.Helper()
	response, body := call(t, http.DefaultClient, http.MethodPost, url, string(testkit.Must(json.Marshal(review))), headers...)
	if response.StatusCode != http.StatusCreated {
		t.Fatalf("%s: %d %s", url, response.StatusCode, body)
	}
	testkit.Check(t, json.NewDecoder(bytes.NewBufferString(body)).Decode(review))
}
