package jwt

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/kube-extauthz/kube-extauthz/internal/identity/claims"
)

const (
	// maxSeconds is far beyond any date, and far below where time.Time wraps around.
	maxSeconds = 1e15
	// maxHeaderValues is above a header with a key and its certificates. Most have three.
	maxHeaderValues = 100
)

// errMalformed stands for the library's errors, which may quote the token.
var errMalformed = errors.New("the token's header or signature is malformed")

// UnverifiedClaims returns what a token says, if it has the shape of a JWT.
// The claims share no memory with the token.
func UnverifiedClaims(token string) (set claims.Set, ok bool) {
	parts := strings.SplitN(token, ".", 4)
	if len(parts) != 3 {
		return nil, false
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err != nil || json.Unmarshal(payload, &set) != nil {
		return nil, false
	}
	return set, true
}

// CheckHeader comes before the library, which decodes every value of a header several times.
func CheckHeader(token string) error {
	encoded, _, _ := strings.Cut(token, ".")
	header, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil {
		return errMalformed
	}
	if bytes.Count(header, []byte(","))+bytes.Count(header, []byte("["))+bytes.Count(header, []byte("{")) > maxHeaderValues {
		return fmt.Errorf("the token's header has more than %d values", maxHeaderValues)
	}
	return nil
}

// checkShape refuses what kube-apiserver does, even in claims that no mapping reads.
func checkShape(set claims.Set) error {
	for _, name := range []string{"sub", "nonce", "at_hash"} {
		if _, err := set.Text(name); err != nil && set.Has(name) {
			return err
		}
	}
	if set.Has("_claim_names") {
		var names map[string]string
		var sources claims.Set
		sound := json.Unmarshal(set["_claim_names"], &names) == nil && json.Unmarshal(set["_claim_sources"], &sources) == nil
		for _, source := range names {
			sound = sound && sources.Has(source)
		}
		if !sound {
			return errors.New(`the claims "_claim_names" and "_claim_sources" do not agree`)
		}
	}
	_, err := instant(set, "iat")
	return err
}

// Expiry reads the claim "exp", which is required.
func Expiry(set claims.Set) (time.Time, error) {
	expires, err := instant(set, "exp")
	if err == nil && expires.IsZero() {
		err = errors.New(`the claim "exp" is missing`)
	}
	return expires, err
}

// instant gives the zero time for a claim that is missing or null.
func instant(set claims.Set, name string) (time.Time, error) {
	if !set.Has(name) || string(set[name]) == "null" {
		return time.Time{}, nil
	}
	// Like kube-apiserver, this takes a number in quotes too.
	var number json.Number
	if json.Unmarshal(set[name], &number) == nil {
		if seconds, err := number.Float64(); err == nil && math.Abs(seconds) < maxSeconds {
			return time.Unix(int64(seconds), 0).UTC(), nil
		}
	}
	return time.Time{}, fmt.Errorf("the claim %q is not a time in seconds", name)
}
