package manifest

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/objects"
)

type metadata struct {
	namespace, name string
	// label is the name, after the namespace or the team if there is one.
	label  string
	fields document.Fields
}

// open reads an object's metadata, and names the object in later messages.
func (r *reader) open(o *object) metadata {
	peek := o.Quietly().Fields().Get("metadata").Fields()
	m := metadata{name: peek.Get("name").Text()}
	label := m.name
	if o.kind.namespaced {
		if m.namespace = cmp.Or(peek.Get("namespace").Text(), r.defaultNamespace); m.namespace != "" {
			label = m.namespace + "/" + label
		}
	} else if r.origin != nil && o.kind.group == ownGroup && o.kind.name != "Team" {
		m.namespace = peek.Get("namespace").Text()
		label = cmp.Or(m.namespace, r.origin.Team) + "/" + label
	}
	m.label = label
	if strings.ContainsFunc(label, func(r rune) bool { return !strconv.IsPrint(r) }) {
		label = strconv.Quote(label)
	}
	o.about, o.firstProblem = strings.TrimSpace(o.kind.name+" "+label), len(r.Problems)
	o.Value = o.About(o.about)

	m.fields = o.Fields().Get("metadata").Struct("name", "namespace", "labels", "annotations", "generateName",
		"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds",
		"ownerReferences", "finalizers", "managedFields", "selfLink", "clusterName")
	// These report what the quiet look did not.
	if m.fields.Get("name").Text(); o.kind.namespaced || r.origin != nil {
		m.fields.Get("namespace").Text()
	}
	if o.kind.namespaced && m.namespace == "" && r.origin != nil {
		m.fields.Get("namespace").Errorf("no namespace: add metadata.namespace, with one of the team's")
	}
	objects.CheckMetadata(m.name, m.namespace, o.kind.namespaced && r.origin == nil || m.namespace != "", r.at(o))
	return m
}

// at is for checking an object, once its fields have been read.
func (r *reader) at(o *object) objects.At {
	return objects.Root(&locator{root: o.Value, found: r.Problems[o.firstProblem:]}, o.about, &r.Problems)
}

// locator finds an object's fields in its document.
type locator struct {
	root document.Value
	// found are the problems of reading it.
	found problem.List
	// spoilt has the positions of their errors, and their lines with no column.
	spoilt map[problem.Position]bool
}

func (l *locator) Locate(path []objects.Step) (problem.Position, bool) {
	if l.spoilt == nil {
		l.spoilt = map[problem.Position]bool{}
		for _, p := range l.found.Errors() {
			l.spoilt[p.Position], l.spoilt[problem.Position{Line: p.Line}] = true, true
		}
	}
	v, inMapping := l.root.Quietly(), false
	for _, step := range path {
		if inMapping = v.IsMapping(); step.Key != "" {
			v = v.Fields().Get(step.Key)
		} else {
			v = v.Item(step.Index)
		}
	}
	switch at := v.Position(); {
	case !v.Written():
		// Its position is that of its mapping's first key, whose error is another.
		return at, !inMapping && l.spoilt[at]
	case !v.Present():
		// A key without a value has its error at the key.
		return at, l.spoilt[problem.Position{Line: at.Line}]
	default:
		return at, l.spoilt[at]
	}
}
