package extauthz

import "context"

// CheckEncoded answers a check as the gRPC server does, whatever its bytes.
func (s *Service) CheckEncoded(ctx context.Context, encoded []byte) []byte {
	return s.checkEncoded(ctx, encoded, nil)
}
