package engines

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/kube-extauthz/kube-extauthz/attributes"
)

// Bounds narrow a grant or a deny rule to a period and to some networks. A part that is zero narrows nothing.
type Bounds struct {
	// NotBefore is in the period, and Expires is not.
	NotBefore, Expires time.Time
	SourceRanges       []netip.Prefix
}

// Narrow tells whether any part is set.
func (b *Bounds) Narrow() bool { return b.hasPeriod() || len(b.SourceRanges) > 0 }

func (b *Bounds) hasPeriod() bool { return !b.NotBefore.IsZero() || !b.Expires.IsZero() }

// Check returns nil if the request is within the bounds. Else it tells which part fails. That
// part is unknown if it needs a time or an address that the request lacks, and no other part fails.
func (b *Bounds) Check(a *attributes.Attributes) (unknown bool, failure error) {
	timed, address := !a.Time.IsZero(), a.ClientAddress
	switch {
	case timed && a.Time.Before(b.NotBefore):
		return false, fmt.Errorf("it starts at %s", stamp(b.NotBefore))
	case timed && !b.Expires.IsZero() && !a.Time.Before(b.Expires):
		return false, fmt.Errorf("it expired at %s", stamp(b.Expires))
	case len(b.SourceRanges) > 0 && !address.IsValid():
		return true, fmt.Errorf("it is for %s, and the client's address is unknown", b.ranges())
	case len(b.SourceRanges) > 0 && !slices.ContainsFunc(b.SourceRanges, func(r netip.Prefix) bool { return r.Contains(address.Unmap().WithZone("")) }):
		return false, fmt.Errorf("it is for %s, and not for %s", b.ranges(), address)
	case !timed && b.hasPeriod():
		return true, fmt.Errorf("it holds %s, and the request's time is unknown", b.Describe())
	}
	return false, nil
}

// Describe reads like "until 2027-01-04T13:00:00Z, from 10.0.0.0/8". It is empty if the bounds narrow nothing.
func (b *Bounds) Describe() string {
	var parts []string
	if !b.NotBefore.IsZero() {
		parts = append(parts, "starting "+stamp(b.NotBefore))
	}
	if !b.Expires.IsZero() {
		parts = append(parts, "until "+stamp(b.Expires))
	}
	if len(b.SourceRanges) > 0 {
		parts = append(parts, "from "+b.ranges())
	}
	return strings.Join(parts, ", ")
}

func (b *Bounds) ranges() string {
	texts := make([]string, len(b.SourceRanges))
	for i, r := range b.SourceRanges {
		texts[i] = r.String()
	}
	return strings.Join(texts, " or ")
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }
