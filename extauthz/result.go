package extauthz

import (
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
)

// Result is how one request was decided, and why. It is safe to keep, and to read from any
// goroutine. Do not change it: its lists may be shared with the policy and with caches.
type Result struct {
	// ID is what a refused caller can quote to find the result in the log.
	ID       string
	Time     time.Time
	Revision string
	// Request holds credentials: do not log it whole.
	Request attributes.Request
	// ClientAddress is not valid where it is unknown, as for a review.
	ClientAddress netip.Addr

	// Status is 200 if the request is allowed, and else the HTTP status of the refusal.
	Status int
	// User is who the request was decided for. It has no Name if authentication failed.
	User attributes.User
	// Impersonator is the authenticated user, if that one asked to act as another.
	Impersonator *attributes.User
	// Review is set for a call to the review API: to the kind of review, or else
	// to "Discovery". Reviewer is its caller. Status then tells the answer to the question.
	Review, Reviewer string
	// Plan is what the request was found to need.
	Plan Plan
	// ImpersonationChecks are the questions that came before the plan's.
	ImpersonationChecks []attributes.Attributes
	// Attributes is the first check that was refused, else the request's first.
	// It is nil if it came to no check.
	Attributes *attributes.Attributes
	// Decision is the answer to Attributes. Without any, it has only a Reason.
	Decision engines.Decision
	// Err is a failure of a dependency, or of ours. It is not for the caller's eyes.
	Err error

	// DryRun tells that the request passes even if Status says that it would not have.
	DryRun bool
	// StreamEnds is set for a stream that passes, such as a watch or a WebSocket. The front end must end it then.
	StreamEnds time.Time

	// until is when the first of the credential and the decisions so far stops holding. It is zero for never.
	until time.Time
	// snapshot is set only while the request is being decided. credentials are its rules, or nil without one.
	snapshot    *Snapshot
	credentials *credentialRules
	// otherCredential tells that the Authorization header is the backend's, and not ours.
	otherCredential bool
	keepsCredential bool
	hasRouter       bool
	// impersonationBarred is for proxies that cannot keep those headers from the backend.
	impersonationBarred bool
}

// Allowed tells whether policy allows the request.
func (r *Result) Allowed() bool { return r.Status == http.StatusOK }

// Passes tells whether the request goes on to the backend.
func (r *Result) Passes() bool { return r.Allowed() || r.DryRun }

func (r *Result) refuse(status int, reason string) {
	r.Status, r.Decision, r.DryRun = status, engines.Decision{Reason: reason}, false
}

// explain adds a line to what the log, and not the caller, is told.
func (r *Result) explain(detail string) {
	r.Decision.Detail = strings.TrimSpace(r.Decision.Detail + "\n" + detail)
}

func newDecisionID() string {
	var id [16]byte
	binary.LittleEndian.PutUint64(id[:8], rand.Uint64())
	binary.LittleEndian.PutUint64(id[8:], rand.Uint64())
	return hex.EncodeToString(id[:])
}
