package decisionlog

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
)

// clusterEvent is an allowed request of ann's, in Kubernetes' own type.
func clusterEvent(verb, uri string, edits ...func(*auditv1.Event)) string {
	e := auditv1.Event{
		Level: auditv1.LevelMetadata, AuditID: "1", Stage: auditv1.StageResponseComplete, Verb: verb, RequestURI: uri,
		User: authenticationv1.UserInfo{Username: "ann"}, ResponseStatus: &metav1.Status{Code: 200},
		Annotations: map[string]string{"authorization.k8s.io/decision": "allow"},
	}
	for _, edit := range edits {
		edit(&e)
	}
	text, err := json.Marshal(e)
	if err != nil {
		panic(err)
	}
	return string(text) + "\n"
}

func about(ref auditv1.ObjectReference) func(*auditv1.Event) {
	return func(e *auditv1.Event) { e.ObjectRef = &ref }
}

func answered(code int32, decision string) func(*auditv1.Event) {
	return func(e *auditv1.Event) {
		e.ResponseStatus.Code, e.Annotations["authorization.k8s.io/decision"] = code, decision
	}
}

func readAll(t *testing.T, log string) []*Line {
	t.Helper()
	r := NewReader(strings.NewReader(log))
	lines := slices.Collect(r.Lines())
	if r.Unreadable > 0 || r.Err() != nil {
		t.Fatalf("%d unreadable, %v in %.500s", r.Unreadable, r.Err(), log)
	}
	return lines
}

// spelt puts checks as "verb group/resource/subresource namespace/name selectors".
func spelt(checks []Check) (texts []string) {
	for _, c := range checks {
		if r := c.ResourceAttributes; r == nil {
			texts = append(texts, c.NonResourceAttributes.Verb+" "+c.NonResourceAttributes.Path)
		} else {
			text := fmt.Sprintf("%s %s/%s/%s %s/%s", r.Verb, r.Group, r.Resource, r.Subresource, r.Namespace, r.Name)
			if r.FieldSelector != nil && r.LabelSelector != nil {
				text += fmt.Sprint(" ", r.FieldSelector.Requirements[0].Values, r.LabelSelector.Requirements[0].Values)
			}
			texts = append(texts, text)
		}
	}
	return texts
}

func TestAClustersEventGivesTheQuestionThatItsAuthorizerSaw(t *testing.T) {
	type ref = auditv1.ObjectReference
	for event, want := range map[string]string{
		clusterEvent("create", "/api/v1/namespaces/dev/pods?fieldManager=kubectl", about(ref{Resource: "pods", Namespace: "dev", Name: "from-body"})): "create /pods/ dev/",
		clusterEvent("create", "/api/v1/namespaces", about(ref{Resource: "namespaces", Namespace: "stray", Name: "dev"})):                             "create /namespaces/ /",
		clusterEvent("create", "/api/v1/namespaces/dev/pods/web/eviction"):                                                                            "create /pods/eviction dev/web",
		clusterEvent("delete", "/api/v1/namespaces/dev"):                                                                                              "delete /namespaces/ dev/dev",
		clusterEvent("deletecollection", "/apis/apps/v1/namespaces/dev/deployments"):                                                                  "deletecollection apps/deployments/ dev/",
		clusterEvent("watch", "/api/v1/pods?watch=true&fieldSelector=metadata.name%3Dweb&labelSelector=a%3Db"):                                        "watch /pods/ /web [web] [b]",
		clusterEvent("head", "/healthz?verbose"):                                                                                                      "head /healthz",
		clusterEvent("get", "/logs//a%20b"):                                                                                                           "get /logs//a b",
		clusterEvent("get", "/api/v1/nodes/n/proxy//x", about(ref{Resource: "nodes", Name: "n", Subresource: "proxy"})):                               "get /nodes/proxy /n",
		clusterEvent("create", "/api/v1/namespaces/dev/pods//", about(ref{Resource: "pods", Namespace: "dev", Name: "from-body"})):                    "create /pods/ dev/",
		clusterEvent("patch", "/api/v1/namespaces/dev/pods/web", answered(201, "allow")):                                                              "patch /pods/ dev/web, create /pods/ dev/web",
	} {
		if got := strings.Join(spelt(ChecksOf(readAll(t, event)[0].Questions())), ", "); got != want {
			t.Errorf("got %q, want %q from %s", got, want, event)
		}
	}
}

