package remote

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"
)

// Client is the program's one HTTP client. It takes only the transport from
// client-go, whose REST client would add a rate limit and retries of its own.
type Client struct {
	HTTP     http.Client
	dialer   *connrotation.Dialer
	maxBytes int
}

// NewClient returns a client whose Send reads answers of at most maxBytes. It follows
// no redirect: its transport would give our credentials to whichever host is named.
func NewClient(connection *rest.Config, maxBytes int) (*Client, error) {
	connection = rest.CopyConfig(connection)
	connection.UserAgent = cmp.Or(connection.UserAgent, "kube-extauthz")
	// With a Proxy set, client-go builds a transport for us alone, and does not keep it for ever.
	if connection.Proxy == nil {
		connection.Proxy = http.ProxyFromEnvironment
	}
	if connection.Dial == nil {
		connection.Dial = (&net.Dialer{Timeout: 30 * time.Second, KeepAlive: 30 * time.Second}).DialContext // As client-go's.
	}
	c := &Client{dialer: connrotation.NewDialer(connection.Dial), maxBytes: maxBytes}
	connection.Dial = c.dialer.DialContext
	transport, err := rest.TransportFor(connection)
	if err != nil {
		return nil, err
	}
	c.HTTP = http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return c, nil
}

// ServerURL returns the URL of a connection's server.
func ServerURL(connection *rest.Config) (*url.URL, error) {
	server, _, err := rest.DefaultServerUrlFor(connection)
	if err != nil {
		return nil, errors.New("the server is not a URL") // The error would quote its password.
	}
	return server, nil
}

// StatusError is a response that is not a success. Its text leaves out the
// body, because an error page may echo the request.
type StatusError struct {
	Code   int
	Header http.Header
	Body   []byte
}

func (e *StatusError) Error() string {
	return fmt.Sprintf("the server answered %d %s", e.Code, http.StatusText(e.Code))
}

// Send posts a question in JSON or, if that is nil, gets the target. It returns the
// body of a successful response.
func (c *Client) Send(ctx context.Context, target string, question []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target, bytes.NewReader(question))
	if err != nil {
		return nil, err
	}
	if question != nil {
		request.Method = http.MethodPost
		request.Header.Set("Content-Type", "application/json")
	}
	return c.Do(request)
}

// Do is Send for any request.
func (c *Client) Do(request *http.Request) ([]byte, error) {
	request.Header.Set("Accept", "application/json, */*")
	response, err := c.HTTP.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close() //nolint:errcheck // Nothing was written.

	body, err := io.ReadAll(io.LimitReader(response.Body, int64(c.maxBytes)+1))
	switch {
	case response.StatusCode < http.StatusOK || response.StatusCode > http.StatusPartialContent:
		return nil, &StatusError{response.StatusCode, response.Header, body}
	case err != nil:
		return nil, fmt.Errorf("read the answer: %w", err)
	case len(body) > c.maxBytes:
		return nil, fmt.Errorf("the answer is larger than %d MiB", c.maxBytes>>20)
	}
	return body, nil
}

// WithoutURL takes the URL out of an error of Send.
func WithoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}

// CloseIdle closes the connections that no request is using.
func (c *Client) CloseIdle() { utilnet.CloseIdleConnectionsFor(c.HTTP.Transport) }

// Disconnect closes every connection. A later Send makes a new one.
func (c *Client) Disconnect() {
	c.CloseIdle()
	// HTTP/2 calls a connection idle only some time after its request was cancelled.
	c.dialer.CloseAll()
}
