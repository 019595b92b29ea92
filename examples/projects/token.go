package main

import (
	"net/http"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
)

// verifier knows the server's keys only by their address.
type verifier struct {
	keysURL, issuer, audience string

	mu      sync.Mutex
	keys    jose.JSONWebKeySet
	fetched time.Time
}

// verify returns the user's name. ES256 is the algorithm of the guide's P-256 key.
func (v *verifier) verify(text string) (string, error) {
	token, err := jwt.ParseSigned(text, []jose.SignatureAlgorithm{jose.ES256})
	if err != nil {
		return "", err
	}
	keys, err := v.keysWith(token.Headers[0].KeyID)
	if err != nil {
		return "", err
	}
	var claims jwt.Claims
	if err := token.Claims(keys, &claims); err != nil {
		return "", err
	}
	// Without the audience, another backend could come here with a token that it was sent.
	return claims.Subject, claims.Validate(jwt.Expected{Issuer: v.issuer, AnyAudience: jwt.Audience{v.audience}})
}

// keysWith fetches the keys again for a new one, and once a minute to forget those that are gone.
func (v *verifier) keysWith(id string) (jose.JSONWebKeySet, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if len(v.keys.Key(id)) > 0 && time.Since(v.fetched) < time.Minute {
		return v.keys, nil
	}
	var keys jose.JSONWebKeySet
	err := fetch(http.MethodGet, v.keysURL, nil, &keys)
	if err == nil {
		v.keys, v.fetched = keys, time.Now()
	}
	return keys, err
}
