package console

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
)

// maxProblems bounds each list of problems that the page is sent.
const maxProblems = 100

type served struct {
	table *access.Table
	// since is when the revision last changed.
	since    time.Time
	warnings problem.List
	refusal  error
	teams    []teamStatus
	// serial counts snapshots. A failed reload can take access away and keep the revision.
	serial int
}

type problems struct {
	Lines []string `json:"lines"`
	Total int      `json:"total"`
}

func problemsOf(list problem.List, most int) problems {
	p := problems{Lines: []string{}, Total: len(list)}
	for _, one := range list[:min(len(list), most)] {
		p.Lines = append(p.Lines, one.String())
	}
	return p
}

type reloadFailure struct {
	// Files names the set of files, as the metrics do.
	Files  string    `json:"files"`
	Time   time.Time `json:"time"`
	Errors problems  `json:"errors"`
	// Mended tells that a later load succeeded.
	Mended bool `json:"mended"`
}

// SetSnapshot shows the snapshot that decides from now on. A refusal is why it
// answers every check with 503. Calls must not overlap.
func (c *Console) SetSnapshot(s *snapshot.Built, warnings problem.List, refusal error) {
	next := &served{access.New(s), time.Now(), warnings, refusal, teamsOf(s), 0}
	if last := c.served.Load(); last != nil {
		if next.serial = last.serial + 1; last.table.Revision == s.Revision {
			next.since = last.since
		}
	}
	c.served.Store(next)
}

// reloadFailures holds the last failure of each set of files, the latest first.
type reloadFailures struct {
	mu   sync.Mutex
	list []reloadFailure
}

// SetReloaded shows the errors of the latest load of some files, which has none if it succeeded.
func (c *Console) SetReloaded(files string, errs problem.List) {
	f := &c.failures
	f.mu.Lock()
	defer f.mu.Unlock()
	same := func(failure reloadFailure) bool { return failure.Files == files }
	if len(errs) > 0 {
		f.list = slices.Insert(slices.DeleteFunc(f.list, same), 0, reloadFailure{Files: files, Time: time.Now(), Errors: problemsOf(errs, maxProblems)})
	} else if i := slices.IndexFunc(f.list, same); i >= 0 {
		f.list[i].Mended = true
	}
}

// worst returns the latest failure that is not mended, else the latest, else nil.
func (f *reloadFailures) worst() *reloadFailure {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.list) == 0 {
		return nil
	}
	return new(f.list[max(0, slices.IndexFunc(f.list, func(failure reloadFailure) bool { return !failure.Mended }))])
}

type status struct {
	Revision    string         `json:"revision"`
	Since       time.Time      `json:"since"`
	Modes       []string       `json:"modes"`
	Objects     int            `json:"objects"`
	Routes      int            `json:"routes"`
	DryRun      bool           `json:"dryRun"`
	Warnings    problems       `json:"warnings"`
	Unavailable string         `json:"unavailable,omitempty"`
	Failure     *reloadFailure `json:"reloadFailure,omitempty"`
	Teams       []teamStatus   `json:"teams,omitempty"`
	// Unmapped tells that the platform has no route map, so a URL on a host that is no team's is read as Kubernetes'.
	Unmapped bool `json:"unmapped"`

	EmulatedVersion string `json:"emulatedVersion"`
	// Generation changes whenever answers may have: with a restart, a reload, or the start or end of a window.
	Generation string `json:"generation"`
}

func (c *Console) serveStatus(w http.ResponseWriter, _ *http.Request) {
	now := c.served.Load()
	if now == nil {
		http.Error(w, noPolicy, http.StatusServiceUnavailable)
		return
	}
	s := now.table
	answer := status{
		Revision: s.Revision, Since: now.since, Modes: s.Modes, Objects: s.Loaded, DryRun: s.DryRun, Unmapped: !s.Routes.Maps(""),
		Warnings: problemsOf(now.warnings, maxProblems), Teams: now.teams, Failure: c.failures.worst(), EmulatedVersion: s.EmulatedVersion.String(),
		Generation: fmt.Sprintf("%s.%d.%d", c.instance, now.serial, s.BoundsPassed(time.Now())),
	}
	if s.Routes != nil {
		answer.Routes = len(s.Routes.Routes)
	}
	if now.refusal != nil {
		answer.Unavailable = now.refusal.Error()
	}
	writeJSON(w, answer)
}
