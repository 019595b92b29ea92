//go:build soak

package acceptance_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

// floodMemoryMiB is the memory limit of examples/kubernetes/sidecar.
const floodMemoryMiB = 256

// costlyCheck is a check that is made to cost much, and the status that it must get unless it is shed.
type costlyCheck struct {
	name     string
	status   int
	inFlight int
	request  *authv3.CheckRequest
}

func costlyChecks() []costlyCheck {
	numbered := func(format, separator string, count int) string {
		items := make([]string, count)
		for i := range items {
			items[i] = fmt.Sprintf(format, i)
		}
		return strings.Join(items, separator)
	}
	withBody := func(bytes int) *authv3.CheckRequest {
		request := testkit.Request("POST", pods)
		request.Attributes.Request.Http.RawBody = make([]byte, bytes)
		return request
	}
	steady := testkit.As("steady")
	named := func(bytes int) *authv3.CheckRequest {
		return testkit.Request("GET", "/named/"+strings.Repeat("n", bytes)+"?"+numbered("ns=n%d", "&", 100), steady...)
	}
	return []costlyCheck{
		{"a selector of malformed values", 400, 4, testkit.Request("GET", pods+"?labelSelector=a+in+("+numbered("-%d", ",", 10_000)+")")},
		{"values behind odd spaces", 400, 4, testkit.Request("GET", pods+"?labelSelector=a+in+("+numbered("%%0B%d", ",", 1000)+")")},
		{"the longest selector", 403, 4, testkit.Request("GET", pods+"?labelSelector=a+in+("+numbered("v%d", ",", 1024)+")")},
		{"a query of empty parameters", 400, 4, testkit.Request("GET", pods+"?watch=true"+strings.Repeat("&", 60_000), steady...)},
		{"checks of 1 MiB", 403, 1000, withBody(1 << 20)},
		{"checks of 15 MiB", 403, 8, withBody(15 << 20)},
		{"a long name in a hundred checks", 200, 4, named(1 << 10)},
		{"a huge name in a hundred checks", 400, 4, named(45 << 10)},
		{"a long path", 403, 4, testkit.Request("GET", "/"+strings.Repeat("<", 60<<10))},
		{"a long method", 400, 2, testkit.Request(strings.Repeat("M", 15<<20), "/")},
		{"bindings to missing roles", 403, 4, testkit.Request("GET", pods, testkit.As("dangling")...)},
		{"identity headers", 200, 4, testkit.RawRequest("GET", pods, slices.Concat(steady, strings.Split(numbered("x-remote-%d: v", "\n", 4000), "\n"))...)},
		{"a long identity", 401, 4, testkit.Request("GET", pods, testkit.As("steady", strings.Repeat("я", 12_500))...)},
	}
}

// TestFlood runs without the race detector, which would multiply the memory that it measures.
func TestFlood(t *testing.T) {
	// In a container with that limit the server would set this itself.
	t.Setenv("GOMEMLIMIT", fmt.Sprint(floodMemoryMiB/10*9, "MiB"))
	policy := testkit.ClusterRole("pods", `{apiGroups: [""], resources: [pods], verbs: [get, list]}`) + testkit.Bind("steady", "pods", "")
	for i := range 1000 {
		policy += testkit.Bind("dangling", fmt.Sprint("missing-", i), "")
	}
	log := filepath.Join(t.TempDir(), "log")
	server := startRoutes(t, `
- {name: named, match: {path: "/named/{name}"}, require: [{verb: get, resource: pods, namespace: "{query.ns}", name: "{name}"}]}
- {name: rest, match: {path: "/{rest...}"}, kubernetes: {}}
`, policy, "--decision-log", log)

	ctx, cancel := context.WithTimeout(t.Context(), *soakTime/2)
	defer cancel()
	var clients sync.WaitGroup
	var allowed, shed, flooded atomic.Int64
	for _, c := range costlyChecks() {
		conn := testkit.Must(grpc.NewClient(server.GRPCAddress, grpc.WithTransportCredentials(insecure.NewCredentials())))
		defer conn.Close() //nolint:errcheck // No call is in flight by then.
		request := new(emptypb.Empty)
		request.ProtoReflect().SetUnknown(testkit.Must(proto.Marshal(c.request)))
		for range c.inFlight {
			clients.Go(func() {
				for ctx.Err() == nil && !t.Failed() {
					response := new(authv3.CheckResponse)
					err := conn.Invoke(t.Context(), authv3.Authorization_Check_FullMethodName, request, response)
					flooded.Add(1)
					switch status := testkit.Unpack(response).Status; {
					case err != nil || status != 503 && status != c.status:
						t.Errorf("%s: got %.300s, %v; want %d", c.name, response, err, c.status)
					case status == 503:
						shed.Add(1)
					case status == 200:
						allowed.Add(1)
					}
				}
			})
		}
	}
	for range 1000 {
		openHTTP2(t, server.GRPCAddress)
	}

	var ordinary int
	var slowest time.Duration
	for ; ctx.Err() == nil && !t.Failed(); time.Sleep(5 * time.Millisecond) {
		began := time.Now()
		if ordinary++; server.Status("GET", pods, testkit.As("steady")...) != 200 {
			t.Error("an ordinary check was not allowed")
		}
		slowest = max(slowest, time.Since(began))
	}
	clients.Wait()
	peak := peakMiB(t, server.Pid())
	server.Stop()

	t.Logf("%d costly checks, %d of them shed; %d ordinary ones, the slowest in %s; at most %d MiB", flooded.Load(), shed.Load(), ordinary, slowest, peak)
	if logged := countAllowedLines(t, log); logged != ordinary+int(allowed.Load()) {
		t.Errorf("%d requests were allowed, and %d logged", ordinary+int(allowed.Load()), logged)
	}
	if peak > floodMemoryMiB || shed.Load() == 0 {
		t.Errorf("want some checks shed, and at most %d MiB", floodMemoryMiB)
	}
}

func peakMiB(t *testing.T, pid int) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		t.Skipf("memory can be measured only on Linux: %v", err)
	}
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kib int
	testkit.Must(fmt.Sscan(rest, &kib))
	return kib >> 10
}

func countAllowedLines(t *testing.T, path string) (count int) {
	file := testkit.Must(os.Open(path))
	defer file.Close() //nolint:errcheck // It was only read.
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, 80<<10)
	for lines.Scan() {
		count += bytes.Count(lines.Bytes(), []byte(`"allowed":true`))
	}
	testkit.Check(t, lines.Err())
	return count
}
