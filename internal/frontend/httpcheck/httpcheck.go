// Package httpcheck answers the checks that Envoy, nginx, Caddy and Traefik send over HTTP.
package httpcheck

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/jsonbody"
	"github.com/kube-extauthz/kube-extauthz/internal/frontend"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/cause"
)

const (
	// maxBodyBytes bounds the body that Envoy may send with a check over HTTP.
	maxBodyBytes = jsonbody.MaxBytes
	// lengthHeader is where a proxy can put the client's Content-Length. One that does not may pass on
	// the client's own, so it never shows that there is no body.
	lengthHeader = "x-authz-content-length"
)

// Mode is how a proxy describes a request in a check over HTTP. A handler
// reads one way only: the headers of any other come from the client.
type Mode string

const (
	// Envoy is Envoy's HTTP service: the check has the request's own method and path.
	Envoy Mode = "envoy"
	// Forwarded is Caddy's and Traefik's: X-Forwarded-Method, -Uri and -Host.
	Forwarded Mode = "x-forwarded"
	// Original is nginx's: X-Original-Method and X-Original-URI, with Host.
	Original Mode = "x-original"
)

// Handler answers checks of one mode. pathPrefix is Envoy's path_prefix, if it has one.
func Handler(core frontend.Core, inFlight *frontend.InFlight, mode Mode, pathPrefix string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, check *http.Request) {
		held := frontend.Lease{From: inFlight}
		var set attributes.Headers
		var remove []string
		q := &decide.Question{ImpersonationBarred: true}
		answer := frontend.Ask(check.Context(), core, q, func(decider *decide.Decider) *decide.Answer {
			answer := mode.decide(decider, q, &held, check, pathPrefix)
			if answer.Passes() {
				var err error
				if set, remove, err = mode.edits(answer); err != nil {
					decide.Refuse(answer, cause.Malformed, err)
				}
			}
			return answer
		})
		held.Release()
		if mode == Envoy && check.ContentLength != 0 {
			// Envoy takes a connection that closes while it still sends for a failed call.
			_, _ = io.Copy(io.Discard, check.Body) //nolint:errcheck // Then nobody reads the answer either.
		}
		switch {
		case answer.Passes():
			for _, header := range set {
				w.Header().Set(header.Name, header.Value)
			}
			if mode == Envoy {
				w.Header().Set("x-envoy-auth-headers-to-remove", strings.Join(remove, ", "))
			}
			w.Header().Set(decide.IDHeader, answer.ID)
		case mode == Envoy && answer.Status == http.StatusServiceUnavailable:
			// Envoy takes any 5xx for a failed call, which failure_mode_allow lets through.
			frontend.WriteRefusal(w, answer, http.StatusFailedDependency)
		default:
			frontend.WriteRefusal(w, answer, answer.Status)
		}
	})
}

func (mode Mode) decide(decider *decide.Decider, q *decide.Question, held *frontend.Lease, check *http.Request, pathPrefix string) *decide.Answer {
	leased, err := held.TakeHTTP(check, 1)
	if err == nil {
		err = mode.read(leased, pathPrefix, &q.Request)
	}
	if err != nil {
		return frontend.Reject(decider, q, err)
	}
	// Without a body, Envoy's note that it is whole may be the client's.
	length := len(q.Request.Body)
	q.Request.BodyKnown = length > 0 && length <= maxBodyBytes && frontend.HasWholeBody(&q.Request, decider != nil && decider.WholeBodies)
	return decider.Decide(check.Context(), q)
}

func (mode Mode) read(check *http.Request, pathPrefix string, request *attributes.Request) error {
	// The check's own length says nothing about the client's body.
	request.Headers = slices.DeleteFunc(frontend.HeadersOf(check.Header), func(h attributes.Header) bool { return h.Name == "content-length" })
	if length, _ := request.Headers.Get(lengthHeader); length != "" && length != "0" {
		request.Headers = append(request.Headers, attributes.Header{Name: "content-length", Value: length})
	}
	request.Host = check.Host
	switch mode {
	case Envoy:
		return readEnvoyCheck(check, pathPrefix, request)
	case Forwarded:
		if host, count := request.Headers.Get("x-forwarded-host"); count > 1 {
			return errors.New("the check has more than one x-forwarded-host")
		} else if count == 1 {
			request.Host = host
		}
		return readRequestLine(request, "x-forwarded-method", "x-forwarded-uri")
	case Original:
		// nginx can clear only the headers that its configuration names.
		for _, h := range request.Headers {
			if strings.HasPrefix(h.Name, decide.RemotePrefix) && h.Name != decide.UserHeader && h.Name != decide.GroupHeader && h.Name != decide.UIDHeader {
				return errors.New("X-Remote-* headers cannot be used through this proxy")
			}
		}
		return readRequestLine(request, "x-original-method", "x-original-uri")
	}
	return fmt.Errorf("unknown HTTP mode %q", mode)
}

func readRequestLine(request *attributes.Request, methodHeader, targetHeader string) error {
	method, methods := request.Headers.Get(methodHeader)
	uri, targets := request.Headers.Get(targetHeader)
	if methods != 1 || targets != 1 {
		return fmt.Errorf("the check needs one %s and one %s header", methodHeader, targetHeader)
	}
	request.Method, request.Target = method, uri
	return nil
}

func readEnvoyCheck(check *http.Request, pathPrefix string, request *attributes.Request) error {
	uri, ok := strings.CutPrefix(check.RequestURI, pathPrefix)
	if !ok {
		return errors.New("the check's path does not start with the configured prefix")
	}
	request.Method, request.Target, request.HeadersJoined = check.Method, uri, true
	if check.ContentLength != 0 {
		body, err := io.ReadAll(io.LimitReader(check.Body, maxBodyBytes+1))
		if err != nil {
			return fmt.Errorf("read the check's body: %w", err)
		}
		request.Body = string(body)
	}
	return nil
}
