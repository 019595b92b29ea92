package telemetry

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// latencyBounds reach from a decision out of memory to a webhook's timeout.
func latencyBounds() [14]time.Duration {
	const us, ms = time.Microsecond, time.Millisecond
	return [...]time.Duration{10 * us, 25 * us, 50 * us, 100 * us, 250 * us, ms, 5 * ms, 25 * ms, 50 * ms, 100 * ms, 200 * ms, 500 * ms, 2000 * ms, 10_000 * ms}
}

// latencies is a histogram. Its last bucket has no bound.
type latencies struct {
	buckets [15]atomic.Uint64
	sum     atomic.Uint64
}

func (l *latencies) record(took time.Duration) {
	bounds := latencyBounds()
	bucket, _ := slices.BinarySearch(bounds[:], took)
	l.buckets[bucket].Add(1)
	l.sum.Add(uint64(took))
}

func (l *latencies) collect(s scrape) {
	var count uint64
	cumulative := map[float64]uint64{}
	for i, bound := range latencyBounds() {
		count += l.buckets[i].Load()
		cumulative[bound.Seconds()] = count
	}
	count += l.buckets[len(l.buckets)-1].Load()
	description := prometheus.NewDesc(metricPrefix+"decision_duration_seconds", "Time from a received check to its decision.", nil, nil)
	s <- prometheus.MustNewConstHistogram(description, count, float64(l.sum.Load())/float64(time.Second), cumulative)
}
