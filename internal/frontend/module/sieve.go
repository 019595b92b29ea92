package module

import (
	"cmp"
	"context"
	"errors"
	"io"
	"mime"
	"strconv"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/eventstream"
	"github.com/kube-extauthz/kube-extauthz/internal/frontend"
)

// sieve stands between a backend's answer and a caller who may see only a part of it.
type sieve struct {
	call       *Call
	admittedBy string
	// filtered is false for a resumed MCP stream, in which only the lists are our business.
	filtered, isCall bool
	lists            []decide.List

	// These are set once the answer has begun. head is nil once its headers have gone on.
	head   *Order
	relay  *relay
	cancel context.CancelFunc
}

// refusedError ends an answer that the caller may no longer have.
type refusedError struct{ answer *decide.Answer }

func (refusedError) Error() string { return "is refused" }

func (s *sieve) close() {
	if s.relay != nil {
		s.cancel()
		s.relay.close()
	}
}

func (s *sieve) run(ctx context.Context, headers attributes.Headers) {
	last := new(Order) // The binding resets the request, should this stay empty.
	defer func() { s.call.post(last) }()
	err := s.read(ctx, headers)
	if err == nil {
		err = s.send(nil)
	}
	if err == nil {
		last = s.relay.take(true)
		return
	}
	if ctx.Err() != nil {
		return
	}
	answer := s.refusal(ctx, err)
	answer.EndsStream = s.admittedBy
	frontend.Report(ctx, s.call.filter.current(), answer)
	if last.Action = Reset; s.head != nil {
		last.fill(answer, answer.Request.Headers, false)
	}
}

func (s *sieve) read(ctx context.Context, headers attributes.Headers) error {
	header, lines := headers.Get("content-type")
	mediaType, _, _ := mime.ParseMediaType(header) //nolint:errcheck // The type is then empty.
	switch encoding, encodings := headers.Get("content-encoding"); {
	case encodings > 1 || encodings == 1 && !strings.EqualFold(encoding, "identity"):
		return errors.New("is compressed")
	case lines == 1 && mediaType == eventstream.MediaType:
		return s.readEvents(ctx)
	case lines != 1 || mediaType != "application/json" && !strings.HasSuffix(mediaType, "+json"):
		return errors.New("is neither JSON nor a stream of events")
	case announcedBytes(headers) > maxReplyBytes:
		return errReplyTooLarge
	}
	var document strings.Builder
	if _, err := io.Copy(&document, io.LimitReader(s.relay, maxReplyBytes+1)); err != nil {
		return err
	} else if document.Len() > maxReplyBytes {
		return errReplyTooLarge
	}
	shown, err := s.show(ctx, document.String())
	if s.relay.letGo(); err != nil || shown == "" {
		return cmp.Or(err, errNoReply)
	}
	s.head.Headers = append(s.head.Headers, attributes.Header{Name: "content-length", Value: strconv.Itoa(len(shown))})
	return s.send([]byte(shown))
}

var errNoReply = errors.New("has no reply to the call")

// readEvents holds the headers back until it has something to show, so that a bad start can still be a 502.
func (s *sieve) readEvents(ctx context.Context) error {
	if !s.filtered {
		if err := s.send(nil); err != nil {
			return err
		}
	}
	for event, err := range eventstream.Read(s.relay, maxReplyBytes) {
		if err == nil && event.Data != "" {
			event.Data, err = s.show(ctx, event.Data)
		}
		if s.relay.letGo(); err != nil {
			return err
		}
		// An id would let the caller resume the stream, and may itself name an item.
		if s.filtered {
			event.ID, event.Retry = nil, ""
		}
		if s.filtered && event.Data == "" {
			if s.isCall {
				continue
			}
			event.Type = "" // No client acts on it, so it only keeps the connection open.
		}
		if err := s.send(event.Append(nil)); err != nil {
			return err
		}
	}
	if s.isCall && s.head != nil {
		return errNoReply
	}
	return nil
}

func (s *sieve) send(body []byte) error {
	err := s.relay.send(s.head, body)
	if err == nil {
		s.head = nil
	}
	return err
}

// show returns what the caller may see of one document, by the policy as it is now.
func (s *sieve) show(ctx context.Context, document string) (shown string, err error) {
	if !s.filtered {
		return s.showResumed(ctx, document)
	}
	answer := s.ask(ctx, s.call.asked(), func(ctx context.Context, decider *decide.Decider, q *decide.Question) (answer *decide.Answer) {
		shown, answer = decider.Sift(ctx, q, document)
		return answer
	})
	if !answer.Passes() {
		return "", refusedError{answer}
	}
	return shown, nil
}

// refusal has the caller's name in it, which takes deciding the request again.
func (s *sieve) refusal(ctx context.Context, err error) *decide.Answer {
	if refused, ok := errors.AsType[refusedError](err); ok {
		return refused.answer
	}
	return s.ask(ctx, s.call.asked(), func(ctx context.Context, decider *decide.Decider, q *decide.Question) *decide.Answer {
		if errors.Is(err, frontend.ErrOverloaded) {
			return frontend.Reject(decider, q, err)
		}
		answer := decider.Decide(ctx, q)
		decide.RefuseUnreadable(answer, err)
		return answer
	})
}

func (s *sieve) ask(ctx context.Context, q *decide.Question, ask asking) *decide.Answer {
	f := s.call.filter
	ctx, cancel := context.WithTimeout(ctx, f.Timeout)
	defer cancel()
	var decider *decide.Decider
	decider, q.Time = f.current().Current()
	return f.inTurn(ctx, decider, q, ask)
}
