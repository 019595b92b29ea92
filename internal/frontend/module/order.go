package module

import (
	"slices"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/frontend"
)

// Hook is the binding's side of one call from a worker.
type Hook interface {
	// Order is called at most once. It must copy what it needs. Without a call, the binding must reset the request.
	Order(*Order)
	// Keep has the binding hold the Call, and Close it when the request is over.
	// Until then wake, on any goroutine, has the request's worker call Resume.
	Keep(*Call) (wake func())
}

// Action is what the binding is to do with a request.
type Action uint8

// The actions. The binding has the same numbers.
const (
	// Pass removes and sets headers, and lets the request go on.
	Pass Action = iota + 1
	// Refuse answers with a status, headers and a body.
	Refuse
	// RefuseCall answers with headers alone.
	RefuseCall
	// ReadBody holds the request, and calls Body once that has ended or has passed MaxBodyBytes.
	ReadBody
	// Wait holds the request until the Call wakes its worker.
	Wait
	// Reset ends an open stream.
	Reset
	// PassAndRead is Pass, and replaces the request's body if there is a Body. The backend's answer then goes to ReplyHeaders.
	PassAndRead
	// Hold keeps the answer's headers back if they have not gone yet, and moves its body to ReplyBody.
	Hold
	// Forward edits the answer's headers and sends a piece of its body. If the backend has ended its answer, that is the last.
	Forward
	// ForwardWithoutBody edits the answer's headers, and drops all else.
	ForwardWithoutBody
)

// Order is an Action, with what it needs.
type Order struct {
	Action Action
	Status int
	// Headers are set on the request or on its answer, or are the refusal's.
	Headers attributes.Headers
	Remove  []string
	Body    []byte
	// Metadata is an encoded google.protobuf.Struct, or nil.
	Metadata     []byte
	MaxBodyBytes int
	// fromRelay stands for whatever the relay has when the worker comes.
	fromRelay bool
}

// fill shares the answer's memory, and reuses the room in Remove.
func (o *Order) fill(answer *decide.Answer, sent attributes.Headers, withMetadata bool) {
	if withMetadata {
		o.Metadata = frontend.MetadataOf(answer).Append(nil)
	}
	if !answer.Passes() {
		o.Action, o.Status = Refuse, answer.Status
		o.Headers, o.Body = answer.Refusal()
		if isGRPC(sent) {
			o.asGRPC()
		} else {
			o.Status = decide.ClientStatus(answer)
		}
		return
	}
	var remove []string
	o.Action = Pass
	o.Headers, remove = answer.BackendHeaders()
	// No header is hidden from us here, so Envoy need not look for those that the request lacks.
	for _, name := range remove {
		if slices.ContainsFunc(sent, func(h attributes.Header) bool { return h.Name == name }) {
			o.Remove = append(o.Remove, name)
		}
	}
}
