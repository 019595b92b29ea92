package kubeconfig_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/remote/kubeconfig"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

const secret = "s3cr3t"

func config(cluster, user string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: here
contexts: [{name: here, context: {cluster: remote, user: us}}]
clusters: [{name: remote, cluster: {%s}}]
users:
- {name: us, user: {%s}}
`, cluster, user)
}

func load(path string) (*kubeconfig.Connection, string, problem.List) {
	var problems problem.List
	reader := files.NewReader()
	connection := kubeconfig.Load(reader, path, &problems)
	return connection, reader.Revision(), problems
}

func TestNamedFilesAreReadAndCount(t *testing.T) {
	dir, ca := t.TempDir(), testkit.NewCA()
	client := ca.Client("us")
	content := map[string]string{"ca.pem": ca.PEM, "tls/cert.pem": client.PEM, "tls/key.pem": client.KeyPEM, "token": secret + "\n"}
	for name, text := range content {
		testkit.Write(t, filepath.Join(dir, name), text)
	}
	path := testkit.Write(t, filepath.Join(dir, "kubeconfig"), config(
		`server: "https://localhost/authorize", certificate-authority: ca.pem, proxy-url: "socks5://localhost:1080"`,
		"client-certificate: tls/cert.pem, client-key: tls/key.pem, token: older, tokenFile: "+filepath.Join(dir, "token")))

	last, revision, problems := load(path)
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	c := last.Config
	if c.Host != "https://localhost/authorize" || c.BearerToken != secret ||
		string(c.CAData) != ca.PEM || string(c.CertData) != client.PEM || string(c.KeyData) != client.KeyPEM {
		t.Errorf("got %v", c)
	}
	if names := c.CAFile + c.CertFile + c.KeyFile + c.BearerTokenFile; names != "" {
		t.Errorf("client-go is left to read %s", names)
	}
	if proxy := testkit.Must(c.Proxy(new(http.Request))); proxy.Host != "localhost:1080" {
		t.Errorf("the proxy is %v", proxy)
	}
	if again, _, _ := load(path); again.Digest != last.Digest {
		t.Error("the digest changed, and no file did")
	}
	for name, text := range content {
		testkit.Write(t, filepath.Join(dir, name), text+"\n")
		next, nextRevision, _ := load(path)
		if next.Digest == last.Digest {
			t.Errorf("a change to %s went unnoticed", name)
		}
		if changed := nextRevision != revision; changed != (name == "ca.pem") {
			t.Errorf("%s: the revision changed: %t, but only whom we trust is part of it", name, changed)
		}
		last, revision = next, nextRevision
	}
}

func TestWindowsEncodings(t *testing.T) {
	for name, encode := range map[string]func(string) (string, error){
		"UTF-8 with BOM": unicode.UTF8BOM.NewEncoder().String,
		"UTF-16":         unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String,
	} {
		dir := t.TempDir()
		write := func(name, text string) string {
			return testkit.Write(t, filepath.Join(dir, name), testkit.Must(encode(strings.ReplaceAll(text, "\n", "\r\n"))))
		}
		write("ca.pem", testkit.NewCA().PEM)
		write("token", secret+"\n")
		got, _, problems := load(write("kubeconfig", config(`server: "https://localhost", certificate-authority: ca.pem`, "tokenFile: token")))
		if len(problems) > 0 || got.Config.BearerToken != secret {
			t.Errorf("%s: %v, %v", name, got, problems)
		}
	}
}

func TestExecCommandIsRelativeToTheFile(t *testing.T) {
	path := testkit.File(t, "kubeconfig", config(`server: "https://localhost"`,
		"exec: {apiVersion: client.authentication.k8s.io/v1, command: ./login, interactiveMode: Never}"))
	got, _, problems := load(path)
	if len(problems) > 0 || got.Config.ExecProvider.Command != filepath.Join(filepath.Dir(path), "login") {
		t.Errorf("%v, %v", got, problems)
	}
}

func TestProblemsNameTheFileAndNoCredential(t *testing.T) {
	const server, token = `server: "https://localhost"`, "token: " + secret
	good, encoded := config(server, token), base64.StdEncoding.EncodeToString([]byte(secret))
	for _, c := range []struct{ text, want string }{
		{"", "kubeconfig: the kubeconfig is empty"},
		{secret, "kubeconfig: not a kubeconfig"},
		{strings.Replace(good, "kind: Config", "kind: Pod", 1), "kubeconfig: not a kubeconfig"},
		{config(server, "token: *"+secret), "kubeconfig:7:28: the kubeconfig is not valid YAML"},
		{config(server, "token: ["+secret+"]"), "token: expected string, found array"},
		{config(server, "client-key-data: "+secret+"!"), "illegal base64"},
		{good + "- {name: us, user: {" + token + "}}\n", `kubeconfig:8:10: users: the name "us" is used twice`},
		{strings.Replace(good, "current-context: here", "", 1), "current-context is required"},
		{strings.Replace(good, "current-context: here", "current-context: there", 1), `no context "there"`},
		{strings.Replace(good, "cluster: remote", "cluster: far", 1), `no cluster "far"`},
		{strings.Replace(good, "user: us", "user: them", 1), `warning: context "here": there is no user "them"`},
		{config("", token), "server: expected a URL"},
		{config(`server: "https://us:`+secret+`@local host/"`, ""), "server: expected a URL"},
		{config(server+`, proxy-url: "ftp://us:`+secret+`@localhost"`, ""), "proxy-url: expected"},
		{config(`server: "http://localhost"`, token), "warning: the server is not https"},
		{config(server+", certificate-authority: absent.pem", token), "absent.pem: the certificate-authority of"},
		{config(server+", certificate-authority: blank", token), "is empty"},
		{config(server+", certificate-authority: blank, certificate-authority-data: "+encoded, token), "both given"},
		{config(server+", certificate-authority-data: "+encoded, token), "root certificates"},
		{config(server, "client-certificate-data: "+encoded+", client-key-data: "+encoded), "PEM"},
		{config(server, "tokenFile: blank"), "is empty"},
		{config(server, `token: "`+secret+`\nmore"`), "line break"},
		{config(server, token+", username: us, password: "+secret), "more than one authentication method"},
	} {
		dir := t.TempDir()
		testkit.Write(t, filepath.Join(dir, "blank"), "\n")
		got, _, problems := load(testkit.Write(t, filepath.Join(dir, "kubeconfig"), c.text))
		text := problems.Error()
		if !strings.HasPrefix(text, dir) || !strings.Contains(text, c.want) || strings.Contains(text, secret) || strings.Contains(text, encoded) {
			t.Errorf("%s\ngot  %s\nwant %s", c.text, text, c.want)
		}
		if failed := len(problems.Errors()) > 0; failed != (got == nil) {
			t.Errorf("%s\ngave %v with %v", c.text, got, problems)
		}
	}
}

func TestInCluster(t *testing.T) {
	dir, ca := t.TempDir(), testkit.NewCA()
	expectError := func(want string) {
		t.Helper()
		var problems problem.List
		if got := kubeconfig.InCluster(files.NewReader(), dir, &problems); got != nil || !strings.Contains(problems.Error(), want) {
			t.Errorf("got %v, %v; want %s", got, problems, want)
		}
	}
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	expectError("not in a cluster")

	t.Setenv("KUBERNETES_SERVICE_HOST", "::1")
	t.Setenv("KUBERNETES_SERVICE_PORT", "6443")
	testkit.Write(t, filepath.Join(dir, "token"), secret)
	expectError("ca.crt")

	testkit.Write(t, filepath.Join(dir, "ca.crt"), ca.PEM)
	var problems problem.List
	got := kubeconfig.InCluster(files.NewReader(), dir, &problems)
	if got == nil || got.Config.Host != "https://[::1]:6443" || got.Config.BearerToken != secret || string(got.Config.CAData) != ca.PEM {
		t.Errorf("got %v, %v", got, problems)
	}
}
