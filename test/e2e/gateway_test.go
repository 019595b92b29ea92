//go:build e2e

package e2e_test

import (
	"bufio"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

// gateway is a running proxy and the server that it asks.
type gateway struct {
	t       *testing.T
	address string
	// tls is nil for a proxy that speaks plain HTTP.
	tls   *tls.Config
	proxy *testkit.Daemon
	authz *testkit.Server
}

// isModule tells that the server is inside the proxy, so neither stops without the other.
func (g *gateway) isModule() bool { return g.authz.Conn == nil }

type proxyReply struct {
	status int
	header http.Header
	body   string
}

func (r proxyReply) decisionID() string { return r.header.Get("X-Authz-Decision-Id") }

// clientConn is a client's connection, on which a test writes byte for byte: net/http would tidy a target and headers.
type clientConn struct {
	net.Conn
	answers *bufio.Reader
}

func dial(address string, config *tls.Config) (*clientConn, error) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return nil, err
	}
	if config != nil {
		conn = tls.Client(conn, config)
	}
	return &clientConn{conn, bufio.NewReader(conn)}, conn.SetDeadline(time.Now().Add(testkit.Patience))
}

// head is the text of a request such as "GET /path", up to its body.
func head(request string, headers ...string) string {
	return strings.Join(append([]string{request + " HTTP/1.1", "Host: shop.example.com"}, headers...), "\r\n") + "\r\n\r\n"
}

func (c *clientConn) exchange(request, body string, headers ...string) (proxyReply, error) {
	if body != "" {
		headers = append([]string{fmt.Sprint("Content-Length: ", len(body))}, headers...)
	}
	return c.exchangeText(head(request, headers...) + body)
}

func (c *clientConn) exchangeText(request string) (proxyReply, error) {
	_, err := io.WriteString(c, request)
	if err = errors.Join(err, c.SetDeadline(time.Now().Add(testkit.Patience))); err != nil {
		return proxyReply{}, err
	}
	method, _, _ := strings.Cut(request, " ")
	response, err := http.ReadResponse(c.answers, &http.Request{Method: method})
	if err != nil {
		return proxyReply{}, err
	}
	defer response.Body.Close() //nolint:errcheck // It has been read.
	text, err := io.ReadAll(response.Body)
	return proxyReply{response.StatusCode, response.Header, string(text)}, err
}

// try makes one request on a connection of its own.
func (g *gateway) try(request, body string, headers ...string) (proxyReply, error) {
	conn, err := dial(g.address, g.tls)
	if err != nil {
		return proxyReply{}, err
	}
	defer conn.Close() //nolint:errcheck // The answer is in by then.
	return conn.exchange(request, body, headers...)
}

func (g *gateway) send(request, body string, headers ...string) proxyReply {
	g.t.Helper()
	reply, err := g.try(request, body, headers...)
	testkit.Check(g.t, err)
	return reply
}

// awaitStatus sends a request until it gets this status.
func (g *gateway) awaitStatus(status int, request string, headers ...string) {
	g.t.Helper()
	g.proxy.WaitUntil(fmt.Sprint("answers ", request, " with ", status), func() bool { return g.send(request, "", headers...).status == status })
}

// connect opens a connection that lasts until the test ends.
func (g *gateway) connect() *clientConn {
	g.t.Helper()
	conn, err := dial(g.address, g.tls)
	testkit.Check(g.t, err)
	g.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// waitUntilItAsks waits for an answer of ours, as a proxy may listen before it can ask.
func (g *gateway) waitUntilItAsks() {
	g.t.Helper()
	g.proxy.WaitUntil("asks us", func() bool {
		// With a token, so that a sign-in filter lets it by.
		reply, err := g.try("GET /;", "", testkit.Bearer("unknown"))
		return err == nil && reply.decisionID() != ""
	})
}

// logged returns the decision log's line for a refusal.
func (g *gateway) logged(reply proxyReply) testkit.LogLine {
	g.t.Helper()
	if reply.decisionID() == "" {
		g.t.Fatalf("the answer is not ours: %+v", reply)
	}
	return g.authz.Logged(testkit.Answer{ID: reply.decisionID()})
}
