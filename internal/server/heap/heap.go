// Package heap sets the garbage collector up.
package heap

import (
	"os"
	"runtime"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// Between collections, garbage may grow to garbagePercent of the live heap and
// heapRoom together. A small policy would otherwise be collected every few
// hundred checks, and marking a large one would take an eighth of all CPU time.
const (
	garbagePercent = 150
	heapRoom       = 6 << 20
)

// Tune fits the garbage collector to a stream of requests, unless the user has done so.
// The room lasts until the returned function is called.
func Tune(followsCluster bool) (release func()) { return tune(followsCluster, memlimit.FromCgroup) }

func tune(followsCluster bool, containerLimit memlimit.Provider) (release func()) {
	if os.Getenv("GOMEMLIMIT") != "" {
		return func() {}
	}
	// The runtime follows a container's CPU limit by itself, but not its memory limit.
	if limit, err := containerLimit(); err == nil && limit < 1<<60 {
		debug.SetMemoryLimit(int64(limit / 10 * 9))
	}
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	// Listing a cluster again doubles the live heap, which is peak enough.
	if !followsCluster {
		debug.SetGCPercent(garbagePercent)
	}
	// The collector counts it as live. It is never touched, so it takes no memory.
	ballast := make([]byte, heapRoom)
	return func() { runtime.KeepAlive(ballast) }
}
