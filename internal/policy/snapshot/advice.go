package snapshot

import (
	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/remote/kubeconfig"
	"github.com/kube-extauthz/kube-extauthz/internal/source/abacfile"
	"github.com/kube-extauthz/kube-extauthz/internal/source/manifest"
)

// Advice is about files that load, but may not mean what their author does. It
// is apart from Problems, which stop a server that runs with --strict.
type Advice struct {
	Spelling, Expiry problem.List
}

// adviseOf reads a file again, and leaves its faults to the load.
func (l *load) adviseOf(path string, advise func(file string, text []byte, into *problem.List)) {
	if path == "" || !l.options.Advise {
		return
	}
	if text, err := l.reader.Unversioned(path); err == nil {
		advise(path, text, &l.advice.Spelling)
	}
}

// advise completes the advice that the load has gathered.
func (l *load) advise() {
	o := l.options
	l.advice.Spelling = append(l.advice.Spelling, l.objects.Misspellings...)
	l.adviseOf(o.Policy.ABACFile, func(file string, text []byte, into *problem.List) {
		for chunk := range abacfile.Lines(file, text) {
			for _, root := range chunk.Parse(new(problem.List)) {
				root.CheckSpelling(into)
			}
		}
	})
	l.adviseOf(o.Policy.ConfigFile, document.CheckFileSpelling)
	l.adviseOf(o.Routes, document.CheckFileSpelling)
	l.adviseOf(o.Cluster.Kubeconfig, kubeconfig.Check)
	for _, root := range o.Policy.Paths {
		manifest.WarnOfMisnamed(l.reader, root, &l.advice.Spelling)
	}
	l.advice.Spelling = l.advice.Spelling.Sorted()
}
