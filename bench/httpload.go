package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// clientConnections is how many requests are in flight at saturation.
const clientConnections = 64

// request is a line of loadbench's requests.jsonl.
type request struct {
	Method, Target, User string
	Groups               []string
	Allowed              bool
	// token, if set, is sent in place of the user and the groups.
	token string
}

func readRequests(path string) (allowed, refused []request, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, nil, err
	}
	for line := range bytes.Lines(text) {
		var r request
		if err := json.Unmarshal(line, &r); err != nil {
			return nil, nil, fmt.Errorf("%s: %w", path, err)
		}
		if r.Allowed {
			allowed = append(allowed, r)
		} else {
			refused = append(refused, r)
		}
	}
	return allowed, refused, nil
}

// browserHeaders are those of loadbench's checks, but for what Envoy adds.
const browserHeaders = `host: api.example.com
accept: application/json, text/plain, */*
accept-encoding: gzip, deflate, br, zstd
accept-language: en-US,en;q=0.9
referer: https://console.example.com/dashboard
sec-ch-ua: "Chromium";v="140", "Not=A?Brand";v="24"
sec-ch-ua-platform: "Linux"
sec-fetch-mode: cors
sec-fetch-site: same-site
user-agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36
`

func (r *request) text(number int) []byte {
	identity := "x-remote-user: " + r.User + "\nx-remote-group: " + strings.Join(r.Groups, ",")
	if r.token != "" {
		identity = "authorization: Bearer " + r.token
	}
	text := fmt.Sprintf("%s %s HTTP/1.1\n%scookie: sid=%032x; theme=dark\n%s\n\n", r.Method, r.Target, browserHeaders, number, identity)
	return []byte(strings.ReplaceAll(text, "\n", "\r\n"))
}

// httpClient sends requests over and over, on connections that stay open. It is
// not net/http's, which would take from two cores more than what it measures.
type httpClient struct {
	conns    []*bufio.ReadWriter
	sockets  []net.Conn
	requests [][]byte
	sent     int
}

func newHTTPClient(address string, requests []request) (*httpClient, error) {
	c := new(httpClient)
	for i := range requests {
		c.requests = append(c.requests, requests[i].text(i))
	}
	for range clientConnections {
		socket, err := net.Dial("tcp", address)
		if err != nil {
			return nil, err
		}
		c.sockets, c.conns = append(c.sockets, socket), append(c.conns, bufio.NewReadWriter(bufio.NewReader(socket), bufio.NewWriter(socket)))
	}
	return c, nil
}

func (c *httpClient) close() {
	for _, socket := range c.sockets {
		_ = socket.Close() // The measuring is over by then.
	}
}

// expect fails on any other status.
func expect(status int, conn *bufio.ReadWriter, request []byte) error {
	if _, err := conn.Write(request); err != nil {
		return err
	}
	if err := conn.Flush(); err != nil {
		return err
	}
	response, err := http.ReadResponse(conn.Reader, nil)
	if err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, response.Body)
	if response.StatusCode != status {
		line, _, _ := bytes.Cut(request, []byte("\r"))
		err = fmt.Errorf("%s: got %d, want %d", line, response.StatusCode, status)
	}
	return errors.Join(err, response.Body.Close())
}

// run sends rate requests a second, or as many as it can if that is 0, and returns their
// latencies. At a rate these count from when a request was due, so that a stall is not hidden.
func (c *httpClient) run(rate int, duration time.Duration) ([]time.Duration, error) {
	type job struct {
		request []byte
		due     time.Time
	}
	jobs, latencies := make(chan job, max(rate, clientConnections)), make([][]time.Duration, len(c.conns))
	workers, ctx := errgroup.WithContext(context.Background())
	for i, conn := range c.conns {
		workers.Go(func() error {
			for j := range jobs {
				if err := expect(http.StatusOK, conn, j.request); err != nil {
					return err
				}
				latencies[i] = append(latencies[i], time.Since(j.due))
			}
			return nil
		})
	}
	began := time.Now()
	for n := 0; ctx.Err() == nil && time.Since(began) < duration; n++ {
		due := time.Now()
		if rate > 0 {
			due = began.Add(time.Duration(n) * time.Second / time.Duration(rate))
			sleepUntil(due)
		}
		c.sent++
		select {
		case jobs <- job{c.requests[c.sent%len(c.requests)], due}:
		case <-ctx.Done():
		}
	}
	close(jobs)
	err := workers.Wait()
	return slices.Concat(latencies...), err
}

// sleepUntil is exact, where time.Sleep rounds up to a millisecond.
func sleepUntil(due time.Time) {
	for wait := time.Until(due); wait > 0; wait = time.Until(due) {
		_, _ = unix.Select(0, nil, nil, nil, new(unix.NsecToTimeval(int64(wait)))) // A signal only makes it loop.
	}
}

// serveBackend answers 200 to requests that have no body, until the listener closes.
func serveBackend(listener net.Listener) {
	for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
		go func(conn net.Conn) {
			defer conn.Close() //nolint:errcheck // Envoy has closed it.
			answer := "HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok"
			for lines := bufio.NewScanner(conn); lines.Scan(); {
				switch string(lines.Bytes()) {
				case holdHeader + ": 1":
					answer = "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n"
				case "":
					_, _ = io.WriteString(conn, answer) // The next read fails too.
				}
			}
		}(conn)
	}
}
