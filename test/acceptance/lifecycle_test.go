package acceptance_test

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

func TestABadStartExitsAndSaysWhy(t *testing.T) {
	t.Parallel()
	broken := testkit.File(t, "a.yaml", testkit.ClusterRole("r", "{resourceName: [x], apiGroups: [''], resources: [pods], verbs: [get]}")+"---\n\ta: b\n")
	patterns := testkit.File(t, "b.yaml", testkit.ClusterRole("r", "{resourceNames: [app-*], apiGroups: [''], resources: [pods], verbs: [get]}"))
	occupied := testkit.Start(t).GRPCAddress
	for _, c := range []struct{ flags, want []string }{
		{[]string{"--policy", broken, "--token-auth-file=absent.csv"}, []string{
			broken + `:5:10: ClusterRole r: unknown field "resourceName" (did you mean "resourceNames"?)`, broken + ":7:1: invalid YAML", "absent.csv: no such file",
		}},
		{[]string{"--policy", patterns, "--strict"}, []string{patterns + ":5:25: ClusterRole r: resourceNames has no patterns"}},
		{[]string{"--authorization-mode=rbac,ABAC,ABAC"}, []string{`did you mean "RBAC"`, "given twice", "--authorization-policy-file"}},
		{[]string{"--authorization-mode="}, []string{"at least one"}},
		{[]string{"--requestheader-username-headers=x-user"}, []string{"needs --requestheader-allowed-names"}},
		{[]string{"--client-ca-file", broken}, []string{broken + ": expected CA certificates"}},
		{[]string{"--tls-client-ca-file", broken}, []string{"TLS needs both"}},
		{[]string{"--http-timeout=0"}, []string{"--http-timeout must be above zero"}},
		{[]string{"--review-addr=:0"}, []string{"off loopback it needs"}},
		{[]string{"--grpc-addr", occupied}, []string{"another server is listening"}},
		{[]string{"--grpc-addr", "unix:" + broken}, []string{"is not a socket"}},
		{[]string{"--decision-log", filepath.Join(broken, "log")}, []string{"--decision-log"}},
	} {
		_, stderr, exit := testkit.Run(t, testkit.Overriding([]string{"serve", "--grpc-addr=", "--admin-addr="}, c.flags...)...)
		for _, want := range c.want {
			if exit != 2 || !strings.Contains(stderr, want) {
				t.Errorf("%v: exit %d, want 2 and %q in:\n%s", c.flags, exit, want, stderr)
			}
		}
	}
}

func TestFlagsComeFromTheEnvironmentToo(t *testing.T) {
	t.Setenv("KUBE_EXTAUTHZ_POLICY", testkit.File(t, "a.yaml", testkit.Bind("a", "view", ""))+","+testkit.File(t, "b.yaml", testkit.Bind("b", "view", "")))
	t.Setenv("KUBE_EXTAUTHZ_PRIVILEGED_GROUPS", "")
	t.Setenv("KUBE_EXTAUTHZ_AUTHORIZATION_MODE", "AlwaysAllow")
	server := testkit.Start(t, testkit.TrustHeaders("--authorization-mode=AlwaysDeny,RBAC")...)
	for user, want := range map[string]int{"a": 200, "b": 200, "root": 403} {
		if status := server.Status("GET", pods, testkit.As(user, "system:masters")...); status != want {
			t.Errorf("%s got %d, want %d", user, status, want)
		}
	}
}

func TestAStaleSocketIsReplaced(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "s")
	listener := testkit.Must(net.ListenUnix("unix", &net.UnixAddr{Name: path}))
	listener.SetUnlinkOnClose(false)
	testkit.Check(t, listener.Close())
	testkit.Start(t, "--grpc-addr=unix:"+path, "--socket-mode=0662")
	if _, stderr, exit := testkit.Run(t, "check", "GET", "/", "--addr=unix:"+path); exit != 1 || testkit.Must(os.Stat(path)).Mode().Perm() != 0o662 {
		t.Errorf("exit %d, want a refusal through a socket of mode 0662: %s", exit, stderr)
	}
}

