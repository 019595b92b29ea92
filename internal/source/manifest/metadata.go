package manifest

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/objects"
)

type metadata struct {
	namespace, name string
	fields          document.Fields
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
	}
	if strings.ContainsFunc(label, func(r rune) bool { return !strconv.IsPrint(r) }) {
		label = strconv.Quote(label)
	}
	o.about, o.firstProblem = strings.TrimSpace(o.kind.name+" "+label), len(r.Problems)
	o.Value = o.About(o.about)

	m.fields = o.Fields().Get("metadata").Struct("name", "namespace", "labels", "annotations", "generateName",
		"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds",
		"ownerReferences", "finalizers", "managedFields", "selfLink", "clusterName")
	// These report what the quiet look did not.
	if m.fields.Get("name").Text(); o.kind.namespaced {
		m.fields.Get("namespace").Text()
	}
	objects.CheckMetadata(m.name, m.namespace, o.kind.namespaced, r.at(o))
	return m
}

// at is for checking an object, once its fields have been read.
func (r *reader) at(o *object) objects.At {
	return objects.Root(&locator{o.Value, r.Problems[o.firstProblem:]}, o.about, &r.Problems)
}

// locator finds an object's fields in its document.
type locator struct {
	root document.Value
	// found are the problems of reading it.
	found problem.List
}

func (l *locator) Locate(path []objects.Step) (problem.Position, bool) {
	v := l.root.Quietly()
	for _, step := range path {
		if step.Key != "" {
			v = v.Fields().Get(step.Key)
		} else {
			v = v.Items()[step.Index]
		}
	}
	// A key without a value has its error at the key.
	at, isNull := v.Position(), v.Written() && !v.Present()
	return at, slices.ContainsFunc(l.found, func(p problem.Problem) bool { return !p.Warning && (p.Position == at || isNull && p.Line == at.Line) })
}
