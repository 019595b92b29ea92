package decide

import (
	"cmp"
	"net/http"
	"net/url"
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
		if a := &plan.Checks[i]; a.Verb == "watch" || reachesIntoContainer(a.Subresource) {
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
func (e *evaluation) streamEnd() (end time.Time) {
	if !e.Until.IsZero() {
		end = e.Until.Add(streamGrace)
	}
	if longest := cmp.Or(e.decider.MaxStreamDuration, DefaultMaxStreamDuration); longest > 0 {
		end = engines.Earlier(end, e.Time.Add(longest))
	}
	return end
}
