package acceptance_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"golang.org/x/net/http2"
	"google.golang.org/grpc/metadata"

	"github.com/kube-extauthz/kube-extauthz/internal/server/serving"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

func TestLimitsOfARequest(t *testing.T) {
	t.Parallel()
	server := startRoutes(t, `
- {name: values, match: {path: /values}, require: [{verb: get, resource: pods, namespace: "{query.ns}"}]}
- {name: rest, match: {path: "/{rest...}"}, require: [{verb: get, resource: pods}]}
`, "", "--authorization-mode=AlwaysAllow", "--token-auth-file", testkit.File(t, "t.csv", strings.Repeat("t", 48<<10)+",tom,1"))
	numbered := func(format string, count int) (items []string) {
		for i := range count {
			items = append(items, fmt.Sprintf(format, i))
		}
		return items
	}
	for _, c := range []struct {
		limit, status int
		reason        string
		request       func(size int) *authv3.CheckRequest
	}{
		{64 << 10, 400, "path and query are longer", func(size int) *authv3.CheckRequest {
			return testkit.Request("GET", "/"+strings.Repeat("a", size-1))
		}},
		{256, 400, "no valid method", func(size int) *authv3.CheckRequest {
			return testkit.Request(strings.Repeat("M", size), "/")
		}},
		{4096, 400, "more than 4096 headers", func(size int) *authv3.CheckRequest {
			return testkit.Request("GET", "/", numbered("h%d: v", size)...)
		}},
		{100, 400, "more than 100 checks", func(size int) *authv3.CheckRequest {
			return testkit.Request("GET", "/values?"+strings.Join(numbered("ns=n%d", size), "&"))
		}},
		{1024, 400, "impersonates more than 1024", func(size int) *authv3.CheckRequest {
			return testkit.RawRequest("GET", "/", slices.Concat(testkit.As("a"), []string{"impersonate-user: b"}, numbered("impersonate-group: g%d", size-1))...)
		}},
		{32 << 10, 401, "name and groups are longer", func(size int) *authv3.CheckRequest {
			return testkit.Request("GET", "/", testkit.As("a", strings.Repeat("g", size-len("a,,system:authenticated")))...)
		}},
		{56 << 10, 401, "once percent-encoded", func(size int) *authv3.CheckRequest {
			group := strings.Repeat("я", 9000)
			return testkit.Request("GET", "/", testkit.As("a", group+strings.Repeat("g", size-3*len(group)-len("a,system:authenticated")))...)
		}},
		{48 << 10, 401, "token is longer", func(size int) *authv3.CheckRequest {
			return testkit.Request("GET", "/", testkit.Bearer(strings.Repeat("t", size)))
		}},
	} {
		at, past := server.Send(c.request(c.limit)), server.Send(c.request(c.limit+1))
		if reason := server.Logged(past).Reason; at.Status != 200 || past.Status != c.status || !strings.Contains(reason, c.reason) {
			t.Errorf("%s: got %d at the limit, and %d past it: %s", c.reason, at.Status, past.Status, reason)
		}
	}
}

func TestLimitsOfAGRPCCall(t *testing.T) {
	t.Parallel()
	server := testkit.Start(t, "--authorization-mode=AlwaysAllow")
	call := func(bodyBytes, metadataBytes int) (testkit.Answer, error) {
		request := testkit.Request("POST", "/")
		request.Attributes.Request.Http.RawBody = make([]byte, bodyBytes)
		response, err := server.Client.Check(metadata.AppendToOutgoingContext(t.Context(), "padding", strings.Repeat("a", metadataBytes)), request)
		return testkit.Unpack(response), err
	}
	for bodyBytes, want := range map[int]int{16<<20 - 1024: 200, 16 << 20: 400} {
		if answer, err := call(bodyBytes, 1<<20-1024); err != nil || answer.Status != want {
			t.Errorf("a body of %d bytes got %d, %v", bodyBytes, answer.Status, err)
		}
	}
	if _, err := call(0, 1<<20); !strings.Contains(fmt.Sprint(err), "header list size") {
		t.Errorf("metadata past the limit: %v", err)
	}
	expect(t, server, "200 - GET /")
}

func dialUntilTheEnd(t *testing.T, address string) net.Conn {
	t.Helper()
	conn, err := serving.Dial(context.Background(), address)
	testkit.Check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	testkit.Check(t, conn.SetDeadline(time.Now().Add(2*testkit.Patience)))
	return conn
}

// openHTTP2 opens a connection that sends nothing after its handshake, unless the test does.
func openHTTP2(t *testing.T, address string) *http2.Framer {
	t.Helper()
	conn := dialUntilTheEnd(t, address)
	testkit.Must(io.WriteString(conn, http2.ClientPreface))
	framer := http2.NewFramer(conn, conn)
	testkit.Check(t, framer.WriteSettings())
	return framer
}

// gRPC's own client would wait for a free stream, so this one speaks HTTP/2 itself.
func TestAStreamPastTheLimitIsRefused(t *testing.T) {
	t.Parallel()
	framer := openHTTP2(t, testkit.Start(t).GRPCAddress)
	var headers []byte
	for _, field := range [][2]string{
		{":method", "POST"}, {":scheme", "http"}, {":authority", "localhost"},
		{":path", authv3.Authorization_Check_FullMethodName}, {"content-type", "application/grpc"},
	} {
		// HPACK's literal without indexing.
		headers = fmt.Appendf(headers, "\x00%c%s%c%s", len(field[0]), field[0], len(field[1]), field[1])
	}
	const pastTheLimit = 2*1024 + 1
	for id := uint32(1); id <= pastTheLimit; id += 2 {
		testkit.Check(t, framer.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: headers, EndHeaders: true}))
	}
	for {
		frame, err := framer.ReadFrame()
		testkit.Check(t, err)
		if reset, ok := frame.(*http2.RSTStreamFrame); ok {
			if reset.StreamID != pastTheLimit || reset.ErrCode != http2.ErrCodeRefusedStream {
				t.Errorf("got %v with %v", reset, reset.ErrCode)
			}
			return
		}
	}
}

