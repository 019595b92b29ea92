package peer

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/pem"
	"net/url"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
)

// Forwarded returns the percent-encoded certificate in x-forwarded-client-cert that has this SHA-256 digest, in hex.
// A client may have written the header. The digest must come from the handshake, and then that does not matter.
func Forwarded(headers attributes.Headers, digest string) string {
	const opening = `Cert="`
	// Envoy's own entry is the last, whether it replaces the client's or appends to them.
	escaped := ""
	for _, header := range headers {
		if header.Name == "x-forwarded-client-cert" {
			if start := strings.LastIndex(header.Value, opening); start >= 0 {
				escaped, _, _ = strings.Cut(header.Value[start+len(opening):], `"`)
			}
		}
	}
	text, err := url.PathUnescape(escaped)
	// Whoever reads it next must not be able to find another certificate there.
	if err != nil || strings.Count(text, "-----BEGIN") != 1 {
		return ""
	}
	block, _ := pem.Decode([]byte(text))
	if block == nil {
		return ""
	}
	if sum := sha256.Sum256(block.Bytes); hex.EncodeToString(sum[:]) != digest {
		return ""
	}
	return escaped
}
