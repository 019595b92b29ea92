package manifest

import (
	"cmp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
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
	o.Value = o.About(strings.TrimSpace(o.kind.name + " " + label))

	m.fields = o.Fields().Get("metadata").Struct("name", "namespace", "labels", "annotations", "generateName",
		"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds",
		"ownerReferences", "finalizers", "managedFields", "selfLink", "clusterName")
	objectName(m.fields.Get("name"))
	if namespace := m.fields.Get("namespace"); o.kind.namespaced {
		if m.namespace == "" && !namespace.IsMapping() {
			namespace.Errorf("no namespace: add metadata.namespace, or give one with --policy-namespace")
		}
		namespaceName(namespace)
	}
	return m
}

func objectName(v document.Value) string {
	name := v.RequiredText()
	if faults := content.IsPathSegmentName(name); len(faults) > 0 {
		v.Errorf("invalid name %q: it %s", name, faults[0])
	}
	return name
}

func namespaceName(v document.Value) string {
	namespace := v.Text()
	if namespace != "" && len(content.IsDNS1123Label(namespace)) > 0 {
		v.Errorf("invalid namespace %q: use at most 63 lower-case letters, digits and hyphens", namespace)
	}
	return namespace
}
