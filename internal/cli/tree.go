package cli

import (
	"errors"
	"fmt"
	"io/fs"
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
	if o.options.Teams.Dir != "" && o.options.Teams.Path != "" {
		return nil, nil, errors.New("--team NAME=PATH would leave the folders in --teams to count as the platform's: give only one of them, or --team NAME")
	}
	defer showProgress(cmd, func() string { return "loading the policies" })()
	o.pipes(cmd) // Both sides share them.
	before, after = &tree{path: paths[0]}, &tree{path: paths[1]}
	afterErr := make(chan error)
	go func() { afterErr <- after.load(cmd, o, paths, false) }()
	if err := errors.Join(before.load(cmd, o, paths, true), <-afterErr); err != nil {
		return nil, nil, err
	}
	warnOfUnreadTeams(cmd, &o.options, before.Table, after.Table)
	switch team := o.options.Teams.Only; {
	case team == "":
	case before.Team(team) == nil && after.Team(team) == nil:
		err = errNoTeam(after.Table)
	case len(foldersIn(before.Table))+len(foldersIn(after.Table)) == 0:
		err = fmt.Errorf("--team: neither tree has the folder %s", folderOf(&o.options.Teams))
	}
	return before, after, err
}

func (t *tree) load(cmd *cobra.Command, o offline, both []string, warn bool) (err error) {
	options, namesFile := &o.options, false
	options.Policy.Paths = append(slices.Clip(options.Policy.Paths), t.path)
	inTree := func(path string) string {
		if path != "" && !filepath.IsAbs(path) && inEither(both, path) {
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
	teamsInTree := !filepath.IsAbs(options.Teams.Dir) && inEither(both, options.Teams.Dir)
	for _, path := range []*string{&options.Teams.Dir, &options.Teams.Path, &options.Policy.ABACFile, &options.Policy.ConfigFile, &options.Policy.Webhook.ConfigFile} {
		*path = inTree(*path)
	}
	if _, err := os.Stat(options.Teams.Dir); errors.Is(err, fs.ErrNotExist) && teamsInTree && options.Teams.Only == "" {
		options.Teams.Dir = "" // Only the other tree has teams.
	}
	options.Teams.MayLack = true
	options.Identity.InTree = inTree
	options.Policy.Tree = t.path
	if t.Table, err = o.read(cmd.Context()); err != nil {
		return err
	}
	t.empty = !namesFile && o.foundNothing(t.Table)
	return t.Err()
}

func inEither(trees []string, path string) bool {
	return slices.ContainsFunc(trees, func(tree string) bool {
		_, err := os.Stat(filepath.Join(tree, path))
		return err == nil
	})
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
