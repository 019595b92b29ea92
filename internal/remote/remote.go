// Package remote is what the token sources share in asking another server.
package remote

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"k8s.io/client-go/rest"
)

// maxBodyBytes is room for a thousand keys.
const maxBodyBytes = 1 << 20

// NewClient returns a client that follows no redirect: its transport would give
// our credentials to whichever host is named.
func NewClient(connection *rest.Config) (*http.Client, error) {
	connection = rest.CopyConfig(connection)
	connection.UserAgent = "kube-extauthz"
	// With a Proxy set, client-go builds a transport for us alone, and does not keep it for ever.
	if connection.Proxy == nil {
		connection.Proxy = http.ProxyFromEnvironment
	}
	transport, err := rest.TransportFor(connection)
	if err != nil {
		return nil, err
	}
	return &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}, nil
}

// ServerURL returns the URL of a connection's server.
func ServerURL(connection *rest.Config) (*url.URL, error) {
	server, _, err := rest.DefaultServerUrlFor(connection)
	if err != nil {
		return nil, errors.New("the server is not a URL") // The error would quote its password.
	}
	return server, nil
}

// StatusError is a response that is not a success. It leaves out the body,
// because an error page may echo the request.
type StatusError int

func (code StatusError) Error() string {
	return fmt.Sprintf("the server answered %d %s", int(code), http.StatusText(int(code)))
}

// Read makes a request, and returns the body of a successful response.
func Read(client *http.Client, request *http.Request) ([]byte, error) {
	request.Header.Set("Accept", "application/json, */*")
	response, err := client.Do(request)
	if err != nil {
		return nil, errors.Unwrap(err) // The outer error only adds the URL.
	}
	defer response.Body.Close() //nolint:errcheck // Nothing was written.

	body, err := io.ReadAll(io.LimitReader(response.Body, maxBodyBytes+1))
	switch {
	case response.StatusCode < http.StatusOK || response.StatusCode > http.StatusPartialContent:
		return nil, StatusError(response.StatusCode)
	case len(body) > maxBodyBytes:
		return nil, fmt.Errorf("the answer is larger than %d MiB", maxBodyBytes>>20)
	}
	return body, err
}