func TestAClustersAnswerIsInTheAnnotation(t *testing.T) {
	type answer struct {
		allowed, undecided bool
		status             int
	}
	for name, c := range map[string]struct {
		edit func(*auditv1.Event)
		want answer
	}{
		"refused by admission":  {answered(403, "allow"), answer{true, false, 200}},
		"not found":             {answered(404, "allow"), answer{true, false, 200}},
		"forbidden":             {answered(403, "forbid"), answer{false, false, 403}},
		"impersonation refused": {answered(403, ""), answer{false, true, 403}},
		"throttled":             {answered(429, ""), answer{false, true, 429}},
	} {
		line := readAll(t, clusterEvent("get", "/api", c.edit))[0]
		if got := (answer{line.Allowed, line.Undecided(), line.Status}); got != c.want {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestAnEventMayHaveEscapesInItsKeys(t *testing.T) {
	for _, slash := range []string{`\/`, `\u002f`} {
		if line := readAll(t, strings.ReplaceAll(clusterEvent("get", "/api"), "/", slash))[0]; line.Undecided() || line.Path != "/api" {
			t.Errorf("with %s: %+v", slash, line)
		}
	}
}

func TestAClientCannotChooseItsAddressInAnEvent(t *testing.T) {
	line := readAll(t, clusterEvent("get", "/api", func(e *auditv1.Event) { e.SourceIPs = []string{"10.0.0.1", "192.0.2.9"} }))[0]
	if line.ClientAddress.String() != "192.0.2.9" {
		t.Errorf("got %v", line.ClientAddress)
	}
}

func TestImpersonationNeedsNoGroupThatTheServerAdds(t *testing.T) {
	const all, authn = "system:authenticated", "authentication.k8s.io"
	for _, c := range []struct {
		user, groups, constraint string
		want                     []string
	}{
		{"bob", all, "", []string{"impersonate /users/ /bob"}},
		{"bob", "dev " + all, "", []string{"impersonate /users/ /bob", "impersonate /groups/ /dev"}},
		{"bob", all + " dev", "", []string{"impersonate /users/ /bob", "impersonate /groups/ /" + all, "impersonate /groups/ /dev"}},
		{"system:serviceaccount:dev:job", "system:serviceaccounts system:serviceaccounts:dev " + all, "", []string{"impersonate /serviceaccounts/ dev/job"}},
		{"bob", all, "impersonate:user-info", []string{"impersonate-on:user-info:list /pods/ /", "impersonate:user-info " + authn + "/users/ /bob"}},
		{"system:node:n", "system:nodes " + all, "impersonate:arbitrary-node", []string{"impersonate-on:arbitrary-node:list /pods/ /", "impersonate:arbitrary-node " + authn + "/nodes/ /n"}},
	} {
		line := readAll(t, clusterEvent("list", "/api/v1/pods", func(e *auditv1.Event) {
			e.ImpersonatedUser = &authenticationv1.UserInfo{Username: c.user, Groups: strings.Fields(c.groups)}
			e.AuthenticationMetadata = &auditv1.AuthenticationMetadata{ImpersonationConstraint: c.constraint}
		}))[0]
		if diff := cmp.Diff(c.want, spelt(line.ImpersonationChecks)); diff != "" || line.Name != c.user || line.Impersonator.Name != "ann" {
			t.Errorf("%+v: as %s\n%s", c, line.Name, diff)
		}
	}
}

func TestEachRequestCountsOnce(t *testing.T) {
	stage := func(verb string, stage auditv1.Stage) string {
		return clusterEvent(verb, "/api/v1/pods", about(auditv1.ObjectReference{Resource: "pods"}), func(e *auditv1.Event) { e.Stage = stage })
	}
	received, started := stage("watch", auditv1.StageRequestReceived), stage("watch", auditv1.StageResponseStarted)
	complete, list := stage("watch", auditv1.StageResponseComplete), stage("list", auditv1.StageResponseComplete)
	items := strings.ReplaceAll(strings.TrimSpace(received+started+list), "\n", ",")
	for name, c := range map[string]struct {
		log  string
		want int
	}{
		"all stages":              {received + started + complete, 1},
		"still open":              {received + started, 1},
		"opened before the log":   {complete, 1},
		"out of order":            {complete + started + received, 1},
		"a panic":                 {received + started + stage("watch", auditv1.StagePanic), 1},
		"an id that is reused":    {started + strings.Replace(complete, `"ann"`, `"bob"`, 1) + list + strings.Replace(list, "pods", "nodes", 1), 4},
		"lists, and other lines":  {`{"kind":"EventList","items":[` + strings.Replace(items, `"list"`, `"list","auditID":"2"`, 1) + "]}\n" + `{"level":"info"}` + "\n" + complete, 2},
		"mixed with our own kind": {list + `{"id":"1","user":"auditID","stage":"x","allowed":true,"status":200}` + "\n" + list, 3},
	} {
		if got := len(readAll(t, c.log)); got != c.want {
			t.Errorf("%s: got %d requests, want %d", name, got, c.want)
		}
	}
}

func TestALargeBodyIsPassedOver(t *testing.T) {
	const item = `{"a":"}]\\\"{[","responseObject":{"b":[1,{}]}},`
	review := clusterEvent("create", "/apis/authorization.k8s.io/v1/subjectaccessreviews", func(e *auditv1.Event) {
		e.RequestObject = &runtime.Unknown{Raw: []byte(`{"spec":{"user":"bob","nonResourceAttributes":{"verb":"get","path":"/metrics"}}}`)}
		e.ResponseObject = &runtime.Unknown{Raw: []byte(`{"items":["BODY"]}`)}
	})
	before, after, _ := strings.Cut(review, `"BODY"`)
	r := NewReader(io.MultiReader(strings.NewReader(before), strings.NewReader(strings.Repeat(item, maxRecordBytes/len(item)+20_000)), strings.NewReader("{}"+after+review)))
	lines := slices.Collect(r.Lines())
	if len(lines) != 2 || r.Err() != nil {
		t.Fatalf("got %d lines, %v", len(lines), r.Err())
	}
	if diff := cmp.Diff(fmt.Sprint(lines[0].Cluster.Asked), fmt.Sprint(lines[1].Cluster.Asked)); diff != "" || !lines[0].Allowed || lines[0].Cluster.Asked.Path != "/metrics" {
		t.Errorf("%+v\n%s", lines[0], diff)
	}

	r = NewReader(strings.NewReader(strings.Repeat("x", maxRecordBytes+1<<20)))
	if len(slices.Collect(r.Lines())) > 0 || !strings.Contains(fmt.Sprint(r.Err()), "longer than 32 MiB") {
		t.Errorf("got %v", r.Err())
	}
}

// FuzzSplitter holds the emptying of bodies to encoding/json: valid JSON stays valid, and nothing else in it changes.
func FuzzSplitter(f *testing.F) {
	f.Add(`{"verb":"\"requestObject\":{","requestObject" : [{"a":"PAD\\"}],"responseObject":{"b":"PAD"},"stage":"PAD"}`, 7)
	f.Fuzz(func(t *testing.T, text string, pieceBytes int) {
		text = strings.Replace(text, "PAD", strings.Repeat("x", maxBodyBytes), 3)
		var records []string
		line := splitter{take: func(record []byte) { records = append(records, string(record)) }}
		for piece := range slices.Chunk([]byte(text), max(pieceBytes, 1)) {
			line.add(piece)
		}
		var before, after struct{ Verb, Stage string }
		if line.end(); opensDocument.MatchString(text) || json.Unmarshal([]byte(text), &before) != nil {
			return
		}
		if len(records) != 1 || json.Unmarshal([]byte(records[0]), &after) != nil || before != after {
			t.Fatalf("became %.300q", records)
		}
	})
}

func FuzzEvents(f *testing.F) {
	f.Add(clusterEvent("list", "/api/v1/pods?labelSelector=a", func(e *auditv1.Event) { e.ImpersonatedUser = &authenticationv1.UserInfo{Username: "bob"} }))
	f.Add(`{"kind":"EventList","items":[{"auditID":"1","stage":"Panic","annotations":{"kube-extauthz/method":"","kube-extauthz/replay":"{\"status\":1,\"review\":{}}"}}]}`)
	f.Fuzz(func(t *testing.T, log string) {
		for line := range NewReader(strings.NewReader(log)).Lines() {
			if line.Questions(); line.Status == 0 || line.Allowed != (line.Status == 200) {
				t.Fatalf("%+v", line)
			}
		}
	})
}
