package decisionlog

import (
	"encoding/json"
	"io"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kube-extauthz/kube-extauthz/internal/format/quote"
)

const (
	// MaxTextBytes bounds each part of the request line, and each reason.
	MaxTextBytes = 4096
	// lineBudget is where a line stops taking values whole, and its lists stop growing.
	lineBudget = 64 << 10
	// minValueBytes is what each value keeps after that, so that the line still says who decided.
	minValueBytes = 256
	// keyBytes is about what a key takes, with its quotes, colon and comma.
	keyBytes = 14
)

// Write hands the line to out in one call, cut to the log's limits.
// It changes no slice or map that the line shares with a request.
func (l *Line) Write(out io.Writer) error {
	l.fit()
	return writeJSON(out, l)
}

func writeJSON[T any](out io.Writer, value *T) error {
	encoder := json.NewEncoder(quote.Visible{To: out})
	encoder.SetEscapeHTML(false) // A search for "R&D" should find it.
	return encoder.Encode(value)
}

// fit comes before encoding, since many checks can share one long value.
func (l *Line) fit() {
	b := budget{left: lineBudget, cut: l.Truncated || len(l.Path) > MaxTextBytes}
	b.short(&l.RequestID, &l.Method, &l.Host, &l.Path, &l.UserAgent)
	b.identity(&l.Identity)
	l.Scopes = fitList(&b, l.Scopes, b.text)
	if l.Impersonator != nil {
		b.identity(l.Impersonator)
	}
	if l.Reviewer != nil {
		b.fields(l.Reviewer)
	}
	l.Check = b.check(l.Check)
	l.Checks, l.ImpersonationChecks = fitList(&b, l.Checks, b.check), fitList(&b, l.ImpersonationChecks, b.check)
	b.fields(&l.Route)
	l.Values = b.lists(l.Values)
	l.Truncated = b.cut

	b.fields(&l.Engine, &l.EndsStream)
	b.short(&l.Reason, &l.Detail, &l.Error)
	if l.Source != nil {
		if b.fields(&l.Source.Object, &l.Source.Team); l.Source.Place != nil {
			b.fields(&l.Source.File)
		}
	}
}

// budget counts the bytes of JSON that a line has left. cut tells that something did not fit.
type budget struct {
	left int
	cut  bool
}

func (b *budget) text(text string) string {
	room := max(b.left, minValueBytes)
	if len(text) > room || len(text)*quote.MaxGrowth > room && quote.VisibleSize(text) > room {
		text, b.cut = quote.Cut(text, room/quote.MaxGrowth), true
	}
	b.left -= quote.VisibleSize(text) + len(`"",`)
	return text
}

func (b *budget) fields(fields ...*string) {
	for _, field := range fields {
		if *field != "" {
			b.left -= keyBytes
			*field = b.text(*field)
		}
	}
}

func (b *budget) short(fields ...*string) {
	for _, field := range fields {
		*field = quote.Cut(*field, MaxTextBytes)
	}
	b.fields(fields...)
}

// fitList returns the items that fit, in a new list that is never nil.
func fitList[Item any](b *budget, items []Item, fit func(Item) Item) []Item {
	kept := make([]Item, 0, len(items))
	for _, item := range items {
		if b.left <= 0 {
			b.cut = true
			break
		}
		kept = append(kept, fit(item))
	}
	return kept
}

func (b *budget) lists(lists map[string][]string) map[string][]string {
	if len(lists) == 0 {
		return nil
	}
	kept := map[string][]string{}
	fitList(b, slices.Sorted(maps.Keys(lists)), func(name string) string {
		key := b.text(name)
		b.left -= len("[],")
		kept[key] = fitList(b, lists[name], b.text)
		return key
	})
	return kept
}

func (b *budget) identity(i *Identity) {
	b.fields(&i.Name, &i.UID)
	i.Groups, i.Extra = fitList(b, i.Groups, b.text), b.lists(i.Extra)
}

func (b *budget) check(c Check) Check {
	b.left -= 2 * keyBytes
	if c.Declared != nil {
		c.Declared = b.declared(c.Declared)
	}
	if n := c.NonResourceAttributes; n != nil {
		b.fields(&n.Path, &n.Verb)
	}
	r := c.ResourceAttributes
	if r == nil {
		return c
	}
	b.fields(&r.Namespace, &r.Verb, &r.Group, &r.Version, &r.Resource, &r.Subresource, &r.Name)
	if s := r.FieldSelector; s != nil {
		s.Requirements = fitList(b, s.Requirements, func(term metav1.FieldSelectorRequirement) metav1.FieldSelectorRequirement {
			term.Key, term.Values = b.term(term.Key, term.Values)
			return term
		})
	}
	if s := r.LabelSelector; s != nil {
		s.Requirements = fitList(b, s.Requirements, func(term metav1.LabelSelectorRequirement) metav1.LabelSelectorRequirement {
			term.Key, term.Values = b.term(term.Key, term.Values)
			return term
		})
	}
	return c
}

// declared leaves out a value that does not fit, since a part of one is no JSON.
func (b *budget) declared(d *Declared) *Declared {
	kept := &Declared{Present: map[string]json.RawMessage{}, Absent: fitList(b, d.Absent, b.text)}
	for _, name := range slices.Sorted(maps.Keys(d.Present)) {
		if size := len(name) + quote.VisibleSize(string(d.Present[name])) + keyBytes; size > b.left {
			b.cut = true
		} else {
			kept.Present[name], b.left = d.Present[name], b.left-size
		}
	}
	return kept
}

// term is one requirement of a selector.
func (b *budget) term(key string, values []string) (string, []string) {
	b.left -= 3 * keyBytes
	return b.text(key), fitList(b, values, b.text)
}
