package acceptance_test

import (
	"context"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

const repository = "../.."

var (
	shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")
	link       = regexp.MustCompile(`\]\(([^):]*)\)`)
	heading    = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInSlug  = regexp.MustCompile(`[^a-z0-9_ -]`)
	flagName   = regexp.MustCompile(`(?m)^ +(?:-\w, )?(--[a-z-]+)`)
)

// pagePrelude makes a page's commands fit for a test: make has its own tests,
// a pause for the server lasts until it is ready, and no server outlives the page.
const pagePrelude = `
make() { :; }
sleep() { for _ in $(seq 600); do kube-extauthz healthcheck >/dev/null && return; command sleep 0.05; done; return 1; }
trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT
`

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	testkit.Check(t, err)
	return string(text)
}

func TestTheCommandsInTheDocsRun(t *testing.T) {
	t.Parallel()
	pages := append(testkit.Must(filepath.Glob(repository+"/docs/guides/*.md")), repository+"/README.md", repository+"/docs/tools.md")
	for _, page := range pages {
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			script := pagePrelude
			for _, block := range shellBlock.FindAllStringSubmatch(read(t, page), -1) {
				script += block[1]
			}
			if !strings.Contains(strings.TrimPrefix(script, pagePrelude), "kube-extauthz ") {
				t.Fatal("the page has no command")
			}
			dir, program := t.TempDir(), testkit.Command(t)
			testkit.Check(t, os.CopyFS(filepath.Join(dir, "examples"), os.DirFS(repository+"/examples")))
			testkit.Check(t, os.Mkdir(filepath.Join(dir, "bin"), 0o755))
			testkit.Check(t, os.Symlink(program.Path, filepath.Join(dir, "bin", "kube-extauthz")))

			ctx, cancel := context.WithTimeout(t.Context(), 2*testkit.Patience)
			defer cancel()
			cmd := exec.CommandContext(ctx, "bash", "-ex", "-c", script)
			cmd.Dir, cmd.WaitDelay = dir, testkit.Patience
			cmd.Env = append(program.Env, "PATH="+filepath.Join(dir, "bin")+":"+os.Getenv("PATH"), "TMPDIR="+dir,
				"KUBE_EXTAUTHZ_GRPC_ADDR=unix:grpc", "KUBE_EXTAUTHZ_ADDR=unix:grpc", "KUBE_EXTAUTHZ_ADMIN_ADDR=unix:admin")
			if output, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("%v:\n%s", err, output)
			}
		})
	}
}

func allPages(t *testing.T) []string {
	pages := testkit.Must(filepath.Glob(repository + "/*.md"))
	testkit.Check(t, filepath.WalkDir(repository+"/docs", func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".md" {
			pages = append(pages, path)
		}
		return err
	}))
	return pages
}

func TestLinksInTheDocsLeadSomewhere(t *testing.T) {
	t.Parallel()
	for _, page := range allPages(t) {
		for _, match := range link.FindAllStringSubmatch(read(t, page), -1) {
			name, anchor, _ := strings.Cut(match[1], "#")
			path := page
			if name != "" {
				path = filepath.Join(filepath.Dir(page), name)
			}
			if _, err := os.Stat(path); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(read(t, path), -1), func(title []string) bool {
				return strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-") == anchor
			}) {
				t.Errorf("%s: no heading for %s", page, match[1])
			}
		}
	}
}

func TestEveryFlagOfTheServerIsInTheDocs(t *testing.T) {
	t.Parallel()
	var docs strings.Builder
	for _, page := range allPages(t) {
		docs.WriteString(read(t, page))
	}
	help, _ := command(t, "serve", "--help")
	flags := flagName.FindAllStringSubmatch(string(help), -1)
	for _, flag := range flags {
		if flag[1] != "--help" && !strings.Contains(docs.String(), "`"+flag[1]) {
			t.Errorf("%s is not in the docs", flag[1])
		}
	}
	if len(flags) < 30 {
		t.Errorf("found only %d flags in:\n%s", len(flags), help)
	}
}
