package keyset

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/go-jose/go-jose/v4"
	"k8s.io/client-go/util/keyutil"

	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
)

const pemStart = "-----BEGIN "

// Ignored is a key that we cannot use.
type Ignored struct{ ID, Cause string }

// ParseFile reads a JSON Web Key Set or PEM blocks. No message quotes the
// file, which may hold a private key, beyond a key's id. An empty list draws not even a warning,
// which under --strict would keep the last key from being withdrawn.
func ParseFile(file string, text []byte, problems *problem.List) (set Set) {
	// Faults come in order, so each search and each count of lines goes on from the last.
	reached, line := 0, 1
	at := func(offset int) problem.Position {
		line, reached = line+bytes.Count(text[reached:max(offset, reached)], []byte("\n")), max(offset, reached)
		return problem.Position{File: file, Line: line}
	}
	if !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		if !bytes.Contains(text, []byte(pemStart)) {
			problems.Errorf(at(0), `expected PEM keys, or a JSON Web Key Set: {"keys": [...]}`)
		}
		return parsePEM(text, func(offset int, err error) { problems.Errorf(at(offset), "%v", err) })
	}
	// An issuer's set often has keys for other uses too.
	set, err := parseJWKS(text, func(entry []byte, key Ignored) {
		start := reached + bytes.Index(text[reached:], entry)
		problems.Warnf(at(start), "this key is ignored: %s (its kid is %q)", key.Cause, key.ID)
		at(start + len(entry))
	})
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(struct{}))); ok {
		problems.Errorf(at(int(syntax.Offset)-1), "this is not valid JSON")
	} else if err != nil {
		problems.Errorf(at(0), "%v", err)
	}
	return set
}

// parseJWKS gives an empty set for an empty list, which withdraws every key.
func parseJWKS(text []byte, skipped func(entry []byte, key Ignored)) (set Set, err error) {
	var document struct {
		Keys json.RawMessage `json:"keys"`
	}
	// An issuer written in Go may send null for no keys. A missing field is something else.
	var entries []json.RawMessage
	if json.Unmarshal(text, &document) != nil || json.Unmarshal(document.Keys, &entries) != nil {
		return nil, errors.New(`expected a JSON Web Key Set: {"keys": [...]}`)
	}
	for _, entry := range entries {
		if key, err := parseJWK(entry); err != nil {
			skipped(entry, Ignored{keyID(entry), err.Error()})
		} else {
			set = append(set, key)
		}
	}
	return set, nil
}

// keyID is "" for a key that has none.
func keyID(entry []byte) string {
	var key struct {
		ID string `json:"kid"`
	}
	if json.Unmarshal(entry, &key) != nil {
		return ""
	}
	return fmt.Sprintf("%.200s", key.ID)
}

func parseJWK(entry []byte) (*Key, error) {
	var key jose.JSONWebKey
	var limits struct {
		Operations []string `json:"key_ops"`
	}
	switch {
	case key.UnmarshalJSON(entry) != nil:
		return nil, errors.New("expected a JSON Web Key of type RSA or EC, whose x5c and x5t agree with it")
	case json.Unmarshal(entry, &limits) != nil:
		return nil, errors.New("key_ops: expected a list")
	// An empty list sets no limit: issuers write one for a field that they never fill.
	case key.Use != "" && key.Use != "sig", len(limits.Operations) > 0 && !slices.Contains(limits.Operations, "verify"):
		return nil, errors.New("its use or key_ops is not for signatures")
	}
	return newKey(key.KeyID, jose.SignatureAlgorithm(key.Algorithm), key.Key)
}

// PEMBlocks yields each block with its offset, since a decoder passes over a broken one in silence.
func PEMBlocks(text []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		blocks := bytes.Split(text, []byte(pemStart))
		offset := len(blocks[0])
		for _, block := range blocks[1:] {
			// "openssl ecparam -genkey" writes this before the key.
			isParameters := bytes.HasPrefix(block, []byte("EC PARAMETERS")) && len(blocks) > 2
			if !isParameters && !yield(offset, append([]byte(pemStart), block...)) {
				return
			}
			offset += len(pemStart) + len(block)
		}
	}
}

func parsePEM(text []byte, failed func(offset int, err error)) (set Set) {
	for offset, block := range PEMBlocks(text) {
		if key, err := parsePEMBlock(block); err != nil {
			failed(offset, err)
		} else {
			set = append(set, key)
		}
	}
	return set
}

func parsePEMBlock(block []byte) (*Key, error) {
	public, err := keyutil.ParsePublicKeysPEM(block)
	if err != nil {
		return nil, errors.New("expected an RSA or ECDSA key, or a certificate with one, with its lines not joined or indented")
	}
	return newKey("", "", public[0])
}