func TestReflectionListsTheService(t *testing.T) {
	t.Parallel()
	stream := testkit.Must(grpc_reflection_v1.NewServerReflectionClient(testkit.Start(t).Conn).ServerReflectionInfo(t.Context()))
	testkit.Check(t, stream.Send(&grpc_reflection_v1.ServerReflectionRequest{
		MessageRequest: &grpc_reflection_v1.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: "envoy.service.auth.v3.Authorization"},
	}))
	if response := testkit.Must(stream.Recv()); len(response.GetFileDescriptorResponse().GetFileDescriptorProto()) == 0 {
		t.Errorf("got %v", response)
	}
}

func TestShutdownFailsHealthChecksFirstAndThenDrains(t *testing.T) {
	t.Parallel()
	server := testkit.Start(t, "--authorization-mode=AlwaysAllow", "--shutdown-delay-duration=3s")
	serving := func() bool {
		response, err := grpc_health_v1.NewHealthClient(server.Conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{})
		testkit.Check(t, err)
		return response.GetStatus() == grpc_health_v1.HealthCheckResponse_SERVING
	}
	if stdout, _, exit := testkit.Run(t, "healthcheck", "--admin-addr", server.AdminAddress); exit != 0 || !serving() {
		t.Fatalf("not ready: %s", stdout)
	}
	// This check has begun, and its message comes only once the listener is closed.
	inFlight := testkit.Must(server.Conn.NewStream(t.Context(), &grpc.StreamDesc{}, authv3.Authorization_Check_FullMethodName))

	server.Signal(syscall.SIGTERM)
	testkit.Eventually(t, "health checks fail", func() bool { return !serving() })
	if status := server.Status("GET", "/"); status != 200 {
		t.Errorf("during the delay a check got %d", status)
	}
	if _, _, exit := testkit.Run(t, "healthcheck", "--admin-addr", server.AdminAddress); exit != 1 {
		t.Errorf("healthcheck exited with %d", exit)
	}
	testkit.Eventually(t, "the listener is closed", func() bool {
		_, err := os.Stat(strings.TrimPrefix(server.GRPCAddress, "unix:"))
		return err != nil
	})
	response := new(authv3.CheckResponse)
	testkit.Check(t, inFlight.SendMsg(testkit.Request("GET", "/late")))
	testkit.Check(t, inFlight.RecvMsg(response))
	if exit := server.Wait(); exit != 0 || !strings.Contains(server.Stdout.String(), `"path":"/late"`) {
		t.Errorf("exit %d with the log:\n%s", exit, server.Stdout.String())
	}
}

func TestEveryAnsweredCheckIsInTheLogAfterSIGTERM(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "decisions.jsonl")
	server := testkit.Start(t, "--decision-log", file)
	var answered atomic.Int64
	var clients sync.WaitGroup
	for range 8 {
		clients.Go(func() {
			for range 100_000 {
				if _, err := server.Client.Check(t.Context(), testkit.Request("GET", "/")); err != nil {
					return
				}
				answered.Add(1)
			}
		})
	}
	testkit.Eventually(t, "the load is under way", func() bool { return answered.Load() > 500 })
	server.Stop()
	clients.Wait()
	if lines := strings.Count(string(testkit.Must(os.ReadFile(file))), "\n"); int64(lines) != answered.Load() {
		t.Errorf("%d lines for %d answers", lines, answered.Load())
	}
}

func TestTheServerDoesNotStartBesideARouteMapThatItWouldIgnore(t *testing.T) {
	t.Parallel()
	routes := testkit.File(t, "routes.yaml", "{apiVersion: kube-extauthz.github.io/v1, kind: RouteMap, routes: [{name: a, match: {path: /a}, public: true}]}")
	if _, stderr, code := testkit.Run(t, "serve", "--grpc-addr=", "--admin-addr=", "--policy", routes); code != 2 || !strings.Contains(stderr, "name it with --routes") {
		t.Errorf("got %d: %s", code, stderr)
	}
}