func TestAConnectionPastTheLimitIsClosed(t *testing.T) {
	t.Parallel()
	server := testkit.Start(t, "--http-addr=127.0.0.1:0")
	address := server.Address("--http-addr")
	// A served request shows that the connection has its place, and then it may idle.
	served := func(conn net.Conn) bool {
		_, _ = io.WriteString(conn, "GET / HTTP/1.1\r\nHost: a\r\n\r\n")
		_, err := conn.Read(make([]byte, 1))
		return err == nil
	}
	var last net.Conn
	for i := range 4096 {
		if last = dialUntilTheEnd(t, address); !served(last) {
			t.Fatalf("connection %d was refused", i)
		}
	}
	if served(dialUntilTheEnd(t, address)) || server.Metric("connections_refused_total") != 1 {
		t.Error("one more was not refused and counted")
	}
	expect(t, server, "403 - GET /")
	isReady := func() bool {
		_, _, exit := testkit.Run(t, "healthcheck", "--admin-addr", server.AdminAddress)
		return exit == 0
	}
	if isReady() {
		t.Error("a server that takes no connection says that it is ready")
	}
	testkit.Check(t, last.Close())
	testkit.Eventually(t, "it is ready again", isReady)
	testkit.Eventually(t, "there is room again", func() bool { return served(dialUntilTheEnd(t, address)) })
}

func TestSlowAndOversizedHTTPClientsAreCutOff(t *testing.T) {
	t.Parallel()
	server := testkit.Start(t, "--http-addr=127.0.0.1:0", "--authorization-mode=AlwaysAllow")
	address := server.Address("--http-addr")
	var slow []net.Conn
	for _, listener := range []string{address, server.AdminAddress, server.GRPCAddress} {
		conn := dialUntilTheEnd(t, listener)
		testkit.Must(io.WriteString(conn, "GET / HTTP/1.1\r\n"))
		slow = append(slow, conn)
	}
	for size, want := range map[int]int{250 << 10: http.StatusOK, 270 << 10: http.StatusRequestHeaderFieldsTooLarge} {
		request := testkit.Must(http.NewRequest(http.MethodGet, "http://"+address, nil))
		request.Header.Set("padding", strings.Repeat("a", size))
		response, err := http.DefaultClient.Do(request)
		testkit.Check(t, err)
		if _ = response.Body.Close(); response.StatusCode != want {
			t.Errorf("%d bytes of headers got %s", size, response.Status)
		}
	}
	for _, conn := range slow {
		if answer, err := io.ReadAll(conn); errors.Is(err, os.ErrDeadlineExceeded) || strings.Contains(string(answer), "200 OK") {
			t.Errorf("%s kept or allowed a client who never finished: %q, %v", conn.RemoteAddr(), answer, err)
		}
	}
}

func TestAFilePastTheLimitIsRefusedUnread(t *testing.T) {
	t.Parallel()
	file := testkit.File(t, "huge.yaml", "")
	testkit.Check(t, os.Truncate(file, 256<<20+1))
	_, stderr, exit := testkit.Run(t, "serve", "--grpc-addr=", "--admin-addr=", "--policy", filepath.Dir(file))
	if exit != 2 || !strings.Contains(stderr, "huge.yaml: larger than the limit of 256 MiB") {
		t.Errorf("exit %d: %s", exit, stderr)
	}
}

func TestACertificatePastTheLimitIsRefusedUnread(t *testing.T) {
	t.Parallel()
	server := testkit.Start(t, "--authorization-mode=AlwaysAllow", "--client-ca-file", testkit.File(t, "ca.crt", testkit.NewCA().PEM))
	request := testkit.Request("GET", "/")
	request.Attributes.Source.Certificate = strings.Repeat("A", 64<<10+1)
	if line := server.Logged(server.Send(request)); line.Status != 401 || !strings.Contains(line.Reason, "larger than 65536") {
		t.Errorf("got %+v", line)
	}
}

func TestAFormPastTheLimitIsRefusedOverHTTP(t *testing.T) {
	t.Parallel()
	server := startRoutes(t, `- {name: q, match: {path: /q}, require: [{verb: get, resource: pods, namespace: "{query.ns}"}]}`,
		tenantPolicy, "--authorization-mode=AlwaysAllow", "--http-addr=127.0.0.1:0")
	for size, want := range map[int]int{12 << 20: 200, 12<<20 + 1: 400} {
		form := strings.NewReader("x=" + strings.Repeat("a", size-len("x=")))
		request := testkit.Must(http.NewRequest(http.MethodPost, "http://"+server.Address("--http-addr")+"/q?ns=a", form))
		request.Header.Set("content-type", "application/x-www-form-urlencoded")
		request.Header.Set("x-envoy-auth-partial-body", "false")
		request.Header.Set("x-authz-content-length", fmt.Sprint(size))
		response, err := http.DefaultClient.Do(request)
		testkit.Check(t, err)
		if _ = response.Body.Close(); response.StatusCode != want {
			t.Errorf("a form of %d bytes got %s", size, response.Status)
		}
	}
}
