package grpccheck

import (
	"net/http"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/format/wire"
	"github.com/kube-extauthz/kube-extauthz/internal/frontend"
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
)

// usualBytes is room for a response, but for its body and for long values, such as an identity token.
const usualBytes, longValueBytes = 256, 64

// Response is the answer to a check.
type Response struct {
	// Refusal is nil if the request passes.
	Refusal *Refusal
	// Set and Remove are what to do to the headers of a request that passes.
	Set    attributes.Headers
	Remove []string
	// Metadata is nil unless the proxy wants it.
	Metadata *frontend.Metadata
}

// Refusal is the HTTP response for a caller who is refused. Its body must be UTF-8.
type Refusal struct {
	Status  int
	Headers attributes.Headers
	Body    []byte
}

// responseWriter writes a CheckResponse. With metadata, proto.Marshal would
// make a check through Envoy cost 6 to 10% more: see docs/performance.md.
type responseWriter struct{ wire.Writer }

// Encode returns the encoded CheckResponse.
func (r *Response) Encode() []byte {
	var w responseWriter
	if r.Refusal == nil {
		size := usualBytes
		for _, header := range r.Set {
			if len(header.Value) > longValueBytes {
				size += len(header.Value)
			}
		}
		w.Encoded = make([]byte, 0, size)
		w.allow(r)
	} else {
		w.Encoded = make([]byte, 0, usualBytes+len(r.Refusal.Body))
		w.deny(r.Refusal)
	}
	if r.Metadata != nil {
		metadata := w.Open(responseMetadata)
		w.Encoded = r.Metadata.Append(w.Encoded)
		w.Close(metadata)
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
