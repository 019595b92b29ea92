package console

import (
	"context"
	"encoding/json"
	"errors"
	"mime"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/format/decisionlog"
	"github.com/kube-extauthz/kube-extauthz/internal/format/instant"
	"github.com/kube-extauthz/kube-extauthz/internal/format/peer"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/explain"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/hint"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/matrix"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/trial"
)

// maxQuestionBytes has room for the longest line of the decision log.
const maxQuestionBytes = 256 << 10

const (
	analysisTimeout = 15 * time.Second
	noPolicy        = "no policy is loaded yet"
)

// analyze serves a question about the current policy. It changes nothing, and
// is a POST only to keep the question out of URLs.
func analyze[Question, Answer any](c *Console, ask func(context.Context, *access.Table, *Question) (Answer, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		// A form on another site cannot send this type.
		if mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); mediaType != "application/json" {
			http.Error(w, "send application/json", http.StatusUnsupportedMediaType)
			return
		}
		var question Question
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxQuestionBytes)).Decode(&question); err != nil {
			http.Error(w, "the question is not valid JSON, or is too long", http.StatusBadRequest)
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), analysisTimeout)
		defer cancel()
		select {
		case c.turn <- struct{}{}:
			defer func() { <-c.turn }()
		case <-ctx.Done():
			http.Error(w, "the console is busy with another question", http.StatusServiceUnavailable)
			return
		}
		now := c.served.Load()
		if now == nil {
			http.Error(w, noPolicy, http.StatusServiceUnavailable)
			return
		}
		switch answer, err := ask(ctx, now.table, &question); {
		case ctx.Err() != nil:
			http.Error(w, "the question took too long", http.StatusServiceUnavailable)
		case err != nil:
			http.Error(w, err.Error(), http.StatusBadRequest)
		default:
			writeJSON(w, answer)
		}
	}
}

func writeJSON[T any](w http.ResponseWriter, value T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // It fails only if the browser has left.
}

// explainRecorded takes the line and not its id: by the time of a click, the ring may have dropped it.
func explainRecorded(ctx context.Context, policy *access.Table, line *decisionlog.Line) (*explain.Explanation, error) {
	if line.Status == 0 {
		return nil, errors.New("expected a line of the decision log")
	}
	e := explain.Line(ctx, policy, line)
	if !e.Recorded.Only && line.Review == "" && line.Impersonator == nil {
		refuseIfAnonymousIsOff(ctx, policy, e)
	}
	return e, nil
}

// trialQuery is a user with either a check or a request.
type trialQuery struct {
	access.Subject
	decisionlog.Check
	Scopes        []string           `json:"scopes"`
	Method        string             `json:"method"`
	Host          string             `json:"host"`
	Target        string             `json:"target"`
	Headers       attributes.Headers `json:"headers"`
	Body          string             `json:"body"`
	Context       map[string]string  `json:"context"`
	At            string             `json:"at"`
	ClientAddress string             `json:"clientAddress"`
}

func (t *trialQuery) occasion() (o access.Occasion, err error) {
	if t.At != "" {
		o.At, err = instant.Parse(t.At)
	}
	if t.ClientAddress != "" && err == nil {
		o.ClientAddress, err = peer.ParseAddress(t.ClientAddress)
	}
	return o, err
}

type trialAnswer struct {
	*explain.Explanation
	// Warning names a part of the trial that did not count as it would in a request.
	Warning string `json:"warning,omitempty"`
	// Hints name what looks like a slip in the user or the groups.
	Hints []string `json:"hints,omitempty"`
	// Other is the value that stands for any that no rule names, such as the name of a group's member.
	Other string `json:"other"`
}

func explainTrial(ctx context.Context, policy *access.Table, t *trialQuery) (answer trialAnswer, err error) {
	occasion, err := t.occasion()
	if err != nil {
		return answer, err
	}
	policy = policy.On(occasion)
	user, err := memberOf(t.Subject)
	if err != nil {
		return answer, err
	}
	answer.Other, user.Scopes = access.Other, t.Scopes
	switch {
	case t.ResourceAttributes != nil || t.NonResourceAttributes != nil:
		answer.Explanation = explain.Answer(ctx, policy, trial.New(policy).Checks(ctx, user, []attributes.Attributes{t.Attributes(user)}, 1))
		return answer, nil
	case t.Method == "" || t.Target == "":
		return answer, errors.New("a request needs a method and a path")
	}
	// Checking a credential here would let whoever reaches the console guess tokens unlogged.
	for _, header := range t.Headers {
		if name := strings.ToLower(header.Name); name == "authorization" || name == "cookie" && len(policy.RemoveCookies) > 0 || slices.Contains(slices.Concat(policy.RemoveHeaders, policy.CredentialHeaders), name) {
			answer.Warning = "the " + header.Name + " header does not choose the user here: this answer is for " + user.Name
		}
	}
	request := attributes.Request{Method: t.Method, Host: t.Host, Target: t.Target, Headers: t.Headers, Body: t.Body, Context: t.Context}
	answer.Hints = hint.Subject(policy, t.Subject)
	answer.Explanation = explain.Answer(ctx, policy, trial.New(policy).Request(ctx, user, request))
	refuseIfAnonymousIsOff(ctx, policy, answer.Explanation)
	return answer, nil
}

func overview(ctx context.Context, policy *access.Table, query *matrix.Query) (*matrix.Matrix, error) {
	return matrix.Of(ctx, policy, *query)
}
