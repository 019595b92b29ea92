package telemetry

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/extauthz"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/cause"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
	"github.com/kube-extauthz/kube-extauthz/internal/routes"
)

func routedMetrics() (*Metrics, *extauthz.Result) {
	m := new(Metrics)
	m.SetSnapshot(&snapshot.Built{Routes: &routes.Map{Routes: []*routes.Route{{Name: "orders"}, {Name: "health"}}}})
	return m, &extauthz.Result{Time: time.Now(), Status: http.StatusOK, Plan: extauthz.Plan{Route: "orders"}, Decision: engines.Decision{Engine: "RBAC"}}
}

func TestRecordingAllocatesNothing(t *testing.T) {
	m, result := routedMetrics()
	if allocations := testing.AllocsPerRun(100, func() { m.Record(result) }); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestBucketsAndOddResults(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m Metrics
		m.Record(&extauthz.Result{Time: time.Now().Add(-time.Millisecond), Status: http.StatusRequestEntityTooLarge})
		m.Record(&extauthz.Result{Time: time.Now().Add(-time.Minute), Status: http.StatusForbidden, Cause: cause.Internal, Err: errors.New("panic")})
		m.Record(&extauthz.Result{Time: time.Now(), Status: http.StatusOK, Decision: engines.Decision{Engine: "New"}})
		page := httptest.NewRecorder()
		m.Handler(Process{Ready: func() bool { return true }}).ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/", nil))
		for _, want := range []string{
			`_bucket{le="0.00025"} 1`, `_bucket{le="0.001"} 2`, `_bucket{le="10"} 2`, `_bucket{le="+Inf"} 3`, "duration_seconds_sum 60.001",
			`status="400"} 1`, `{engine="(other)",result="allowed",route="",status="200"} 1`, "internal_errors_total 1",
		} {
			if !strings.Contains(page.Body.String(), want+"\n") {
				t.Errorf("want %s in:\n%s", want, page.Body)
			}
		}
	})
}

func BenchmarkRecord(b *testing.B) {
	m, result := routedMetrics()
	for b.Loop() {
		m.Record(result)
	}
}

type numberedEngine struct {
	engines.AlwaysAllow
	number int
}

func (e numberedEngine) EngineName() string { return fmt.Sprint("E", e.number) }

func TestEngineLabelsAreBoundedAndOutliveTheirEngines(t *testing.T) {
	var m Metrics
	for i := range 20 {
		engine := numberedEngine{number: i}
		m.SetSnapshot(&snapshot.Built{Engines: engines.Union{engine}})
		m.Record(&extauthz.Result{Time: time.Now(), Status: http.StatusOK, Decision: engines.Decision{Engine: engine.EngineName()}})
	}
	page := httptest.NewRecorder()
	m.Handler(Process{Ready: func() bool { return true }}).ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/", nil))
	for engine, count := range map[string]int{"E0": 1, "E13": 1, "(other)": 6} {
		if want := fmt.Sprintf(`{engine=%q,result="allowed",route="",status="200"} %d`, engine, count); !strings.Contains(page.Body.String(), want+"\n") {
			t.Errorf("want %s in:\n%s", want, page.Body)
		}
	}
}
