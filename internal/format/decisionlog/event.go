package decisionlog

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"net/netip"
	"reflect"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/kube-extauthz/kube-extauthz/internal/kube/cause"
)

const (
	eventVersion = "audit.k8s.io/v1"

	stageReceived = "RequestReceived"
	stageStarted  = "ResponseStarted"
	stageComplete = "ResponseComplete"

	decisionAllow  = "allow"
	decisionForbid = "forbid"
)

// event is the part of an audit.k8s.io/v1 Event that we write or read. A test holds it to k8s.io/apiserver's type.
type event struct {
	Kind       string     `json:"kind"`
	APIVersion string     `json:"apiVersion"`
	Level      string     `json:"level"`
	AuditID    string     `json:"auditID"`
	Stage      string     `json:"stage"`
	RequestURI string     `json:"requestURI"`
	Verb       string     `json:"verb"`
	User       eventUser  `json:"user"`
	ActingAs   *eventUser `json:"impersonatedUser,omitempty"`

	AuthenticationMetadata struct {
		ImpersonationConstraint string `json:"impersonationConstraint"`
	} `json:"authenticationMetadata,omitzero"`

	SourceIPs      []string         `json:"sourceIPs,omitempty"`
	UserAgent      string           `json:"userAgent,omitempty"`
	ObjectRef      *objectRef       `json:"objectRef,omitempty"`
	ResponseStatus responseStatus   `json:"responseStatus"`
	Received       string           `json:"requestReceivedTimestamp"`
	StageTime      string           `json:"stageTimestamp"`
	Annotations    eventAnnotations `json:"annotations"`
}

// eventUser is Identity under Kubernetes' keys.
type eventUser struct {
	Name   string              `json:"username,omitempty"`
	Groups []string            `json:"groups,omitempty"`
	UID    string              `json:"uid,omitempty"`
	Extra  map[string][]string `json:"extra,omitempty"`
}

type objectRef struct {
	Resource    string `json:"resource,omitempty"`
	Namespace   string `json:"namespace,omitempty"`
	Name        string `json:"name,omitempty"`
	APIGroup    string `json:"apiGroup,omitempty"`
	APIVersion  string `json:"apiVersion,omitempty"`
	Subresource string `json:"subresource,omitempty"`
}

func objectRefOf(r *authorizationv1.ResourceAttributes) *objectRef {
	return &objectRef{r.Resource, r.Namespace, r.Name, r.Group, r.Version, r.Subresource}
}

func (o *objectRef) attributes(verb string) *authorizationv1.ResourceAttributes {
	return &authorizationv1.ResourceAttributes{
		Verb: verb, Resource: o.Resource, Namespace: o.Namespace, Name: o.Name, Group: o.APIGroup, Version: o.APIVersion, Subresource: o.Subresource,
	}
}

type responseStatus struct {
	Status string `json:"status,omitempty"`
	Code   int    `json:"code"`
}

type eventAnnotations struct {
	Decision string `json:"authorization.k8s.io/decision,omitempty"`
	Reason   string `json:"authorization.k8s.io/reason"`
	// Elastic stores the keys without their dots.
	ElasticDecision string `json:"authorization_k8s_io/decision,omitempty"`
	ElasticReason   string `json:"authorization_k8s_io/reason,omitempty"`

	// Method is in every event of ours, and in no other.
	Method     *string     `json:"kube-extauthz/method"`
	Host       string      `json:"kube-extauthz/host,omitempty"`
	RequestID  string      `json:"kube-extauthz/request-id,omitempty"`
	Route      string      `json:"kube-extauthz/route,omitempty"`
	Cause      cause.Cause `json:"kube-extauthz/cause,omitempty"`
	Engine     string      `json:"kube-extauthz/engine,omitempty"`
	Source     string      `json:"kube-extauthz/source,omitempty"`
	Team       string      `json:"kube-extauthz/team,omitempty"`
	Detail     string      `json:"kube-extauthz/detail,omitempty"`
	Error      string      `json:"kube-extauthz/error,omitempty"`
	Revision   string      `json:"kube-extauthz/revision,omitempty"`
	DryRun     string      `json:"kube-extauthz/dry-run,omitempty"`
	Filtered   string      `json:"kube-extauthz/filtered,omitempty"`
	StreamEnds string      `json:"kube-extauthz/stream-ends,omitempty"`
	EndsStream string      `json:"kube-extauthz/ends-stream,omitempty"`
	// Replay is a replayFacts in JSON, since an annotation is text.
	Replay string `json:"kube-extauthz/replay,omitempty"`
}

