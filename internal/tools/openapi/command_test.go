package openapi_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/extauthz/load"
	"github.com/kube-extauthz/kube-extauthz/internal/cli"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

const shopDir = "../../../examples/shop/"

func run(t *testing.T, args ...string) (stdout, stderr string, exitCode int) {
	var out, errOut strings.Builder
	exitCode = cli.Run(t.Context(), args, nil, &out, &errOut)
	return out.String(), errOut.String(), exitCode
}

// serve loads a directory as the server does, with warnings as errors.
func serve(t *testing.T, dir string) (status func(user, method, path string) int) {
	t.Helper()
	flags := testkit.TrustHeaders("--strict", "--policy="+dir, "--routes="+filepath.Join(dir, "routes.yaml"))
	service, err := load.Start(t.Context(), load.Config{Flags: flags})
	testkit.Check(t, err)
	t.Cleanup(service.Close)
	return func(user, method, path string) int {
		headers := attributes.Headers{{Name: "x-remote-user", Value: user}}
		return service.Decide(t.Context(), attributes.Request{Method: method, Target: path, Headers: headers}).Status
	}
}

func fromOpenAPI(t *testing.T, file string, more ...string) (stdout, stderr string, exitCode int) {
	t.Helper()
	return run(t, append(testkit.Overriding([]string{"routes", "from-openapi", file, "--api-group=shop.example.com"}, more...), "--namespace-parameter=tenant")...)
}

func TestCommandGivesTheShippedShop(t *testing.T) {
	read := func(name string) []byte { return testkit.Must(os.ReadFile(shopDir + name)) }
	want := string(read("routes.yaml")) + "---\n" + string(read("policy/roles.yaml"))
	asJSON := string(testkit.Must(yaml.YAMLToJSON(read("openapi.yaml"))))
	asUTF16 := testkit.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(string(read("openapi.yaml"))))
	for _, file := range []string{
		shopDir + "openapi.yaml", testkit.File(t, "openapi.json", asJSON), testkit.File(t, "marked.json", "\ufeff"+asJSON), testkit.File(t, "utf16.yaml", asUTF16),
	} {
		if stdout, stderr, code := fromOpenAPI(t, file); stdout != want || stderr != "" || code != 0 {
			t.Errorf("%s: exit %d, %s\n%s", file, code, stderr, stdout)
		}
	}
}

func TestWrittenFilesServe(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	for _, attempt := range []struct {
		flag string
		want int
	}{{"--overwrite=false", 0}, {"--overwrite=false", 2}, {"--overwrite", 0}} {
		if _, stderr, code := fromOpenAPI(t, shopDir+"openapi.yaml", "--output-dir="+dir, attempt.flag); code != attempt.want {
			t.Fatalf("%s: exit %d, want %d: %s", attempt.flag, code, attempt.want, stderr)
		}
	}
	testkit.Write(t, filepath.Join(dir, "bindings.yaml"),
		testkit.Bind("reader", "shop.example.com-reader", "a")+testkit.Bind("writer", "shop.example.com-writer", "a"))
	status := serve(t, dir)
	for _, row := range []struct {
		user, method, path string
		want               int
	}{
		{"nobody", "GET", "/v1/products", 200}, {"nobody", "GET", "/v1/tenants/a/orders", 403},
		{"reader", "GET", "/v1/tenants/a/orders/7", 200}, {"reader", "GET", "/v1/tenants/b/orders/7", 403},
		{"reader", "POST", "/v1/tenants/a/orders/7/refund", 403}, {"writer", "POST", "/v1/tenants/a/orders/7/refund", 200},
		{"writer", "GET", "/v1/tenants/a/orders", 200}, {"writer", "PUT", "/v1/tenants/a/orders/7", 403},
	} {
		if got := status(row.user, row.method, row.path); got != row.want {
			t.Errorf("%+v: got %d", row, got)
		}
	}
}

func TestRolesByTagServe(t *testing.T) {
	document := testkit.File(t, "swagger.yaml", `swagger: "2.0"
basePath: /v1
paths:
  /admin/keys: {get: {tags: [admin]}}
  /tenants/{tenant}/orders: {get: {tags: [orders]}, post: {tags: [orders]}}
  /tenants/{name}/members: {get: {tags: [members]}}
`)
	dir := t.TempDir()
	if _, stderr, code := fromOpenAPI(t, document, "--namespace-parameter=name", "--output-dir="+dir); code != 0 || stderr != "" {
		t.Fatalf("exit %d: %s", code, stderr)
	}
	testkit.Write(t, filepath.Join(dir, "bindings.yaml"), testkit.Bind("orders", "shop.example.com:orders-reader", "")+
		testkit.Bind("reader", "shop.example.com-reader", "")+testkit.Bind("writer", "shop.example.com-writer", "a"))
	policy := []string{"--policy=" + dir, "--routes=" + filepath.Join(dir, "routes.yaml")}
	if stdout, stderr, code := run(t, append([]string{"lint"}, policy...)...); code != 0 {
		t.Errorf("lint: exit %d: %s%s", code, stdout, stderr)
	}
	status := serve(t, dir)
	for _, row := range []struct {
		user, method, path string
		want               int
	}{
		{"orders", "GET", "/v1/tenants/a/orders", 200}, {"orders", "POST", "/v1/tenants/a/orders", 403}, {"orders", "GET", "/v1/admin/keys", 403},
		{"reader", "GET", "/v1/admin/keys", 403}, {"reader", "GET", "/v1/tenants/a/orders", 200}, {"reader", "POST", "/v1/tenants/a/orders", 403},
		{"writer", "POST", "/v1/tenants/a/orders", 200}, {"writer", "GET", "/v1/tenants/a/members", 200}, {"writer", "GET", "/v1/tenants/b/members", 403},
	} {
		if got := status(row.user, row.method, row.path); got != row.want {
			t.Errorf("%+v: got %d", row, got)
		}
	}
}

func TestBadFlagsWriteNothing(t *testing.T) {
	for flag, want := range map[string]string{
		"--api-group=*": "not a DNS name", "--namespace-parameter=tenat": "no path has the parameter {tenat}", "--base-path=/a/../b": "not a plain path",
	} {
		if stdout, stderr, code := fromOpenAPI(t, shopDir+"openapi.yaml", flag); code != 2 || stdout != "" || !strings.Contains(stderr, want) {
			t.Errorf("%s: exit %d, %s%s", flag, code, stderr, stdout)
		}
	}
}
