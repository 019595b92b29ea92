package starter

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/format/quote"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/settings"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
	"github.com/kube-extauthz/kube-extauthz/internal/source/manifest"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/bootstrap"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/openapi"
)

// The two users of a new Folder.
const (
	Reader = "reader"
	Writer = "writer"
)

// RBACFile has a new Folder's roles and bindings.
const RBACFile = PolicyDir + "/rbac.yaml"

var (
	//go:embed service/routes.yaml
	pathRoutes string
	//go:embed service/roles.yaml
	pathRoles string
	//go:embed service/tests.yaml
	pathTests string
)

const upText = `# The service that "kube-extauthz up" protects.
upstream: %q
# For a service that speaks gRPC:
# http2: true
# For one that takes a POST's method from a _method field, as Rails and Laravel do:
# methodInBody: true
`

const bindingText = `apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: %[1]ss}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[2]s}
subjects:
- {kind: User, name: %[1]s}
`

const bindingsComment = `# A binding gives a role to callers. To add a caller, make a key where you ran init,
# and add a line for its name to the subjects below. To remove one, delete its key's file.
#   kube-extauthz keys create NAME --output-dir %s
`

const testsHeading = `# The answers that you expect. Run "kube-extauthz test" in this folder.
apiVersion: kube-extauthz.github.io/v1
kind: PolicyTest
`

// Service is what a new Folder is made from.
type Service struct {
	Upstream bootstrap.Address
	// ReaderKey and WriterKey are APIKey manifests.
	ReaderKey, WriterKey string
	// API is nil for roles that cover every path.
	API *openapi.Files
}

// Write is the package's Write for a Folder.
func (s *Service) Write(ctx context.Context, dir string) ([]string, error) {
	if s.API == nil {
		return write(dir, s.files(dir, pathRoutes, pathRoles, pathTests))
	}
	tests, err := s.testsOfAPI(ctx)
	if err != nil {
		return nil, err
	}
	return write(dir, s.files(dir, s.API.Routes, s.API.Roles, tests))
}

// files takes roles that start with the reader's and the writer's.
func (s *Service) files(dir, routes, roles, tests string) []file {
	defined := new(manifest.Loader).Parse("", []byte(roles)).RBAC.Roles
	rbac := roles + "---\n" + fmt.Sprintf(bindingsComment, quote.Printable(bootstrap.ShellWord(Folder(dir).Path(KeysDir)))) +
		fmt.Sprintf(bindingText, Reader, defined[0].Name) + "---\n" + fmt.Sprintf(bindingText, Writer, defined[1].Name)
	const keyComment = "# Only the key's hash is here. Delete this file to revoke the key.\n"
	return []file{
		{UpFile, 0o644, fmt.Appendf(nil, upText, s.Upstream)},
		{RoutesFile, 0o644, []byte(routes)},
		{TestsFile, 0o644, []byte(testsHeading + tests)},
		{PolicyDir, fs.ModeDir | 0o755, nil},
		{RBACFile, 0o644, []byte(rbac)},
		{KeysDir, fs.ModeDir | 0o755, nil},
		{KeysDir + "/" + Reader + ".yaml", 0o644, []byte(keyComment + s.ReaderKey)},
		{KeysDir + "/" + Writer + ".yaml", 0o644, []byte(keyComment + s.WriterKey)},
	}
}

// testsOfAPI loads a draft of the folder, since only the policy can tell which operations each role has.
func (s *Service) testsOfAPI(ctx context.Context) (_ string, err error) {
	dir, err := os.MkdirTemp("", "kube-extauthz-")
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if _, err := write(dir, s.files(dir, s.API.Routes, s.API.Roles, "")); err != nil {
		return "", err
	}
	var options snapshot.Options
	settings.AddPolicy(pflag.NewFlagSet("", pflag.ContinueOnError), &options) // For the defaults.
	options.Policy.Paths, options.Routes = []string{Folder(dir).Path(PolicyDir)}, []string{Folder(dir).Path(RoutesFile)}
	builder, err := snapshot.NewBuilder(options)
	if err != nil {
		return "", err
	}
	defer builder.Close()
	built, err := builder.Load(ctx)
	if err == nil {
		err = built.Err()
	}
	if err != nil {
		return "", err
	}
	var tests strings.Builder
	tests.WriteString("tests:\n")
	for _, e := range Examples(ctx, access.New(built)) {
		fmt.Fprintf(&tests, "- {as: %q, request: %q, expect: %d}\n", e.User, e.Method+" "+e.Path, e.Status)
	}
	return tests.String(), nil
}
