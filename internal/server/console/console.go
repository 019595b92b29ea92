// Package console is a read-only web page for policy authors, and pprof.
//
// It has no sign-in: whoever can connect can read the policy. So it is served
// on loopback only, and keeps out the other sites that a browser there visits.
package console

import (
	"crypto/rand"
	"embed"
	"io/fs"
	"net/http"
	"net/http/pprof"
	"sync/atomic"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

//go:embed assets
var assets embed.FS

// Console holds what the page shows. It is safe for concurrent use.
type Console struct {
	// Recent takes the decision log's lines.
	Recent Recent

	// instance tells this run of the server from the one before it, at the same address.
	instance string
	served   atomic.Pointer[served]
	failures reloadFailures
	// turn is held during an analysis, so that the console takes one core at most from the checks.
	turn chan struct{}
}

// New returns a console that has no policy yet.
func New() *Console { return &Console{instance: rand.Text(), turn: make(chan struct{}, 1)} }

// Handler serves the page, its API and pprof.
func (c *Console) Handler() http.Handler {
	page, err := fs.Sub(assets, "assets")
	utilruntime.Must(err)
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(page))
	mux.HandleFunc("GET /api/status", c.serveStatus)
	mux.HandleFunc("GET /api/decisions", c.serveDecisions)
	mux.Handle("POST /api/explain", analyze(c, explainRecorded))
	mux.Handle("POST /api/try", analyze(c, explainTrial))
	mux.Handle("POST /api/can-i", analyze(c, canI))
	mux.Handle("POST /api/who-can", analyze(c, whoCan))
	mux.Handle("POST /api/where-can", analyze(c, whereCan))
	mux.Handle("POST /api/holdings", analyze(c, holdingsOf))
	mux.Handle("POST /api/matrix", analyze(c, overview))
	mux.HandleFunc("GET /debug/pprof/", pprof.Index)
	mux.HandleFunc("GET /debug/pprof/cmdline", pprof.Cmdline)
	mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	mux.HandleFunc("GET /debug/pprof/symbol", pprof.Symbol)
	mux.HandleFunc("POST /debug/pprof/symbol", pprof.Symbol)
	return guard(mux)
}
