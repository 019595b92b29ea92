package kube

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

// Client is one user of a server that speaks Kubernetes' API: a real one, or ours.
type Client struct {
	URL string
	// Kubeconfig is a file with the same server and user.
	Kubeconfig string

	t     testing.TB
	token string
	http  *http.Client
}

// NewClient returns a client for an https server whose certificate ca has signed.
func NewClient(t testing.TB, url string, ca *testkit.Certificate, token string) *Client {
	t.Helper()
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: ca.Pool()}, MaxIdleConnsPerHost: 16}
	t.Cleanup(transport.CloseIdleConnections)
	return &Client{
		URL: url, Kubeconfig: testkit.File(t, "kubeconfig", Kubeconfig(url, ca, token)),
		t: t, token: token, http: &http.Client{Transport: transport, Timeout: testkit.Patience},
	}
}

// Kubeconfig is the text of a kubeconfig with one server and one bearer token.
func Kubeconfig(url string, ca *testkit.Certificate, token string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: test}}]
clusters: [{name: test, cluster: {server: %q, certificate-authority-data: %s}}]
users: [{name: test, user: {token: %q}}]
`, url, testkit.Must(json.Marshal([]byte(ca.PEM))), token)
}

// Send makes a request with a JSON body or none, and headers as "name: value".
// It may be called from any goroutine.
func (c *Client) Send(method, path string, body []byte, headers ...string) (status int, answer []byte, err error) {
	request := testkit.Must(http.NewRequest(method, c.URL+path, bytes.NewReader(body)))
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header.Set("Content-Type", "application/json")
	for _, line := range headers {
		name, value, _ := strings.Cut(line, ": ")
		request.Header.Add(name, value)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return 0, nil, err
	}
	answer, err = io.ReadAll(response.Body)
	return response.StatusCode, answer, errors.Join(err, response.Body.Close())
}

// Create posts an object to a collection, and returns the server's version of it.
func Create[T any](c *Client, path string, object *T) (*T, error) {
	return decode[T](c.Send(http.MethodPost, path, testkit.Must(json.Marshal(object))))
}

// Get reads an object or a list.
func Get[T any](c *Client, path string) (*T, error) {
	return decode[T](c.Send(http.MethodGet, path, nil))
}

func decode[T any](status int, body []byte, err error) (*T, error) {
	if err != nil {
		return nil, err
	}
	if status != http.StatusOK && status != http.StatusCreated {
		return nil, fmt.Errorf("status %d: %s", status, body)
	}
	object := new(T)
	return object, json.Unmarshal(body, object)
}

// Kubectl runs kubectl to its end.
func (c *Client) Kubectl(args ...string) (stdout, stderr string, exitCode int) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), testkit.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, testkit.Program(c.t, "kubectl"), args...)
	// Nothing of the developer's own set-up may reach it, nor its cache stay behind.
	cmd.Env = []string{"KUBECONFIG=" + c.Kubeconfig, "HOME=" + filepath.Dir(c.Kubeconfig)}
	var out, errOut bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &errOut
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		c.t.Fatal(err)
	}
	return out.String(), errOut.String(), cmd.ProcessState.ExitCode()
}

// MustKubectl ends the test unless kubectl succeeds, and returns what it printed.
func (c *Client) MustKubectl(args ...string) string {
	c.t.Helper()
	stdout, stderr, code := c.Kubectl(args...)
	if code != 0 {
		c.t.Fatalf("kubectl %s exited with %d:\n%s%s", strings.Join(args, " "), code, stdout, stderr)
	}
	return stdout
}

// Apply is "kubectl apply" of some manifests. Validation is left to the server.
func (c *Client) Apply(manifests string) {
	c.t.Helper()
	c.MustKubectl("apply", "--validate=false", "--filename", testkit.File(c.t, "manifests.yaml", manifests))
}
