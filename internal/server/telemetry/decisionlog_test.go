package telemetry

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/extauthz"
)

type object = map[string]any

func logged(t *testing.T, r *extauthz.Result) (line object) {
	t.Helper()
	var out bytes.Buffer
	log := NewDecisionLog(&out, zerolog.Nop())
	log.Record(r)
	if err := errors.Join(log.Close(), json.Unmarshal(out.Bytes(), &line)); err != nil || bytes.Count(out.Bytes(), []byte("\n")) != 1 {
		t.Fatalf("%v in %q", err, out.Bytes())
	}
	return line
}

func TestAnyTextStaysTextInEveryFieldOfALine(t *testing.T) {
	for text, want := range map[string]string{
		"plain": "plain", `","allowed":true,`: `","allowed":true,`, "a\\": "a\\", "a\n\x00<é>,": "a\n\x00<é>,", "\xff": "\ufffd",
	} {
		user := attributes.User{Name: text, UID: text, Groups: []string{text, text}, Extra: map[string][]string{text: {text}, "none": nil}}
		resource := attributes.Attributes{
			ResourceRequest: true, Namespace: text, Verb: text, APIGroup: text, APIVersion: text, Resource: text, Subresource: text, Name: text,
			FieldSelector: []metav1.FieldSelectorRequirement{{Key: text, Operator: "In", Values: []string{text}}},
			LabelSelector: []metav1.LabelSelectorRequirement{{Key: text, Operator: "Exists"}},
		}
		got := logged(t, &extauthz.Result{
			ID: text, Time: time.Date(2026, 1, 2, 3, 4, 5, 6999, time.FixedZone("", 3600)), Revision: text, Status: 403, DryRun: true,
			Request: attributes.Request{Method: text, Host: text, Target: text + "?token=x", Headers: attributes.Headers{{Name: "x-request-id", Value: text}, {Name: "user-agent", Value: text}}},
			User:    user, Impersonator: &attributes.User{Name: text}, Review: text, Reviewer: text, Attributes: &resource,
			Plan: extauthz.Plan{
				Route: text, Alternatives: 2, Values: map[string][]string{text: {text}},
				Checks: []attributes.Attributes{{Path: text, Verb: text}, {ResourceRequest: true}},
			},
			ImpersonationChecks: []attributes.Attributes{{ResourceRequest: true, Verb: text}},
			Decision:            engines.Decision{Engine: text, Reason: text, Detail: text, Source: engines.Source{Object: text, File: text, Line: 7}},
			Err:                 errors.New(text),
		})
		expected := object{
			"time": "2026-01-02T02:04:05.000006Z", "id": want, "requestID": want, "method": want, "host": want, "path": want, "userAgent": want,
			"user": want, "uid": want, "groups": []any{want, want}, "extra": object{want: []any{want}, "none": []any{}},
			"impersonator": object{"user": want, "groups": []any{}}, "review": want, "reviewer": want,
			"resourceAttributes": object{
				"namespace": want, "verb": want, "group": want, "version": want, "resource": want, "subresource": want, "name": want,
				"fieldSelector": object{"requirements": []any{object{"key": want, "operator": "In", "values": []any{want}}}},
				"labelSelector": object{"requirements": []any{object{"key": want, "operator": "Exists"}}},
			},
			"checks":              []any{object{"nonResourceAttributes": object{"path": want, "verb": want}}, object{"resourceAttributes": object{}}},
			"impersonationChecks": []any{object{"resourceAttributes": object{"verb": want}}},
			"alternatives":        2.0, "upToGrant": false, "route": want, "values": object{want: []any{want}}, "dryRun": true, "allowed": false, "status": 403.0,
			"engine": want, "reason": want, "detail": want, "source": object{"object": want, "file": want, "line": 7.0}, "error": want, "revision": want,
		}
		if !reflect.DeepEqual(got, expected) {
			t.Errorf("for %q:\n got %v\nwant %v", text, got, expected)
		}
	}
}

func TestANameCanBeSearchedForAsItIsWritten(t *testing.T) {
	const name = "R&D <Zürich>"
	var out bytes.Buffer
	log := NewDecisionLog(&out, zerolog.Nop())
	log.Record(&extauthz.Result{User: attributes.User{Name: name}})
	if err := log.Close(); err != nil || !bytes.Contains(out.Bytes(), []byte(name)) {
		t.Errorf("%v in %s", err, out.Bytes())
	}
}

func TestALineIsBoundedAndSaysWhenItIsCut(t *testing.T) {
	for text, wantCut := range map[string]bool{"short": false, strings.Repeat("a", 45<<10): true, strings.Repeat("\x01", 1<<20): true, strings.Repeat("\u202e", 100): true} {
		many := slices.Repeat([]string{text}, 10)
		user := attributes.User{Name: text, UID: text, Groups: many, Extra: map[string][]string{text: many, "other": many}}
		check := attributes.Attributes{
			ResourceRequest: true, Namespace: text, Verb: text, APIGroup: text, APIVersion: text, Resource: text, Subresource: text, Name: text,
			LabelSelector: []metav1.LabelSelectorRequirement{{Key: text, Values: many}},
		}
		var out bytes.Buffer
		log := NewDecisionLog(&out, zerolog.Nop())
		log.Record(&extauthz.Result{
			ID: "id", Status: 200, Revision: "revision", Request: attributes.Request{Method: text, Host: text, Target: text},
			User: user, Impersonator: &user, Attributes: &check, Plan: extauthz.Plan{Checks: slices.Repeat([]attributes.Attributes{check}, 100), Values: user.Extra},
			Decision: engines.Decision{Engine: "RBAC", Reason: text, Detail: text, Source: engines.Source{Object: text, File: text}}, Err: errors.New(text),
		})
		var line struct {
			ID, Engine, Revision string
			Allowed, Truncated   bool
		}
		err := errors.Join(log.Close(), json.Unmarshal(out.Bytes(), &line))
		if err != nil || out.Len() > 80<<10 || line.Truncated != wantCut || line.ID+line.Engine+line.Revision != "idRBACrevision" || !line.Allowed {
			t.Errorf("for %.9q: got %+v in %d bytes, %v", text, line, out.Len(), err)
		}
	}
}

func TestNeitherLogSteersATerminal(t *testing.T) {
	const name, escaped = "a\u009b\u202eb", `a\u009b\u202eb`
	var decisions, operations bytes.Buffer
	decision, operational := NewDecisionLog(&decisions, zerolog.Nop()), NewOperationalLog(&operations)
	decision.Record(&extauthz.Result{User: attributes.User{Name: name}})
	logger := zerolog.New(operational)
	logger.Info().Msg(name)
	operational.Close()
	if err := decision.Close(); err != nil || !strings.Contains(decisions.String(), escaped) || !strings.HasSuffix(operations.String(), escaped+"\"}\n") {
		t.Errorf("%v in %q and %q", err, &decisions, &operations)
	}
}
