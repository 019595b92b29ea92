package up

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/format/credential"
	"github.com/kube-extauthz/kube-extauthz/internal/format/decisionlog"
	"github.com/kube-extauthz/kube-extauthz/internal/format/quote"
)

// output turns the children's logs into lines for a person, and notes what the supervisor needs of them.
// The server and the module write the same logs.
type output struct {
	// ready follows each start of the server, and loaded each load of the policy.
	ready, loaded chan struct{}

	mu                sync.Mutex
	to                io.Writer
	console, revision string
}

func newOutput(to io.Writer) *output {
	return &output{to: to, ready: make(chan struct{}, 1), loaded: make(chan struct{}, 1)}
}

// apiKey finds a key where no log expects one, such as in a path.
var apiKey = regexp.MustCompile(credential.APIKeyPrefix + `[A-Z2-7]+`)

func (o *output) printf(format string, args ...any) {
	text := apiKey.ReplaceAllString(fmt.Sprintf(format, args...), credential.APIKeyPrefix+"...")
	o.mu.Lock()
	defer o.mu.Unlock()
	_, _ = fmt.Fprintln(o.to, quote.Lines(text)) // A reader that goes away must not stop the proxy.
}

// event is printf for something that has just happened.
func (o *output) event(format string, args ...any) {
	o.printf("%s %s", time.Now().Format(time.TimeOnly), fmt.Sprintf(format, args...))
}

// decision takes a line of the decision log, and prints it if it is a refusal.
func (o *output) decision(text string) {
	var line decisionlog.Line
	if json.Unmarshal([]byte(text), &line) != nil || line.Status == 0 {
		o.other(text)
		return
	}
	if line.Allowed || line.Filtered {
		return
	}
	what := fmt.Sprintf("%d %s %s", line.Status, line.Method, line.Path)
	if line.Name != "" && line.Status != http.StatusUnauthorized {
		what += " by " + line.Name
	}
	switch {
	case line.DryRun:
		what += " (dry run, so it passed)"
	case line.EndsStream != "":
		what += " (an open stream, which ends)"
	}
	o.event("%s", quote.Printable(what+": "+whyRefused(&line)))
}

func whyRefused(line *decisionlog.Line) string {
	why := cmp.Or(line.Reason, line.Detail, line.Error)
	switch resource, path := line.ResourceAttributes, line.NonResourceAttributes; {
	case line.Status == http.StatusUnauthorized && line.Name == attributes.Anonymous:
		return `it has no key or token: send "Authorization: Bearer KEY"`
	case why != "":
		return why
	case path != nil:
		return fmt.Sprintf("none of this caller's roles has the verb %s on %s", path.Verb, path.Path)
	case resource != nil:
		return fmt.Sprintf("none of this caller's roles has the verb %s on %s", resource.Verb, strings.TrimSuffix(resource.Resource+"/"+resource.Subresource, "/"))
	}
	return http.StatusText(line.Status)
}

// operational takes a line of the operational log, or of Envoy's own.
func (o *output) operational(text string) {
	var line struct{ Level, Message, Error, Flag, Address, Revision string }
	if json.Unmarshal([]byte(text), &line) != nil {
		o.other(text)
		return
	}
	switch line.Message {
	case "ready":
		notify(o.ready)
	case "shutting down":
	case "listening":
		if line.Flag == "--console-addr" {
			o.swap(&o.console, line.Address)
		} else if line.Flag != "--grpc-addr" {
			o.printf("%s is %s.", line.Flag, line.Address)
		}
	case "policy loaded":
		if o.swap(&o.revision, line.Revision) != "" {
			o.event("The edit is in force.")
		}
		notify(o.loaded)
	default:
		o.event("%s: %s", line.Level, strings.TrimSuffix(line.Message+": "+line.Error, ": "))
	}
}

func (o *output) other(text string) {
	if text = strings.TrimSpace(text); text != "" {
		o.printf("%s", text)
	}
}

func (o *output) swap(field *string, value string) (old string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	old, *field = *field, value
	return old
}

func notify(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
