package decisionlog

import (
	"bytes"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"sigs.k8s.io/json"

	"github.com/kube-extauthz/kube-extauthz/attributes"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit/fill"
)

const noon = "2027-01-04T12:00:00.000001Z"

// upstream writes a line as an event, and reads that strictly as Kubernetes' own type.
func upstream(t *testing.T, line Line) (e auditv1.Event, text []byte) {
	t.Helper()
	var out bytes.Buffer
	line.Time = noon
	if err := line.WriteEvent(&out); err != nil {
		t.Fatal(err)
	}
	if faults, err := json.UnmarshalStrict(out.Bytes(), &e); err != nil || len(faults) > 0 || bytes.Count(out.Bytes(), []byte("\n")) != 1 {
		t.Fatalf("%v %v in %s", err, faults, &out)
	}
	return e, out.Bytes()
}

func TestAnEventIsKubernetesOwnType(t *testing.T) {
	got, _ := upstream(t, Line{
		ID: "1", Method: "POST", Host: "shop", Path: "/orders/7/refund", ClientAddress: netip.MustParseAddr("10.1.2.3"), UserAgent: "curl/8",
		Identity: Identity{Name: "ann", Groups: []string{"dev"}, UID: "u", Extra: map[string][]string{"k": {"v"}}}, Impersonator: &Identity{Name: "root"},
		Check: CheckOf(&attributes.Attributes{
			ResourceRequest: true, Verb: "create", APIGroup: "shop", APIVersion: "v1", Namespace: "north", Resource: "orders", Subresource: "refund", Name: "7",
		}),
		Route: "refund", Status: 403, Engine: "DenyRule", Reason: "frozen", Source: &Source{Object: "DenyRule d", Team: "north"}, Revision: "r",
	})
	at := metav1.NewMicroTime(time.Date(2027, 1, 4, 12, 0, 0, 1000, time.UTC))
	want := auditv1.Event{
		TypeMeta: metav1.TypeMeta{Kind: "Event", APIVersion: auditv1.SchemeGroupVersion.String()},
		Level:    auditv1.LevelMetadata, AuditID: "1", Stage: auditv1.StageResponseComplete, RequestURI: "/orders/7/refund", Verb: "create",
		User:             authenticationv1.UserInfo{Username: "root"},
		ImpersonatedUser: &authenticationv1.UserInfo{Username: "ann", Groups: []string{"dev"}, UID: "u", Extra: map[string]authenticationv1.ExtraValue{"k": {"v"}}},
		SourceIPs:        []string{"10.1.2.3"}, UserAgent: "curl/8",
		ObjectRef:      &auditv1.ObjectReference{APIGroup: "shop", APIVersion: "v1", Namespace: "north", Resource: "orders", Subresource: "refund", Name: "7"},
		ResponseStatus: &metav1.Status{Status: "Failure", Code: 403}, RequestReceivedTimestamp: at, StageTimestamp: at,
		Annotations: map[string]string{
			"authorization.k8s.io/decision": "forbid", "authorization.k8s.io/reason": "frozen", "kube-extauthz/method": "POST", "kube-extauthz/host": "shop",
			"kube-extauthz/route": "refund", "kube-extauthz/engine": "DenyRule", "kube-extauthz/source": "DenyRule d", "kube-extauthz/revision": "r",
			"kube-extauthz/team": "north",
		},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAnEventSaysWhatHappened(t *testing.T) {
	const reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
	call, _ := attributes.Parse("POST", reviews)
	ann, secrets := Identity{Name: "ann"}, CheckOf(&attributes.Attributes{ResourceRequest: true, Verb: "get", Resource: "secrets"})
	type outcome struct {
		User, Verb, Resource, Decision string
		Code                           int32
	}
	for name, c := range map[string]struct {
		line Line
		want outcome
	}{
		"allowed":          {Line{Identity: ann, Check: secrets, Status: 200}, outcome{"ann", "get", "secrets", "allow", 200}},
		"dry run":          {Line{Identity: ann, Check: secrets, Status: 403, DryRun: true}, outcome{"ann", "get", "secrets", "forbid", 200}},
		"bad credential":   {Line{Method: "PUT", Status: 401}, outcome{"", "put", "", "", 401}},
		"asked to sign in": {Line{Identity: Identity{Name: attributes.Anonymous}, Check: secrets, Status: 401}, outcome{attributes.Anonymous, "get", "secrets", "forbid", 401}},
		"failure":          {Line{Identity: ann, Check: secrets, Status: 503}, outcome{"ann", "get", "secrets", "", 503}},
		"a review that says no": {
			Line{Method: "POST", Path: reviews, Review: "SubjectAccessReview", Reviewer: new("api"), Identity: ann, Check: secrets, Status: 403},
			outcome{"api", "create", "subjectaccessreviews", "allow", 200},
		},
		"a review that is refused": {
			Line{Method: "POST", Path: reviews, Review: "SubjectAccessReview", Reviewer: new("ann"), Identity: ann, Check: CheckOf(&call), Status: 403},
			outcome{"ann", "create", "subjectaccessreviews", "forbid", 403},
		},
	} {
		e, _ := upstream(t, c.line)
		got := outcome{e.User.Username, e.Verb, "", e.Annotations["authorization.k8s.io/decision"], e.ResponseStatus.Code}
		if e.ObjectRef != nil {
			got.Resource = e.ObjectRef.Resource
		}
		if got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

// The lines are filled by reflection, so a field that an event would lose fails here.
func TestAnEventReadsBackAsItsLine(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 500 {
		var line Line
		fill.Fields(random, reflect.ValueOf(&line).Elem(), 2)
		line.ID, line.Time, line.Status = "1", noon, []int{200, 400, 401, 403, 503}[random.IntN(5)]
		if line.Allowed = line.Status == 200; line.Review == "" {
			line.Reviewer = nil
		} else if line.Reviewer == nil {
			line.Reviewer = new("")
		}
		if line.ResourceAttributes != nil {
			line.NonResourceAttributes = nil
		}
		if line.Source != nil {
			line.Source = &Source{Object: "RoleBinding " + line.Source.Object, Team: line.Source.Team}
		}
		var log bytes.Buffer
		if err := line.Write(&log); err != nil {
			t.Fatal(err)
		}
		_, text := upstream(t, line)
		log.Write(text)
		read := slices.Collect(NewReader(&log).Lines())
		each := 1 + len(line.Batch)
		if len(read) != 2*each {
			t.Fatalf("read %d lines with %s", len(read), text)
		}
		if diff := cmp.Diff(read[:each], read[each:], cmpopts.EquateEmpty(), cmpopts.EquateComparable(netip.Addr{})); diff != "" {
			t.Fatal(diff)
		}
	}
}

func TestALongEventIsCut(t *testing.T) {
	// A quote doubles in the annotation's JSON, and again in the event's.
	quotes := slices.Repeat([]string{strings.Repeat(`"`, 1000)}, 1000)
	_, text := upstream(t, Line{ID: "1", UserAgent: strings.Repeat("a", 1<<20), Values: map[string][]string{"query.a": quotes}, Status: 403})
	if read := slices.Collect(NewReader(bytes.NewReader(text)).Lines()); len(text) > 160<<10 || !read[0].Truncated || len(read[0].UserAgent) > 4096 {
		t.Errorf("%d bytes, truncated = %t", len(text), read[0].Truncated)
	}
}
