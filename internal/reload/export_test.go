package reload

import (
	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
)

// Steps takes a Reloader without a cluster through its loads one by one, with nothing in the background.
type Steps struct{ *Reloader }

// Apply loads the files and publishes the outcome.
func (s Steps) Apply() (held []string, err error) {
	loaded := s.load(files.NewReader())
	if loaded.served != nil {
		s.serve(loaded, true)
	}
	return loaded.held, loaded.read.Err()
}

// Discard loads the files as the watcher does when they turn out to be changing.
func (s Steps) Discard() *snapshot.Built { return s.load(files.NewReader()).read }
