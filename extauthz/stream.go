package extauthz

import (
	"cmp"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
)

// DefaultMaxStreamDuration is a Snapshot's MaxStreamDuration if it names none.
const DefaultMaxStreamDuration = time.Hour

const (
	// streamGrace lets a short call finish that was admitted just before an expiry.
	streamGrace = 5 * time.Second
	// durationHeader makes Envoy end the request to the backend after that many milliseconds. It takes 0 for never.
	durationHeader = "x-envoy-upstream-stream-duration-ms"
	// upgradeHeader is where a check over HTTP can have the client's Upgrade, which is for one hop only.
	upgradeHeader = "x-authz-upgrade"
)

// isStream tells whether a request may stay open for long. It takes in all that the
// shipped bootstraps exempt from a timeout, such as "?watch=false".
func isStream(request *attributes.Request, plan *Plan) bool {
	if plan.Stream || request.Method == http.MethodConnect {
		return true
	}
	for i := range plan.Checks {
		if a := &plan.Checks[i]; a.Verb == "watch" || a.Subresource == "exec" || a.Subresource == "attach" || a.Subresource == "portforward" {
			return true
		}
	}
	for _, header := range request.Headers {
		// Envoy's route timeout does not start until the body has ended, and a GET has no need to send one.
		if announcesStream(header) || request.Method == http.MethodGet && announcesBody(header) {
			return true
		}
	}
	path, query, _ := strings.Cut(request.Target, "?")
	for parameter := range strings.SplitSeq(query, "&") {
		key, _, _ := strings.Cut(parameter, "=")
		if key, err := url.QueryUnescape(key); err == nil && (key == "watch" || key == "follow") {
			return true
		}
	}
	return strings.HasPrefix(path, "/api") && strings.Contains(path, "/watch/")
}

func announcesBody(header attributes.Header) bool {
	return header.Name == "transfer-encoding" || header.Name == "content-length" && header.Value != "0"
}

func announcesStream(header attributes.Header) bool {
	switch header.Name {
	case "upgrade", "sec-websocket-version":
		return true
	case upgradeHeader:
		return header.Value != ""
	case "accept":
		return strings.Contains(strings.ToLower(header.Value), "text/event-stream")
	case "content-type":
		mediaType := strings.ToLower(header.Value)
		return strings.Contains(mediaType, "application/grpc") || strings.Contains(mediaType, "application/connect+")
	}
	return false
}

// streamEnd returns the zero time for a stream that need never end.
func (r *Result) streamEnd() (end time.Time) {
	if !r.until.IsZero() {
		end = r.until.Add(streamGrace)
	}
	if longest := cmp.Or(r.snapshot.MaxStreamDuration, DefaultMaxStreamDuration); longest > 0 {
		end = engines.Earlier(end, r.Time.Add(longest))
	}
	return end
}

// withStreamDuration adds the header by which Envoy ends a stream, and which it keeps from the backend.
func (r *Result) withStreamDuration(set attributes.Headers) attributes.Headers {
	if r.StreamEnds.IsZero() {
		return set
	}
	// Envoy's timers take no more than 2^31 seconds, and ten years will do.
	duration := min(max(r.StreamEnds.Sub(r.Time), time.Millisecond), 10*365*24*time.Hour)
	return append(set, attributes.Header{Name: durationHeader, Value: strconv.FormatInt(duration.Milliseconds(), 10)})
}
