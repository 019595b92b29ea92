package acceptance_test

import (
	"fmt"
	"os/exec"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

const module = "github.com/kube-extauthz/kube-extauthz/"

var goBlock = regexp.MustCompile("(?s)```go\n(.*?)```")

// importable are the packages that an example may name.
var importable = []string{
	"context", "errors", "fmt", "log", "net", "net/http", "time",
	module + "attributes", module + "extauthz", module + "extauthz/load", module + "policies", module + "engines",
	module + "engines/abac", module + "engines/deny", module + "engines/grant",
	module + "engines/node", module + "engines/rbac", module + "engines/webhook",
}

// readersOwn declares what the examples leave to the reader's program.
const readersOwn = `
var (
	ctx                        context.Context
	service                    *load.Service
	yourHandler                http.Handler
	yourAuthenticator          extauthz.Authenticator
	method, host, pathAndQuery string
	headers                    attributes.Headers
	answer                     func(status int, headers attributes.Headers, body []byte) error
	forward                    func(set attributes.Headers, remove []string) error
)
`

// Each example is the body of a function that returns an error. The file is outside the
// repository, so it can import no internal package.
func TestTheGoExamplesInTheDocsCompile(t *testing.T) {
	t.Parallel()
	const page = "docs/go-api.md"
	text := read(t, path.Join(repository, page))
	blocks := goBlock.FindAllStringSubmatchIndex(text, -1)
	if len(blocks) == 0 {
		t.Fatalf("%s has no Go example", page)
	}
	code := readersOwn
	for _, block := range blocks {
		start, end := block[2], block[3]
		line := 1 + strings.Count(text[:start], "\n")
		code += fmt.Sprintf("func _() error {\n//line /%s:%d\n%s\nreturn nil\n}\n", page, line, text[start:end])
	}
	source := "package examples\n"
	for _, name := range importable {
		if regexp.MustCompile(`[^\w.]` + path.Base(name) + `\.[A-Z]`).MatchString(code) {
			source += fmt.Sprintf("import %q\n", name)
		}
	}

	build := exec.CommandContext(t.Context(), "go", "build", testkit.File(t, "examples.go", source+code))
	if output, err := build.CombinedOutput(); err != nil {
		t.Errorf("%v:\n%s", err, output)
	}
}
