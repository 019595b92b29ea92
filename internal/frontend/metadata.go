package frontend

import (
	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/wire"
)

// Field numbers of google.protobuf.Struct and its parts.
const (
	structFields = 1
	valueString  = 3
	valueStruct  = 5
	valueList    = 6
	listValues   = 1
	entryKey     = 1
	entryValue   = 2
)

// Metadata is Envoy's dynamic metadata, for its access log and later filters.
type Metadata struct {
	ID, Engine, Route string
	User              *attributes.User
	// Attributes is nil if the request came to no check.
	Attributes *attributes.Attributes
}

// MetadataOf shares the answer's memory.
func MetadataOf(a *decide.Answer) *Metadata {
	return &Metadata{ID: a.ID, Engine: a.Decision.Engine, Route: a.Plan.Route, User: &a.User, Attributes: decide.Echoed(a.Attributes)}
}

type structWriter struct{ wire.Writer }

// Append appends a google.protobuf.Struct, with the decision log's names.
func (r *Metadata) Append(out []byte) []byte {
	w := structWriter{wire.Writer{Encoded: out}}
	w.textField("id", r.ID)
	w.textField("engine", r.Engine)
	w.textField("route", r.Route)
	w.textField("user", r.User.Name)
	if len(r.User.Groups) > 0 {
		entry, value := w.openField("groups")
		list := w.Open(valueList)
		for _, group := range r.User.Groups {
			item := w.Open(listValues)
			w.Text(valueString, group)
			w.Close(item)
		}
		w.Close(list, value, entry)
	}
	if r.Attributes != nil {
		w.attributes(r.Attributes)
	}
	return w.Encoded
}

func (w *structWriter) attributes(a *attributes.Attributes) {
	name := "nonResourceAttributes"
	if a.ResourceRequest {
		name = "resourceAttributes"
	}
	entry, value := w.openField(name)
	fields := w.Open(valueStruct)
	w.textField("verb", a.Verb)
	w.textField("path", a.Path)
	w.textField("namespace", a.Namespace)
	w.textField("group", a.APIGroup)
	w.textField("version", a.APIVersion)
	w.textField("resource", a.Resource)
	w.textField("subresource", a.Subresource)
	w.textField("name", a.Name)
	w.Close(fields, value, entry)
}

// openField starts a field of a google.protobuf.Struct, and its value.
func (w *structWriter) openField(name string) (entry, value int) {
	entry = w.Open(structFields)
	w.Literal(entryKey, name)
	return entry, w.Open(entryValue)
}

func (w *structWriter) textField(name, text string) {
	if text != "" {
		entry, value := w.openField(name)
		w.Text(valueString, text)
		w.Close(value, entry)
	}
}
