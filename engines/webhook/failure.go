package webhook

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/kube-extauthz/kube-extauthz/internal/remote"
)

// refusal is an HTTP response that holds no answer.
type refusal struct {
	message   string
	transient bool
	// delay is how long the service asked to be left alone.
	delay time.Duration
}

func (r *refusal) Error() string { return r.message }

// newRefusal judges a response as client-go does: by the Status in its body if
// there is one, else by its code. It quotes no other body, and never the token,
// because an error page may echo the request.
func newRefusal(response *remote.StatusError, token string) *refusal {
	code := response.Code
	r := &refusal{message: fmt.Sprintf("the service answered %d %s", code, http.StatusText(code))}
	seconds, err := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 31)
	invited := err == nil && (code == http.StatusTooManyRequests || code >= http.StatusInternalServerError)

	cause := apierrors.NewGenericServerResponse(code, http.MethodPost, schema.GroupResource{}, "", "", 0, false)
	if err == nil {
		r.delay, cause.ErrStatus.Details.RetryAfterSeconds = time.Duration(seconds)*time.Second, int32(seconds)
	}
	var status metav1.Status
	if json.Unmarshal(response.Body, &status) == nil && status.Kind == "Status" && status.Status == metav1.StatusFailure {
		cause.ErrStatus = status
		if token != "" {
			status.Message = strings.ReplaceAll(status.Message, token, "[token]")
		}
		r.message += fmt.Sprintf(": %.512s", status.Message)
	}
	suggested, delayed := apierrors.SuggestsClientDelay(cause)
	r.delay = max(r.delay, time.Duration(suggested)*time.Second)
	r.transient = invited || delayed || apierrors.IsInternalError(cause) || apierrors.IsTimeout(cause) || apierrors.IsTooManyRequests(cause)
	return r
}

// isTransient tells whether kube-apiserver would try again after this error.
func isTransient(err error) (delay time.Duration, transient bool) {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.delay, r.transient
	}
	return 0, utilnet.IsConnectionReset(err) || utilnet.IsHTTP2ConnectionLost(err)
}
