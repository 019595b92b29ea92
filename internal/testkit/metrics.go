package testkit

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/internal/server/serving"
)

// Metrics is the text of one scrape.
type Metrics string

// Scrape reads /metrics.
func (s *Server) Scrape() Metrics {
	s.t.Helper()
	client := http.Client{Timeout: Patience, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext:       func(ctx context.Context, _, _ string) (net.Conn, error) { return serving.Dial(ctx, s.AdminAddress) },
	}}
	response, err := client.Get("http://localhost/metrics")
	Check(s.t, err)
	defer response.Body.Close() //nolint:errcheck // It was only read.
	text, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		s.t.Fatalf("/metrics answered %s, %v: %s", response.Status, err, text)
	}
	return Metrics(text)
}

// Sum adds up the series that a selector such as `reloads_total result="failure"`
// matches, and counts them. Our own names go without their prefix.
func (m Metrics) Sum(selector string) (sum float64, series int) {
	words := strings.Fields(selector)
	for line := range strings.Lines(string(m)) {
		end := strings.LastIndex(line, " ")
		name, labels, _ := strings.Cut(line[:max(end, 0)], "{")
		matches := strings.TrimPrefix(name, "kube_extauthz_") == words[0]
		for _, label := range words[1:] {
			matches = matches && strings.Contains(","+labels, ","+label)
		}
		if matches {
			sum, series = sum+Must(strconv.ParseFloat(strings.TrimSpace(line[end:]), 64)), series+1
		}
	}
	return sum, series
}

// Metric scrapes, and returns the Sum of series that must exist.
func (s *Server) Metric(selector string) float64 {
	s.t.Helper()
	sum, series := s.Scrape().Sum(selector)
	if series == 0 {
		s.t.Fatalf("no series matches %s", selector)
	}
	return sum
}

// WaitForMetric waits until a selector's series exist and add up to want.
func (s *Server) WaitForMetric(selector string, want float64) {
	s.t.Helper()
	Eventually(s.t, fmt.Sprint(selector, " is ", want), func() bool {
		sum, series := s.Scrape().Sum(selector)
		return series > 0 && sum == want
	})
}
