package console

import (
	"fmt"
	"strings"
	"testing"
)

func logLine(allowed bool, padding int) []byte {
	return fmt.Appendf(nil, `{"path":"%s\"allowed\":true","allowed":%t}`+"\n", strings.Repeat("x", padding), allowed)
}

func TestAllowsDoNotPushOutARefusal(t *testing.T) {
	var recent Recent
	_, _ = recent.Write(logLine(false, 0))
	for range 3 * ringLines {
		_, _ = recent.Write(logLine(true, 0))
	}
	got := recent.after(0)
	if len(got.Entries) != 1+ringLines || got.Entries[0].Sequence != 1 || got.Entries[ringLines].Sequence != got.Count {
		t.Errorf("kept %d lines from %d on, want the refusal and the last %d allows", len(got.Entries), got.Entries[0].Sequence, ringLines)
	}
}

func TestLongLinesStayWithinBounds(t *testing.T) {
	var recent Recent
	for i := range 2000 {
		_, _ = recent.Write(logLine(false, i*7919%(80<<10)))
		held := 0
		for _, e := range &recent.refused.entries {
			held += cap(e.Line)
		}
		if held == 0 || held > ringBytes*9/8 {
			t.Fatalf("after %d lines the ring holds %d bytes", i+1, held)
		}
	}
}
