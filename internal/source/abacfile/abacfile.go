// Package abacfile reads kube-apiserver's ABAC policy file: a JSON object on
// each line, with blank lines and "#" comments between them.
package abacfile

import (
	"bytes"
	"cmp"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines/abac"
	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
)

const (
	currentVersion = "abac.authorization.kubernetes.io/v1beta1"
	legacyVersion  = "abac.authorization.kubernetes.io/v0"
)

// Parse returns the file's policies. They are fit for use only if it added no
// error to problems.
func Parse(file string, text []byte, problems *problem.List) []abac.Policy {
	var policies []abac.Policy
	for line := range linesOf(file, text) {
		number := line.LinesBefore + 1
		if bytes.Contains(line.Text, []byte("\r")) {
			problems.Errorf(problem.Position{File: file, Line: number}, "lines end in a bare carriage return: save the file with LF or CRLF")
			continue
		}
		before := len(*problems)
		values := line.Parse(problems)
		if len(*problems) > before {
			if fault := &(*problems)[before]; strings.HasSuffix(fault.Message, io.ErrUnexpectedEOF.Error()) {
				fault.Message += "; write each policy whole on one line, with no list around them"
			}
			continue
		}
		if len(values) != 1 || !values[0].IsMapping() {
			problems.Errorf(problem.Position{File: file, Line: number}, "expected one JSON object on the line")
			continue
		}
		policy := read(values[0])
		policy.File, policy.Line = file, number
		policies = append(policies, policy)
	}
	return policies
}

// linesOf leaves out blank lines and comments.
func linesOf(file string, text []byte) iter.Seq[document.Chunk] {
	return func(yield func(document.Chunk) bool) {
		before := 0
		for line := range bytes.Lines(text) {
			line = bytes.TrimRight(line, " \t\r\n")
			trimmed := bytes.TrimSpace(line)
			// A bare carriage return would hide the rest of the file in a comment.
			skipped := len(trimmed) == 0 || trimmed[0] == '#' && !bytes.Contains(line, []byte("\r"))
			if !skipped && !yield(document.Chunk{File: file, Text: line, LinesBefore: before, JSON: true}) {
				return
			}
			before++
		}
	}
}

func read(line document.Value) abac.Policy {
	fields := line.Fields()
	apiVersion, kind := fields.Get("apiVersion").Text(), fields.Get("kind").Text()
	switch {
	case apiVersion == currentVersion && kind == "Policy":
		spec := fields.Get("spec").Fields()
		policy := readCommon(spec)
		policy.APIGroup, policy.NonResourcePath = spec.Get("apiGroup").Text(), spec.Get("nonResourcePath").Text()
		warnIgnored(fields, policy, "apiVersion", "kind", "spec")
		warnIgnored(spec, policy, "user", "group", "readonly", "apiGroup", "resource", "namespace", "nonResourcePath")
		return policy
	// Kubernetes would read such a line as a legacy one without a subject, which grants everything to everyone.
	case slices.ContainsFunc(fields.All, func(f document.Field) bool { return strings.EqualFold(f.Name, "spec") }),
		apiVersion != "" && apiVersion != legacyVersion,
		kind != "" && kind != "Policy":
		line.Errorf(`a line with "spec", "apiVersion" or "kind" must start {"apiVersion": %q, "kind": "Policy", "spec": ...`, currentVersion)
		return abac.Policy{}
	}

	policy := widenLegacy(readCommon(fields))
	warnIgnored(fields, policy, "user", "group", "readonly", "resource", "namespace", "apiVersion", "kind")
	return policy
}

func readCommon(fields document.Fields) abac.Policy {
	return abac.Policy{
		User:      fields.Get("user").Text(),
		Group:     fields.Get("group").Text(),
		Readonly:  fields.Get("readonly").Bool(false),
		Resource:  fields.Get("resource").Text(),
		Namespace: fields.Get("namespace").Text(),
	}
}

// widenLegacy applies the legacy format's rule that what is left out matches everything.
func widenLegacy(p abac.Policy) abac.Policy {
	if p.User == "" && p.Group == "" {
		p.Group = attributes.AllAuthenticated
	}
	if p.Namespace == "" && p.Resource == "" {
		p.NonResourcePath = "*"
	}
	p.Namespace, p.Resource, p.APIGroup = cmp.Or(p.Namespace, "*"), cmp.Or(p.Resource, "*"), "*"
	return p
}

func warnIgnored(fields document.Fields, policy abac.Policy, known ...string) {
	for _, field := range fields.All {
		if !slices.Contains(known, field.Name) {
			field.Key.Warnf("key %q is ignored%s; the line grants %s", field.Name, problem.Suggest(field.Name, known), describe(policy))
		}
	}
}

// CheckSpelling looks for what only lint reports. It leaves the file's errors to Parse.
func CheckSpelling(file string, text []byte, into *problem.List) {
	for chunk := range linesOf(file, text) {
		for _, root := range chunk.Parse(new(problem.List)) {
			root.CheckSpelling(into)
		}
	}
}
