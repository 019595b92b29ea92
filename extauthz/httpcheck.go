package extauthz

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
)

const (
	// maxHTTPBodyBytes bounds the body that Envoy may send with a check over HTTP.
	maxHTTPBodyBytes = 1 << 20
	// lengthHeader is where a proxy can put the client's Content-Length. One that does not may pass on
	// the client's own, so it never shows that there is no body.
	lengthHeader = "x-authz-content-length"
)

// HTTPMode is how a proxy describes a request in a check over HTTP. A handler
// reads one way only: the headers of any other come from the client.
type HTTPMode string

const (
	// HTTPEnvoy is Envoy's HTTP service: the check has the request's own method and path.
	HTTPEnvoy HTTPMode = "envoy"
	// HTTPForwarded is Caddy's and Traefik's: X-Forwarded-Method, -Uri and -Host.
	HTTPForwarded HTTPMode = "x-forwarded"
	// HTTPOriginal is nginx's: X-Original-Method and X-Original-URI, with Host.
	HTTPOriginal HTTPMode = "x-original"
)

// HTTPCheckHandler answers a proxy's checks over HTTP. It must have its
// listener to itself: clients choose the path, and any 200 is an allow.
// pathPrefix is Envoy's path_prefix, if it has one.
func (s *Service) HTTPCheckHandler(mode HTTPMode, pathPrefix string) http.Handler {
	checks := s.newInFlight()
	return http.HandlerFunc(func(w http.ResponseWriter, check *http.Request) {
		held := lease{from: checks}
		var set attributes.Headers
		var remove []string
		result := s.run(check.Context(), func(r *Result) {
			r.impersonationBarred = true
			leased, err := held.takeHTTP(check, 1)
			if err == nil {
				err = mode.read(leased, pathPrefix, &r.Request)
			}
			if err != nil {
				r.refuseUnread(http.StatusBadRequest, err)
				return
			}
			// Without a body, Envoy's note that it is whole may be the client's.
			length := len(r.Request.Body)
			r.Request.BodyKnown = length > 0 && length <= maxHTTPBodyBytes && hasWholeBody(&r.Request, r.snapshot.WholeBodies)
			if r.decide(check.Context()); r.Passes() {
				if set, remove, err = mode.edits(r); err != nil {
					r.refuse(http.StatusBadRequest, err.Error())
				}
			}
		})
		held.release()
		if mode == HTTPEnvoy && check.ContentLength != 0 {
			// Envoy takes a connection that closes while it still sends for a failed call.
			_, _ = io.Copy(io.Discard, check.Body) //nolint:errcheck // Then nobody reads the answer either.
		}
		switch {
		case result.Passes():
			for _, header := range set {
				w.Header().Set(header.Name, header.Value)
			}
			if mode == HTTPEnvoy {
				w.Header().Set("x-envoy-auth-headers-to-remove", strings.Join(remove, ", "))
			}
			w.Header().Set(decisionIDHeader, result.ID)
		case mode == HTTPEnvoy && result.Status == http.StatusServiceUnavailable:
			// Envoy takes any 5xx for a failed call, which failure_mode_allow lets through.
			result.writeRefusal(w, http.StatusFailedDependency)
		default:
			result.writeRefusal(w, result.Status)
		}
	})
}

func (mode HTTPMode) read(check *http.Request, pathPrefix string, request *attributes.Request) error {
	// The check's own length says nothing about the client's body.
	request.Headers = slices.DeleteFunc(headersOf(check.Header), func(h attributes.Header) bool { return h.Name == "content-length" })
	if length, _ := request.Headers.Get(lengthHeader); length != "" && length != "0" {
		request.Headers = append(request.Headers, attributes.Header{Name: "content-length", Value: length})
	}
	request.Host = check.Host
	switch mode {
	case HTTPEnvoy:
		return readEnvoyCheck(check, pathPrefix, request)
	case HTTPForwarded:
		if host, count := request.Headers.Get("x-forwarded-host"); count > 1 {
			return errors.New("the check has more than one x-forwarded-host")
		} else if count == 1 {
			request.Host = host
		}
		return readRequestLine(request, "x-forwarded-method", "x-forwarded-uri")
	case HTTPOriginal:
		// nginx can clear only the headers that its configuration names.
		for _, h := range request.Headers {
			if strings.HasPrefix(h.Name, remotePrefix) && h.Name != userHeader && h.Name != groupHeader && h.Name != uidHeader {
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
		body, err := io.ReadAll(io.LimitReader(check.Body, maxHTTPBodyBytes+1))
		if err != nil {
			return fmt.Errorf("read the check's body: %w", err)
		}
		request.Body = string(body)
	}
	return nil
}
