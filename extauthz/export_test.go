package extauthz

import (
	"context"

	"github.com/kube-extauthz/kube-extauthz/internal/frontend/grpccheck"
)

// CheckEncoded answers a check as the gRPC server does, whatever its bytes.
func (s *Service) CheckEncoded(ctx context.Context, encoded []byte) []byte {
	return grpccheck.Checker{Core: core{s}}.CheckEncoded(ctx, encoded, nil)
}
