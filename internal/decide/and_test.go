package decide_test

import (
	"testing"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
)

func TestTwoPlansGiveOnlyWhatBothGive(t *testing.T) {
	strict := decide.Plan{Checks: []attributes.Attributes{{Verb: "delete"}}, Stream: true, SetHeaders: attributes.Headers{{Name: "t", Value: "a"}}}
	for _, lax := range []decide.Plan{
		{Public: true, DryRun: true, KeepCredential: true, IgnoreOtherCredentials: true, StreamsOutlive: true},
		{Checks: strict.Checks, DryRun: true, KeepCredential: true, SetHeaders: strict.SetHeaders},
	} {
		for _, pair := range [][2]decide.Plan{{lax, strict}, {strict, lax}} {
			p, err := pair[0].And(pair[1])
			if err != nil || p.Public || p.DryRun || p.KeepCredential || p.IgnoreOtherCredentials || p.StreamsOutlive || !p.Stream || len(p.Checks) != 1 || len(p.SetHeaders) != 1 {
				t.Errorf("%+v: got %+v and %v", pair, p, err)
			}
		}
		for _, pair := range [][2]decide.Plan{{lax, {}}, {{}, lax}} {
			if p, err := pair[0].And(pair[1]); err != nil || p.Public || p.DryRun || len(p.Checks) > 0 {
				t.Errorf("%+v: got %+v and %v", pair, p, err)
			}
		}
	}
	if _, err := strict.And(decide.Plan{Public: true, SetHeaders: attributes.Headers{{Name: "t", Value: "b"}}}); err == nil {
		t.Error("a header got two values")
	}
}
