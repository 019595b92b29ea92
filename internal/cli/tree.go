package cli

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/format/quote"
	"github.com/kube-extauthz/kube-extauthz/internal/routes"
)

// tree is one side of a diff.
type tree struct {
	*access.Table
	path string
	// empty tells that it has nothing to compare.
	empty bool
}

// loadTrees loads both at once, since much of a load runs on one core.
func loadTrees(cmd *cobra.Command, o offline, paths []string) (before, after *tree, err error) {
	defer showProgress(cmd, func() string { return "loading the policies" })()
	o.pipes(cmd) // Both sides share them.
	before, after = &tree{path: paths[0]}, &tree{path: paths[1]}
	afterErr := make(chan error)
	go func() { afterErr <- after.load(cmd, o, paths, false) }()
	return before, after, errors.Join(before.load(cmd, o, paths, true), <-afterErr)
}

func (t *tree) load(cmd *cobra.Command, o offline, both []string, warn bool) (err error) {
	options, namesFile := &o.options, false
	options.Policy.Paths = append(slices.Clip(options.Policy.Paths), t.path)
	inTree := func(path string) string {
		has := func(tree string) bool {
			_, err := os.Stat(filepath.Join(tree, path))
			return err == nil
		}
		if path != "" && !filepath.IsAbs(path) && slices.ContainsFunc(both, has) {
			namesFile = true
			return filepath.Join(t.path, path)
		}
		if path != "" && !strings.HasPrefix(path, routes.PresetPrefix) && warn {
			cmd.PrintErrf("warning: both sides read the same %s, so no change in it can show: give its path inside the two trees\n", quote.Printable(path))
		}
		return path
	}
	options.Routes = slices.Clone(options.Routes)
	for i, path := range options.Routes {
		options.Routes[i] = inTree(path)
	}
	for _, path := range []*string{&options.Teams.Dir, &options.Policy.ABACFile, &options.Policy.ConfigFile, &options.Policy.Webhook.ConfigFile} {
		*path = inTree(*path)
	}
	if _, err := os.Stat(options.Teams.Dir); err != nil && strings.HasPrefix(options.Teams.Dir, filepath.Clean(t.path)) {
		options.Teams.Dir = "" // Only the other tree has teams.
	}
	options.Identity.InTree = inTree
	options.Policy.Tree = t.path
	if t.Table, err = o.read(cmd.Context()); err != nil {
		return err
	}
	t.empty = !namesFile && o.foundNothing(t.Table)
	return t.Err()
}

// warningsOfBoth has a warning once if both trees draw it in the same file, and then where the new tree has it.
func warningsOfBoth(before, after *tree) problem.List {
	inAfter := map[[2]string]bool{}
	for _, p := range after.Problems {
		inAfter[after.keyOf(p)] = true
	}
	onlyBefore := slices.DeleteFunc(slices.Clone(before.Problems), func(p problem.Problem) bool { return inAfter[before.keyOf(p)] })
	return append(onlyBefore, after.Problems...)
}

func (t *tree) keyOf(p problem.Problem) [2]string {
	return [2]string{strings.TrimPrefix(filepath.Clean(p.File), filepath.Clean(t.path)), p.Message}
}
