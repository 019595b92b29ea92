package serving

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"

	"github.com/kube-extauthz/kube-extauthz/internal/frontend"
	"github.com/kube-extauthz/kube-extauthz/internal/frontend/grpccheck"
	"github.com/kube-extauthz/kube-extauthz/internal/guard"
)

const (
	// streamWorkers reuse their grown stacks from one check to the next. They take turns, so with many,
	// each stack has left the processor's cache by its next use. Further checks get goroutines of their own.
	streamWorkers = 8
	// maxStreams is for each connection, and equals Envoy's default limit of requests to a cluster.
	maxStreams = 1024
	// maxMetadataBytes is for the call's own headers. Those of the request are in its message.
	maxMetadataBytes = 1 << 20
	// A connection that is silent for pingAfter gets a ping, and is closed unless it answers in time.
	pingAfter   = 30 * time.Second
	pingTimeout = 20 * time.Second
	// Fixed flow-control windows spare the pings with which gRPC would size them. A stream's
	// is what a client can send before we have decided to read its message.
	streamWindow     = 64 << 10
	connectionWindow = 16 << 20
)

func (s *server) grpcEndpoint() *endpoint {
	transport := insecure.NewCredentials()
	if config := s.certificates.config(tls.NoClientCert); config != nil {
		transport = credentials.NewTLS(config)
	}
	server := grpccheck.Checker{Core: s, DynamicMetadata: s.DynamicMetadata, ReuseMemory: true}.NewServer(
		frontend.NewInFlight(0),
		grpc.Creds(transport),
		grpc.NumStreamWorkers(streamWorkers),
		grpc.MaxConcurrentStreams(maxStreams),
		grpc.MaxHeaderListSize(maxMetadataBytes),
		grpc.StaticStreamWindowSize(streamWindow),
		grpc.StaticConnWindowSize(connectionWindow),
		grpc.ConnectionTimeout(10*time.Second),
		// An idle client is asked to go, by a GOAWAY that loses no call on its way.
		grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionIdle: s.IdleTimeout, Time: pingAfter, Timeout: pingTimeout}),
		// By default gRPC drops a client that pings as often as Envoy does.
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
	)
	grpc_health_v1.RegisterHealthServer(server, s.readiness.health)
	reflection.Register(server)
	return &endpoint{
		flag:    "--grpc-addr",
		address: s.GRPCAddress,
		tune:    limitUnacknowledged,
		serve: func(listener net.Listener) error {
			if err := server.Serve(direct(listener)); !errors.Is(err, grpc.ErrServerStopped) {
				return err
			}
			return nil
		},
		drain: func(ctx context.Context) {
			defer context.AfterFunc(ctx, guard.Func(server.Stop))()
			server.GracefulStop()
		},
	}
}