// replayFacts is what the tools need of a line, and an Event has no field for. Most events have none.
type replayFacts struct {
	// Status is set if it is not the response's: in a dry run, for a filtered list, and for a review that says no.
	Status                int                                      `json:"status,omitempty"`
	NonResourceAttributes *authorizationv1.NonResourceAttributes   `json:"nonResourceAttributes,omitempty"`
	FieldSelector         *authorizationv1.FieldSelectorAttributes `json:"fieldSelector,omitempty"`
	LabelSelector         *authorizationv1.LabelSelectorAttributes `json:"labelSelector,omitempty"`
	*Declared
	Checks              []Check             `json:"checks,omitempty"`
	Alternatives        int                 `json:"alternatives,omitempty"`
	ImpersonationChecks []Check             `json:"impersonationChecks,omitempty"`
	UpToGrant           *bool               `json:"upToGrant,omitempty"`
	Values              map[string][]string `json:"values,omitempty"`
	Scopes              []string            `json:"scopes,omitempty"`
	Review              *reviewFacts        `json:"review,omitempty"`
	Batch               []Batched           `json:"batch,omitempty"`
	Truncated           bool                `json:"truncated,omitempty"`
}

// reviewFacts is what a review asked about, and whom.
type reviewFacts struct {
	Kind     string `json:"kind"`
	Reviewer string `json:"reviewer"`
	Identity
	Check
}

// WriteEvent is Write for the line as an audit Event at the Metadata level. Its requestURI has no query, which may hold credentials.
func (l *Line) WriteEvent(out io.Writer) error {
	l.fit()
	e := &event{
		Kind: "Event", APIVersion: eventVersion, Level: "Metadata", AuditID: l.ID, Stage: stageComplete,
		RequestURI: l.Path, UserAgent: l.UserAgent, Received: l.Time, StageTime: l.Time,
		Annotations: eventAnnotations{
			Reason: l.Reason, Method: &l.Method, Host: l.Host, RequestID: l.RequestID, Route: l.Route,
			Cause: l.Cause, Engine: l.Engine, Detail: l.Detail, Error: l.Error, Revision: l.Revision,
		},
	}
	facts := replayFacts{
		Checks: l.Checks, Alternatives: l.Alternatives, ImpersonationChecks: l.ImpersonationChecks, UpToGrant: l.UpToGrant, Values: l.Values, Truncated: l.Truncated,
		Scopes: l.Scopes, Batch: l.Batch,
	}
	actor, check, status := l.Identity, l.Check, l.Status
	if l.Review != "" {
		facts.Review = &reviewFacts{l.Review, *cmp.Or(l.Reviewer, new("")), l.Identity, l.Check}
		actor, check, status = l.reviewCall(facts.Review.Reviewer)
	}
	if e.User = eventUser(actor); l.Impersonator != nil {
		e.User, e.ActingAs = eventUser(*l.Impersonator), new(eventUser(actor))
	}
	if l.ClientAddress.IsValid() {
		e.SourceIPs = []string{l.ClientAddress.String()}
	}
	if l.Source != nil {
		e.Annotations.Source, e.Annotations.Team = l.Source.Object, l.Source.Team
	}
	facts.Declared = check.Declared
	if r := check.ResourceAttributes; r != nil {
		e.Verb, e.ObjectRef, facts.FieldSelector, facts.LabelSelector = r.Verb, objectRefOf(r), r.FieldSelector, r.LabelSelector
	} else if facts.NonResourceAttributes = check.NonResourceAttributes; check.NonResourceAttributes != nil {
		e.Verb = check.NonResourceAttributes.Verb
	} else {
		e.Verb = strings.ToLower(l.Method)
	}

	// As in Kubernetes, a bad credential, a malformed request and a failure have no decision.
	if status == http.StatusOK {
		e.Annotations.Decision = decisionAllow
	} else if actor.Name != "" && (status == http.StatusForbidden || status == http.StatusUnauthorized) {
		e.Annotations.Decision = decisionForbid
	}
	e.Annotations.StreamEnds, e.Annotations.EndsStream = l.StreamEnds, l.EndsStream
	if l.DryRun {
		e.Annotations.DryRun, status = "true", http.StatusOK
	}
	if l.Filtered {
		e.Annotations.Filtered, status = "true", http.StatusOK
	}
	if e.ResponseStatus.Code = status; status != http.StatusOK {
		e.ResponseStatus.Status = "Failure"
	}
	// We never see a stream end. A client can make any request look like one, so only Kubernetes' own rule counts here.
	if status == http.StatusOK && e.longRunning() {
		e.Stage = stageStarted
	}
	if status != l.Status {
		facts.Status = l.Status
	}
	var text bytes.Buffer
	if err := writeJSON(&text, &facts); err != nil {
		return err
	}
	if text.Len() > len("{}\n") {
		e.Annotations.Replay = strings.TrimSpace(text.String())
	}
	return writeJSON(out, e)
}

