package telemetry

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// collector makes its series anew for each scrape.
type collector func(scrape)

// Describe is silent, which tells a registry that the series vary.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(series chan<- prometheus.Metric) { c(series) }

// scrape takes the series of one scrape.
type scrape chan<- prometheus.Metric

// family is one metric of a scrape. It is left out if it gets no series.
type family struct {
	scrape      scrape
	description *prometheus.Desc
	kind        prometheus.ValueType
}

func (s scrape) counter(name, help string, labels ...string) family {
	return family{s, prometheus.NewDesc(metricPrefix+name, help, labels, nil), prometheus.CounterValue}
}

func (s scrape) gauge(name, help string, labels ...string) family {
	return family{s, prometheus.NewDesc(metricPrefix+name, help, labels, nil), prometheus.GaugeValue}
}

func (f family) add(count uint64, labels ...string) { f.set(float64(count), labels...) }

func (f family) set(value float64, labels ...string) {
	series, err := prometheus.NewConstMetric(f.description, f.kind, value, labels...)
	if err != nil {
		series = prometheus.NewInvalidMetric(f.description, err)
	}
	f.scrape <- series
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// timestamp is 0 for what has never happened.
func timestamp(t time.Time) float64 {
	if t.IsZero() {
		return 0
	}
	return float64(t.UnixMilli()) / 1000
}
