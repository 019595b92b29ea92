//go:build !linux

package serving

// limitUnacknowledged needs an option that only Linux has.
func limitUnacknowledged(socket) {}
