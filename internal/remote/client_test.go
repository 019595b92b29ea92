package remote_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/kube-extauthz/kube-extauthz/internal/remote"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

func TestSend(t *testing.T) {
	const limit = 1 << 20
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/echo":
			_, _ = fmt.Fprintf(w, "%s %q %s %q", r.Method, r.Header.Get("Content-Type"), r.UserAgent(), testkit.Must(io.ReadAll(r.Body)))
		case "/full":
			_, _ = fmt.Fprintf(w, "%-*s", limit, "full")
		case "/huge":
			_, _ = w.Write(make([]byte, limit+1))
		case "/short":
			w.Header().Set("Content-Length", "9")
		case "/moved":
			http.Redirect(w, r, "/echo", http.StatusFound)
		case "/hung-up":
			panic(http.ErrAbortHandler)
		default:
			http.Error(w, "you sent a secret", http.StatusForbidden)
		}
	}))
	defer server.Close()
	client := testkit.Must(remote.NewClient(new(rest.Config), limit))
	for _, c := range []struct {
		path     string
		question []byte
		want     string
	}{
		{"/echo", nil, `GET "" kube-extauthz ""`},
		{"/echo", []byte("{}"), `POST "application/json" kube-extauthz "{}"`},
		{"/full", nil, fmt.Sprintf("%-*s", limit, "full")},
		{"/huge", nil, "the answer is larger than 1 MiB"},
		{"/short", nil, "read the answer: unexpected EOF"},
		{"/moved", nil, "the server answered 302 Found"},
		{"/other", nil, "the server answered 403 Forbidden"},
		{"/hung-up", nil, "EOF"},
	} {
		body, err := client.Send(t.Context(), server.URL+c.path, c.question)
		got := string(body)
		if err != nil {
			got = remote.WithoutURL(err).Error()
		}
		if got != c.want {
			t.Errorf("%s: got %.80s, want %.80s", c.path, got, c.want)
		}
		client.Disconnect()
	}
}
