package guard_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/guard"
)

func TestAPanicIsHandledBeforeItsGoroutineCountsAsDone(t *testing.T) {
	var got error
	guard.OnPanic(func(err error) { got = err })
	var group guard.Group
	group.Go(func() { panic("a bug") })
	if group.Wait(); got == nil || !strings.Contains(got.Error(), "a bug") || !strings.Contains(got.Error(), "guard_test.go") {
		t.Errorf("got %v", got)
	}
}

func TestTheModuleStartsNoGoroutineWithoutTheGuard(t *testing.T) {
	const ours = `{{if and .Module .Module.Main (ne .Name "guard")}}{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}{{end}}`
	list, err := exec.Command("go", "list", "-deps", "-f", ours, "../server/inenvoy").Output()
	if err != nil || len(list) == 0 {
		t.Fatalf("go list: %v", err)
	}
	binding, _ := filepath.Glob("../../cmd/kube-extauthz-module/*.go")
	starters := regexp.MustCompile(`^(sync\.WaitGroup|errgroup\.\w+|(time|context)\.AfterFunc|runtime\.(SetFinalizer|AddCleanup)|wait\.(Start\w*|Group))$`)
	positions := token.NewFileSet()
	for _, path := range append(strings.Split(strings.TrimSpace(string(list)), "\n"), binding...) {
		file, err := parser.ParseFile(positions, path, nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		ast.Inspect(file, func(node ast.Node) bool {
			unguarded := false
			switch node := node.(type) {
			case *ast.GoStmt:
				unguarded = true
			case *ast.CallExpr:
				if len(node.Args) > 0 && strings.HasPrefix(types.ExprString(node.Args[len(node.Args)-1]), "guard.Func(") {
					return false
				}
			case *ast.SelectorExpr:
				unguarded = starters.MatchString(types.ExprString(node))
			case *ast.FuncDecl:
				if node.Doc != nil && strings.HasPrefix(node.Doc.List[len(node.Doc.List)-1].Text, "//export ") {
					first, ok := node.Body.List[0].(*ast.DeferStmt)
					unguarded = !ok || types.ExprString(first.Call) != "guard.Catch()"
				}
			}
			if unguarded {
				t.Errorf("%s: a panic here would abort Envoy: use package guard", positions.Position(node.Pos()))
			}
			return true
		})
	}
}
