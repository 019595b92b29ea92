package heap

import (
	"runtime"
	"runtime/debug"
	"testing"
)

func TestTheUsersOwnCollectorSettingsAreLeftAlone(t *testing.T) {
	// These stand for what the runtime made of the user's variables.
	const usersPercent, usersLimit, container = 77, 1 << 40, 1000 << 20
	defer debug.SetGCPercent(debug.SetGCPercent(usersPercent))
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(usersLimit))
	type collector struct {
		percent int
		limit   int64
		room    bool
	}
	for _, c := range []struct {
		variable       string
		followsCluster bool
		want           collector
	}{
		{"UNRELATED", false, collector{150, 900 << 20, true}},
		{"UNRELATED", true, collector{usersPercent, 900 << 20, true}},
		{"GOGC", false, collector{usersPercent, 900 << 20, false}},
		{"GOMEMLIMIT", false, collector{usersPercent, usersLimit, false}},
	} {
		t.Setenv("GOGC", "")
		t.Setenv("GOMEMLIMIT", "")
		t.Setenv(c.variable, "1")
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		release := tune(c.followsCluster, func() (uint64, error) { return container, nil })
		runtime.ReadMemStats(&after)
		release()
		got := collector{debug.SetGCPercent(usersPercent), debug.SetMemoryLimit(usersLimit), after.TotalAlloc-before.TotalAlloc >= heapRoom}
		if got != c.want {
			t.Errorf("with %s set, and a cluster: %t: got %+v, want %+v", c.variable, c.followsCluster, got, c.want)
		}
	}
}