// reviewCall is what a review's caller did. An event that showed the question would pass for a request of the user whom it is about.
func (l *Line) reviewCall(reviewer string) (actor Identity, call Check, status int) {
	if actor, status = l.Identity, l.Status; reviewer != "" && reviewer != l.Name {
		actor = Identity{Name: reviewer}
	}
	if a, err := l.Call(); err == nil {
		call = CheckOf(&a)
	}
	asked := l.Check != (Check{}) && !l.RefusedImpersonation()
	if l.Review == AuthZENEvaluation || asked && (actor.Name != l.Name || !reflect.DeepEqual(call, l.Check)) {
		status = http.StatusOK
	}
	return actor, call, status
}

// fill makes the line of an event. It returns false if the event is spoilt.
func (e *event) fill(l *Line) bool {
	*l = Line{Time: e.Received, ID: e.AuditID, UserAgent: e.UserAgent, Identity: Identity(e.User), Reason: cmp.Or(e.Annotations.Reason, e.Annotations.ElasticReason)}
	l.Path, _, _ = strings.Cut(e.RequestURI, "?")
	if e.ActingAs != nil {
		l.Identity, l.Impersonator = Identity(*e.ActingAs), new(Identity(e.User))
	}
	// Only the last address is the connection's. The others are from headers that any client can send.
	if len(e.SourceIPs) > 0 {
		l.ClientAddress, _ = netip.ParseAddr(e.SourceIPs[len(e.SourceIPs)-1]) // Anything else leaves it unknown.
	}
	if e.Annotations.Method == nil {
		return e.fillFromCluster(l)
	}
	return e.fillFromOurs(l)
}

// fillFromOurs is the inverse of WriteEvent, but for the file and line of the source.
func (e *event) fillFromOurs(l *Line) bool {
	var facts replayFacts
	a := &e.Annotations
	if a.Replay != "" && json.Unmarshal([]byte(a.Replay), &facts) != nil {
		return false
	}
	l.Method, l.Host, l.RequestID, l.Route, l.DryRun = *a.Method, a.Host, a.RequestID, a.Route, a.DryRun != ""
	l.Cause, l.Engine, l.Detail, l.Error, l.StreamEnds, l.Revision = a.Cause, a.Engine, a.Detail, a.Error, a.StreamEnds, a.Revision
	l.Checks, l.Alternatives, l.ImpersonationChecks, l.Values, l.Truncated = facts.Checks, facts.Alternatives, facts.ImpersonationChecks, facts.Values, facts.Truncated
	l.EndsStream, l.UpToGrant, l.Status = a.EndsStream, facts.UpToGrant, cmp.Or(facts.Status, e.ResponseStatus.Code)
	l.Allowed, l.Filtered = l.Status == http.StatusOK, a.Filtered != ""
	if a.Source != "" {
		l.Source = &Source{Object: a.Source, Team: a.Team}
	}
	l.Declared, l.Scopes, l.Batch = facts.Declared, facts.Scopes, facts.Batch
	switch review := facts.Review; {
	case review != nil:
		l.Review, l.Reviewer, l.Identity, l.Check = review.Kind, &review.Reviewer, review.Identity, review.Check
	case e.ObjectRef != nil:
		l.ResourceAttributes = e.ObjectRef.attributes(e.Verb)
		l.ResourceAttributes.FieldSelector, l.ResourceAttributes.LabelSelector = facts.FieldSelector, facts.LabelSelector
	default:
		l.NonResourceAttributes = facts.NonResourceAttributes
	}
	return l.Status != 0
}
