package grpccheck

import (
	"net/http"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/format/wire"
)

// Field numbers of envoy.service.auth.v3.CheckResponse and its parts.
const (
	responseStatus   = 1
	responseDenied   = 2
	responseOK       = 3
	responseMetadata = 4

	// google.rpc.Status and envoy.type.v3.HttpStatus share it.
	statusCode = 1

	deniedStatus  = 1
	deniedHeaders = 2
	deniedBody    = 3

	okHeaders         = 2
	okHeadersToRemove = 5

	optionHeader       = 1
	optionAppendAction = 3

	structFields = 1
	valueString  = 3
	valueStruct  = 5
	valueList    = 6
	listValues   = 1
)

// usualBytes is room for a response, but for its body.
const usualBytes = 256

// Response is the answer to a check.
type Response struct {
	// Refusal is nil if the request passes.
	Refusal *Refusal
	// Set and Remove are what to do to the headers of a request that passes.
	Set    attributes.Headers
	Remove []string
	// Metadata is nil unless the proxy wants it.
	Metadata *Metadata
}

// Refusal is the HTTP response for a caller who is refused. Its body must be UTF-8.
type Refusal struct {
	Status  int
	Headers attributes.Headers
	Body    []byte
}

// Metadata is Envoy's dynamic metadata, for its access log and later filters.
type Metadata struct {
	ID, Engine, Route string
	User              *attributes.User
	// Attributes is nil if the request came to no check.
	Attributes *attributes.Attributes
}

// responseWriter writes a CheckResponse. With metadata, proto.Marshal would
// make a check through Envoy cost 6 to 10% more: see docs/performance.md.
type responseWriter struct{ wire.Writer }

// Encode returns the encoded CheckResponse.
func (r *Response) Encode() []byte {
	var w responseWriter
	if r.Refusal == nil {
		w.Encoded = make([]byte, 0, usualBytes)
		w.allow(r)
	} else {
		w.Encoded = make([]byte, 0, usualBytes+len(r.Refusal.Body))
		w.deny(r.Refusal)
	}
	if r.Metadata != nil {
		w.metadata(r.Metadata)
	}
	return w.Encoded
}

func (w *responseWriter) allow(r *Response) {
	w.Close(w.Open(responseStatus))
	ok := w.Open(responseOK)
	w.headers(okHeaders, r.Set)
	for _, name := range r.Remove {
		w.Text(okHeadersToRemove, name)
	}
	w.Close(ok)
}

func (w *responseWriter) deny(r *Refusal) {
	code := codes.PermissionDenied
	switch r.Status {
	case http.StatusBadRequest:
		code = codes.InvalidArgument
	case http.StatusUnauthorized:
		code = codes.Unauthenticated
	case http.StatusServiceUnavailable:
		code = codes.Unavailable
	}
	w.status(responseStatus, int(code))
	denied := w.Open(responseDenied)
	w.status(deniedStatus, r.Status)
	w.headers(deniedHeaders, r.Headers)
	body := w.Open(deniedBody)
	w.Encoded = append(w.Encoded, r.Body...)
	w.Close(body, denied)
}

func (w *responseWriter) status(field protowire.Number, code int) {
	status := w.Open(field)
	w.Varint(statusCode, uint64(code))
	w.Close(status)
}

// headers overwrites with both of Envoy's and gRPC's readings: "append" unset,
// and an explicit action, whose zero value would append.
func (w *responseWriter) headers(field protowire.Number, headers attributes.Headers) {
	for _, h := range headers {
		option := w.Open(field)
		header := w.Open(optionHeader)
		w.Text(entryKey, h.Name)
		w.Text(entryValue, h.Value)
		w.Close(header)
		w.Varint(optionAppendAction, uint64(corev3.HeaderValueOption_OVERWRITE_IF_EXISTS_OR_ADD))
		w.Close(option)
	}
}

// metadata writes the dynamic metadata, under the decision log's names.
func (w *responseWriter) metadata(r *Metadata) {
	metadata := w.Open(responseMetadata)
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
	w.Close(metadata)
}

func (w *responseWriter) attributes(a *attributes.Attributes) {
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
func (w *responseWriter) openField(name string) (entry, value int) {
	entry = w.Open(structFields)
	w.Literal(entryKey, name)
	return entry, w.Open(entryValue)
}

func (w *responseWriter) textField(name, text string) {
	if text != "" {
		entry, value := w.openField(name)
		w.Text(valueString, text)
		w.Close(value, entry)
	}
}
