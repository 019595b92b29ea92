// Package authzen serves OpenID AuthZEN 1.0, https://openid.net/specs/authorization-api-1_0.html, at its default paths.
package authzen

import (
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/frontend"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/cause"
)

const (
	metadataPath       = "/.well-known/authzen-configuration"
	evaluationPath     = "/access/v1/evaluation"
	evaluationsPath    = "/access/v1/evaluations"
	subjectSearchPath  = "/access/v1/search/subject"
	resourceSearchPath = "/access/v1/search/resource"
	actionSearchPath   = "/access/v1/search/action"

	requestIDHeader = "X-Request-ID"
	jsonType        = "application/json"

	// These are how many bytes of memory one of a body can become. Anyone can send a part of one and then wait.
	readWeight, parsedWeight = 2, 16
	// timeout bounds a call's conditions and webhooks, of which each evaluation may have a check's worth.
	timeout = 10 * time.Second
)

// Core is the service behind the API.
type Core interface {
	// Inquiry starts a call that arrives now. Its Question has only the time.
	Inquiry() decide.Inquiry
	// ReportCall takes a call's answers once, before they are sent. Those of one group have the same subject and status.
	ReportCall(ctx context.Context, groups [][]*decide.Answer)
}

// Handler leaves every other path to next.
func Handler(core Core, inFlight *frontend.InFlight, next http.Handler) http.Handler {
	endpoints := map[string]endpoint{
		evaluationPath:     (*call).evaluation,
		evaluationsPath:    (*call).evaluations,
		subjectSearchPath:  func(c *call, r *request) *decide.Answer { return c.search(r, subjectSought) },
		resourceSearchPath: func(c *call, r *request) *decide.Answer { return c.search(r, resourceSought) },
		actionSearchPath:   func(c *call, r *request) *decide.Answer { return c.search(r, actionSought) },
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		serve := endpoints[r.URL.Path]
		if serve == nil && r.URL.Path != metadataPath {
			next.ServeHTTP(w, r)
			return
		}
		if id := r.Header.Get(requestIDHeader); id != "" {
			w.Header().Set(requestIDHeader, id)
		}
		if serve == nil {
			serveMetadata(w, r)
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), timeout)
		defer cancel()
		c := &call{ctx: ctx, core: core, out: w, inquiry: core.Inquiry(), held: frontend.Lease{From: inFlight}}
		defer c.held.Release()
		c.inquiry.Question.Request = frontend.DirectRequest(r)
		if refusal := c.serve(r, serve); refusal != nil {
			c.refuse(refusal)
		}
	})
}

// endpoint sends the response, or returns the refusal of the whole call.
type endpoint func(*call, *request) (refusal *decide.Answer)

// call is one request to the API.
type call struct {
	ctx     context.Context
	core    Core
	out     http.ResponseWriter
	inquiry decide.Inquiry
	held    frontend.Lease
	// reviewer is nil until the call has needed one.
	reviewer *decide.Reviewer
}

func (c *call) serve(r *http.Request, serve endpoint) (refusal *decide.Answer) {
	defer func() {
		if value := recover(); value != nil {
			refusal = c.inquiry.Reject(http.StatusInternalServerError, "internal error")
			decide.RefuseOnPanic(refusal, value)
		}
	}()
	if r.Method != http.MethodPost {
		c.out.Header().Set("Allow", http.MethodPost)
		return c.inquiry.Reject(http.StatusMethodNotAllowed, "the method must be POST")
	}
	if mediaType, _, err := mime.ParseMediaType(r.Header.Get("Content-Type")); err != nil || mediaType != jsonType {
		return c.inquiry.Reject(http.StatusBadRequest, "the Content-Type must be "+jsonType)
	}
	var body []byte
	var asked *request
	leased, err := c.held.TakeHTTP(r, readWeight)
	if err == nil {
		body, err = io.ReadAll(http.MaxBytesReader(c.out, leased.Body, maxBodyBytes))
	}
	if err == nil {
		err = c.held.Grow(len(body) * (parsedWeight - readWeight))
	}
	if err == nil {
		asked, err = parse(body)
	}
	if err != nil {
		return c.reject(err)
	}
	return serve(c, asked)
}

// reject refuses a call that cannot be read, or that passes a limit.
func (c *call) reject(err error) *decide.Answer {
	switch {
	case errors.Is(err, frontend.ErrOverloaded):
		return c.inquiry.Reject(http.StatusServiceUnavailable, err.Error())
	case errors.As(err, new(*http.MaxBytesError)):
		return c.inquiry.Reject(http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is longer than %d MiB", maxBodyBytes>>20))
	case errors.Is(err, errTooMany), errors.Is(err, errBatchTooLarge):
		return c.inquiry.Reject(http.StatusRequestEntityTooLarge, err.Error())
	}
	return c.inquiry.Reject(http.StatusBadRequest, err.Error())
}

// needReviewer sets c.reviewer, or returns the refusal of the call.
func (c *call) needReviewer() (refusal *decide.Answer) {
	if c.reviewer == nil {
		c.reviewer, refusal = c.inquiry.Reviewer(c.ctx)
	}
	return refusal
}

// refuse sends a message as text, which is what the specification has for an error.
func (c *call) refuse(refusal *decide.Answer) {
	c.core.ReportCall(c.ctx, [][]*decide.Answer{{refusal}})
	headers, _ := refusal.Refusal()
	for _, header := range headers {
		c.out.Header().Set(header.Name, header.Value)
	}
	status, message := refusal.Status, refusal.Decision.Reason
	switch {
	case refusal.Cause == cause.Internal:
		status = http.StatusInternalServerError
	case status == http.StatusUnauthorized:
		message = "the caller's credential or the subject's token is missing or not valid" // Why is for the log only.
	case refusal.Err != nil:
		message = unavailable
	case refusal.Attributes != nil:
		message = fmt.Sprintf("user %q cannot %s %s, which this call needs", refusal.User.Name, refusal.Attributes.Verb, refusal.Attributes.Resource)
	}
	http.Error(c.out, message, status)
}

const unavailable = "authorization is unavailable"

func respond[Body any](w http.ResponseWriter, body *Body) {
	w.Header().Set("Content-Type", jsonType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	text, _ := json.Marshal(body, jsontext.AllowInvalidUTF8(true)) //nolint:errcheck // These types always encode.
	_, _ = w.Write(append(text, '\n'))                             //nolint:errcheck // A caller who has gone needs no answer.
}

type metadata struct {
	DecisionPoint  string `json:"policy_decision_point"`
	Evaluation     string `json:"access_evaluation_endpoint"`
	Evaluations    string `json:"access_evaluations_endpoint"`
	SubjectSearch  string `json:"search_subject_endpoint"`
	ResourceSearch string `json:"search_resource_endpoint"`
	ActionSearch   string `json:"search_action_endpoint"`
}

// serveMetadata names the server as the caller did, since a caller must refuse any other name.
func serveMetadata(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "the method must be GET", http.StatusMethodNotAllowed)
		return
	}
	base := "https://" + r.Host
	if r.TLS == nil {
		base = "http://" + r.Host
	}
	respond(w, &metadata{base, base + evaluationPath, base + evaluationsPath, base + subjectSearchPath, base + resourceSearchPath, base + actionSearchPath})
}
