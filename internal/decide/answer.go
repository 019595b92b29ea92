package decide

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/cause"
)

// Answer is how one request was decided, and why. It is safe to keep, unless its Workspace is used
// again, and to read from any goroutine. Do not change it: its lists may be shared with the policy and with caches.
type Answer struct {
	// ID is what a refused caller can quote to find the answer in the log.
	ID       string
	Time     time.Time
	Revision string
	// Request holds credentials: do not log it whole.
	Request attributes.Request
	// ClientAddress is not valid where it is unknown, as for a review.
	ClientAddress netip.Addr

	// Status is 200 if the request is allowed, and else the HTTP status of the refusal.
	Status int
	// Cause is why it is refused, unless that is an engine's answer.
	Cause cause.Cause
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
	// UpToGrant tells that a Grant allowed a check or, of several, matches one that was refused or never asked.
	UpToGrant bool
	// Err is a failure of a dependency, or of ours. It is not for the caller's eyes.
	Err error

	// DryRun tells that the request passes even if Status says that it would not have.
	DryRun bool
	// Filtered tells that the request passes though Status is 403, and that the front end must Sift its answer.
	Filtered bool
	// Stream tells that the request may stay open, and must not outlast its access.
	Stream bool
	// Routing is for asking about a stream again. It is set only for a Question that ChecksAgain.
	Routing *Routing
	// EndsStream is the ID of the answer that admitted a stream, if this one ends it.
	EndsStream string
	// StreamEnds is set for a stream that passes, such as a watch or a WebSocket. The front end must end it then.
	StreamEnds time.Time
	// Until is when the first of the credential and the decisions stops holding. It is zero for never.
	Until time.Time
	// Needs is set on a refusal that a front end can turn into an answer by asking again.
	Needs Need

	// set and remove are for the backend, challenge and hasRouter for a refusal.
	set       attributes.Headers
	remove    []string
	challenge string
	hasRouter bool
}

// Need is what an answer lacks. It is set only for a Question that has BodyFollows or CannotWait.
type Need uint8

const (
	// NeedsBody is for a route that reads the body. Who may call can depend on it, so nobody has been identified.
	NeedsBody Need = iota + 1
	// NeedsToWait is for a webhook, a TokenReview or an issuer's keys, whose answer is not cached, and for long work.
	NeedsToWait
)

// Allowed tells whether policy allows the request.
func (a *Answer) Allowed() bool { return a.Status == http.StatusOK }

// Passes tells whether the request goes on to the backend.
func (a *Answer) Passes() bool { return a.Allowed() || a.DryRun || a.Filtered }

// BackendHeaders says what to do to a request that Passes, before it goes on: remove every
// line of the headers in remove, and replace those in set. A backend can then trust its
// X-Remote-User and X-Remote-Group. Names are in lower case, and none is in both lists.
func (a *Answer) BackendHeaders() (set attributes.Headers, remove []string) {
	return slices.Clip(a.set), slices.Clip(a.remove)
}

// Refuse is for a front end that cannot carry an answer out. It must do so before the answer is logged.
func Refuse(a *Answer, why cause.Cause, err error) { a.refuse(why, err.Error()) }

// RefuseAsTooLarge is Refuse for a body that the front end will not hold.
func RefuseAsTooLarge(a *Answer, err error) {
	a.refuse(cause.Malformed, err.Error())
	a.Status = http.StatusRequestEntityTooLarge
}

// RefuseOnPanic takes what recover returned.
func RefuseOnPanic(a *Answer, value any) {
	if value != nil {
		a.refuse(cause.Internal, "internal error")
		a.Err = fmt.Errorf("panic: %v\n%s", value, debug.Stack())
	}
}

func (a *Answer) refuse(why cause.Cause, reason string) {
	a.Cause, a.Decision, a.DryRun, a.Filtered, a.Needs = why, engines.Decision{Reason: reason}, false, false, 0
	switch why {
	case cause.Malformed:
		a.Status = http.StatusBadRequest
	case cause.Unauthenticated:
		a.Status = http.StatusUnauthorized
	case cause.Unavailable:
		a.Status = http.StatusServiceUnavailable
	case cause.UnreadableAnswer:
		a.Status = http.StatusBadGateway
	default:
		a.Status = http.StatusForbidden
	}
}

// fail is for an engine's error, or a caller who has gone.
func (a *Answer) fail() { a.Status, a.Cause = http.StatusServiceUnavailable, cause.Unavailable }

// explain adds a line to what the log, and not the caller, is told.
func (a *Answer) explain(detail string) {
	a.Decision.Detail = strings.TrimSpace(a.Decision.Detail + "\n" + detail)
}

func newDecisionID() string {
	var id [16]byte
	binary.LittleEndian.PutUint64(id[:8], rand.Uint64())
	binary.LittleEndian.PutUint64(id[8:], rand.Uint64())
	return hex.EncodeToString(id[:])
}
