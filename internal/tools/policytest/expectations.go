// Package policytest reads PolicyTests, and runs them against a policy.
package policytest

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"encoding/json"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/format/peer"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/builtin"
)

const testKind = "PolicyTest"

// Expectation is one row of a PolicyTest.
type Expectation struct {
	Name     string
	At       problem.Position
	user     attributes.User
	occasion access.Occasion
	// Either request or question is set.
	request  *attributes.Request
	question *attributes.Attributes
	// expect is "allow", "deny" or a status.
	expect string
	// misspellings could make a refusal pass for the wrong reason.
	misspellings problem.List
}

// Load reads the PolicyTests in files and directories. A directory may hold other manifests too.
// Each of the paths must have tests. Teams' folders need not, unless there would be none at all.
func Load(paths, folders []string, pipes *files.Pipes) ([]Expectation, problem.List) {
	l := loader{reader: files.NewReader(), counts: map[string]int{}}
	l.reader.Pipes = pipes
	for _, path := range paths {
		if l.read(path) == 0 {
			l.reportEmpty(path)
		}
	}
	for _, folder := range folders {
		l.read(folder)
	}
	if len(l.all) == 0 && len(folders) > 0 {
		l.reportEmpty(folders[0])
	}
	return l.all, l.problems.Sorted()
}

type loader struct {
	reader   *files.Reader
	all      []Expectation
	problems problem.List
	// counts has the number of tests in each file, so that one which two paths lead to runs once.
	counts map[string]int
}

// read returns how many tests the path has.
func (l *loader) read(path string) (count int) {
	for _, file := range l.reader.Tree(path) {
		key := cmp.Or(file.Real, file.Path)
		if _, known := l.counts[key]; !known {
			text, err := file.Text()
			if err != nil {
				l.problems.Errorf(problem.Position{File: file.Path}, "%v", err)
			}
			found := parseExpectations(file.Path, text, &l.problems)
			l.all, l.counts[key] = append(l.all, found...), len(found)
		}
		count += l.counts[key]
	}
	return count
}

func (l *loader) reportEmpty(path string) {
	if len(l.problems) == 0 {
		l.problems.Errorf(problem.Position{File: path}, "no tests here: expected \"apiVersion: %s\" and \"kind: %s\"", document.OwnAPIVersion, testKind)
	}
}

func parseExpectations(file string, text []byte, problems *problem.List) []Expectation {
	var all []Expectation
	for _, v := range document.ParseFile(file, text, problems) {
		peek := v.Quietly().Fields()
		meant := peek.Get("tests").Written() || problem.Nearest(peek.Get("kind").Text(), []string{testKind}) != ""
		if !meant || !v.IsOwn(testKind) {
			continue
		}
		tests := v.Own("apiVersion", "kind", "metadata", "tests").Get("tests")
		if tests.Empty() {
			tests.Errorf("tests is empty")
		}
		for _, item := range tests.Items() {
			all = append(all, readExpectation(item))
		}
	}
	return all
}

func readExpectation(v document.Value) Expectation {
	fields := v.Own("name", "as", "groups", "extra", "scopes", "at", "clientAddress", "request", "host", "headers", "body", "context", "attributes", "expect")
	e := Expectation{Name: fields.Get("name").FreeText(), At: v.Position(), expect: readExpect(fields.Get("expect"))}
	e.user = builtin.Impersonated(attributes.User{Name: fields.Get("as").RequiredText(), Groups: fields.Get("groups").Texts()})
	for _, field := range fields.Get("extra").Fields().All {
		if e.user.Extra == nil {
			e.user.Extra = map[string][]string{}
		}
		e.user.Extra[field.Name] = field.Value.Texts()
	}
	e.user.Scopes = fields.Get("scopes").Texts()
	e.occasion.At = fields.Get("at").Time()
	if address := fields.Get("clientAddress"); address.Present() {
		var err error
		if e.occasion.ClientAddress, err = peer.ParseAddress(address.FreeText()); err != nil {
			address.Errorf("clientAddress: %v", err)
		}
	}
	for _, field := range fields.All {
		if field.Name != "name" && field.Name != "body" {
			field.Value.CheckSpelling(&e.misspellings)
		}
	}
	request, question := fields.Get("request"), fields.Get("attributes")
	switch {
	case request.Present() == question.Present():
		v.Errorf("a test needs exactly one of request and attributes")
	case request.Present():
		words := strings.Fields(request.Text())
		if len(words) != 2 {
			request.Errorf(`write the request as "METHOD /path?query"`)
			return e
		}
		e.request = &attributes.Request{
			Method: words[0], Target: words[1], Host: fields.Get("host").Text(), Context: fields.Get("context").TextMap(), Body: fields.Get("body").FreeText(),
		}
		for _, header := range fields.Get("headers").Fields().All {
			e.request.Headers = append(e.request.Headers, attributes.Header{Name: header.Name, Value: header.Value.Text()})
		}
		e.Name = cmp.Or(e.Name, e.user.Name+" "+request.Text())
	default:
		for _, key := range []string{"host", "headers", "body", "context", "scopes"} {
			if fields.Get(key).Written() {
				fields.Get(key).Errorf("%s goes with request, not with attributes", key)
			}
		}
		e.question = readQuestion(question)
		e.Name = cmp.Or(e.Name, e.user.Name+" "+access.DescribeWhole(e.question))
	}
	return e
}

func readExpect(v document.Value) string {
	if status, ok := v.Integer(); ok && slices.Contains([]int{http.StatusOK, http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden}, status) {
		return strconv.Itoa(status)
	}
	expect := v.Quietly().Text()
	if expect != "allow" && expect != "deny" {
		v.Errorf("expect must be allow, deny, or one of the numbers 200, 400, 401 and 403")
	}
	return expect
}

func readQuestion(v document.Value) *attributes.Attributes {
	fields := v.Own("verb", "apiGroup", "version", "resource", "subresource", "namespace", "name", "nonResourceURL", "properties", "absentProperties")
	a := &attributes.Attributes{
		Verb: fields.Get("verb").RequiredText(), APIGroup: fields.Get("apiGroup").Text(), APIVersion: fields.Get("version").Text(),
		Resource: fields.Get("resource").Text(), Subresource: fields.Get("subresource").Text(), Namespace: fields.Get("namespace").Text(),
		Name: fields.Get("name").Text(), Path: fields.Get("nonResourceURL").Text(),
	}
	for _, field := range fields.Get("properties").Fields().All {
		var value json.RawMessage
		if document.Decode(field.Value, &value) {
			property, err := access.ParseProperty(field.Name, string(value))
			if a.Properties = append(a.Properties, property); err != nil {
				field.Value.Errorf("%v", err)
			}
		}
	}
	for _, name := range fields.Get("absentProperties").Texts() {
		a.Properties = append(a.Properties, attributes.Property{Name: name})
	}
	a.ResourceRequest = a.Resource != ""
	if a.ResourceRequest == (a.Path != "") || a.Path != "" && a.APIGroup+a.APIVersion+a.Subresource+a.Namespace+a.Name != "" {
		v.Errorf("give either a resource, or a nonResourceURL with nothing but a verb")
	}
	return a
}
