// Package starter is what "init" writes: a Folder that protects one service, or an example with a Compose stack.
package starter

import (
	"crypto/rand"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"strings"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/kube-extauthz/kube-extauthz/internal/tools/bootstrap"
)

//go:embed files
var embedded embed.FS

//go:embed files/README.md
var readme string

// file is a directory if its mode says so.
type file struct {
	path    string
	mode    fs.FileMode
	content []byte
}

// exampleFiles returns each directory before what is in it.
func exampleFiles() []file {
	envoy, err := bootstrap.Generate(bootstrap.Options{Shape: bootstrap.Compose})
	utilruntime.Must(err)
	all := []file{
		{"envoy", fs.ModeDir | 0o755, nil},
		{"envoy/envoy.yaml", 0o644, []byte(envoy)},
		{".gitignore", 0o644, []byte("/.env\n/tokens.csv\n/image/kube-extauthz\n")},
		// Windows has no ids, and gives -1.
		{".env", 0o644, fmt.Appendf(nil, "# The owner of tokens.csv, as a container sees it. With rootless Docker that is 0:0.\nTOKENS_OWNER=%d:%d\n",
			orNonRoot(os.Getuid()), orNonRoot(os.Getgid()))},
		{"tokens.csv", 0o600, fmt.Appendf(nil, "%s,reader,1,readers\n%s,writer,2,writers\n", rand.Text(), rand.Text())},
	}
	utilruntime.Must(fs.WalkDir(embedded, "files", func(path string, entry fs.DirEntry, err error) error {
		switch name, below := strings.CutPrefix(path, "files/"); {
		case err != nil || !below:
		case entry.IsDir():
			all = append(all, file{name, fs.ModeDir | 0o755, nil})
		default:
			all = append(all, file{name, 0o644, nil})
			all[len(all)-1].content, err = embedded.ReadFile(path)
		}
		return err
	}))
	return all
}

func orNonRoot(id int) int {
	if id < 0 {
		return 65532
	}
	return id
}

// Step is commands to run in the starter's directory.
type Step struct {
	Title    string   `json:"title"`
	Commands []string `json:"commands"`
}

// Steps returns the README's commands under their headings.
func Steps() []Step {
	var steps []Step
	inCode := false
	for line := range strings.SplitSeq(readme, "\n") {
		line = strings.TrimSpace(line)
		switch title, isHeading := strings.CutPrefix(line, "## "); {
		case isHeading:
			steps = append(steps, Step{Title: title})
		case strings.HasPrefix(line, "```"):
			inCode = !inCode
		case inCode:
			steps[len(steps)-1].Commands = append(steps[len(steps)-1].Commands, line)
		}
	}
	return steps
}
