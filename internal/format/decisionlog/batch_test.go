package decisionlog

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/attributes"
)

func TestABatchHoldsOnlyWholeDecisions(t *testing.T) {
	for _, c := range []struct{ nameBytes, atLeast int }{{1, 200}, {10_000, 3}, {batchBudget, 0}} {
		name := strings.Repeat("x", c.nameBytes)
		line := Line{ID: "first", Status: 403, Identity: Identity{Name: "ann"}, Engine: "DenyRule", Source: &Source{Object: "DenyRule a"}}
		line.Gather(func(yield func(Batched) bool) {
			for i := 0; yield(Batched{ID: fmt.Sprint(i), Check: CheckOf(&attributes.Attributes{ResourceRequest: true, Name: name})}); {
				i++
			}
		})
		var log bytes.Buffer
		if err := line.Write(&log); err != nil || log.Len() > 2*batchBudget || len(line.Batch) < c.atLeast {
			t.Fatalf("names of %d bytes: %d in %d bytes: %v", c.nameBytes, len(line.Batch), log.Len(), err)
		}
		read := slices.Collect(NewReader(&log).Lines())
		if len(read) != 1+len(line.Batch) {
			t.Fatalf("read %d of %d", len(read), 1+len(line.Batch))
		}
		for i, one := range read[1:] {
			if one.ID != fmt.Sprint(i) || one.ResourceAttributes.Name != name || one.Name != "ann" || one.Status != 403 || one.Source != nil || one.Engine != "" {
				t.Fatalf("decision %d reads as %.200v", i, one)
			}
		}
	}
}
