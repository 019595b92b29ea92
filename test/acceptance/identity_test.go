package acceptance_test

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

type identityCase struct {
	name, principal string
	certificate     *testkit.Certificate
	headers         []string
	// want is "user groups" as the backend gets them, or a status.
	want string
}

func checkIdentities(t *testing.T, server *testkit.Server, cases []identityCase) {
	t.Helper()
	for _, c := range cases {
		for _, form := range []func(string, string, ...string) *authv3.CheckRequest{testkit.Request, testkit.RawRequest} {
			request := form("GET", "/", c.headers...)
			request.Attributes.Source.Principal = c.principal
			if c.certificate != nil {
				request.Attributes.Source.Certificate = c.certificate.Escaped()
			}
			answer := server.Send(request)
			got := answer.Headers["x-remote-user"] + " " + answer.Headers["x-remote-group"]
			if answer.Status != 200 {
				got = strconv.Itoa(answer.Status)
			}
			if got != c.want {
				t.Errorf("%s: got %q (%s), want %q", c.name, got, server.Logged(answer).Reason, c.want)
			}
		}
	}
}

const anonymous = "system:anonymous system:unauthenticated"

func TestEveryIdentitySourceIsOffUntilConfigured(t *testing.T) {
	t.Parallel()
	checkIdentities(t, testkit.Start(t, "--authorization-mode=AlwaysAllow"), []identityCase{{
		name: "all at once", principal: "spiffe://cluster.local/ns/a/sa/b", certificate: testkit.NewCA().Client("carol"),
		headers: append(testkit.As("root", "system:masters"), "authorization: Bearer x"), want: anonymous,
	}})
	checkIdentities(t, testkit.Start(t, "--authorization-mode=AlwaysAllow", "--anonymous-auth=false"), []identityCase{{name: "nobody", want: "401"}})
}

func TestIdentitySourcesInOrder(t *testing.T) {
	t.Parallel()
	ca := testkit.NewCA()
	server := testkit.Start(t, "--authorization-mode=AlwaysAllow",
		"--requestheader-username-headers=X-User", "--requestheader-group-headers=X-Group", `--requestheader-allowed-names=proxy,"CN=a,O=b"`,
		"--client-ca-file", testkit.File(t, "ca.crt", ca.PEM), "--spiffe-trust-domains=cluster.local, other.example", "--spiffe-proxies=none",
		"--token-auth-file", testkit.File(t, "tokens.csv", "secret,tom,1,\"a,system:authenticated\"\n#retired,root,2\n"))
	const workload, token = "spiffe://cluster.local/ns/shop/sa/web", "authorization: Bearer secret"
	carol := ca.Client("carol", "Acme, Inc.")
	clientAuth := []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
	expired := ca.Issue(&x509.Certificate{Subject: pkix.Name{CommonName: "carol"}, ExtKeyUsage: clientAuth, NotAfter: time.Now().Add(-time.Minute)})
	nameless := ca.Issue(&x509.Certificate{URIs: []*url.URL{testkit.Must(url.Parse(workload))}, ExtKeyUsage: clientAuth})

	checkIdentities(t, server, []identityCase{
		{name: "nothing", want: anonymous},
		{"front proxy first", "proxy", carol, []string{"x-user: pat", "x-group: a, b", "x-group: c", token}, "pat a,b,c,system:authenticated"},
		{"a subject as allowed name", "CN=a,O=b", nil, []string{"x-user: pat"}, "pat system:authenticated"},
		{"another client's headers", "proxy2", nil, []string{"x-user: pat", token}, "401"},
		{"headers without a principal", "", nil, []string{"x-user: pat"}, "401"},
		{"two users", "proxy", nil, []string{"x-user: pat", "x-user: root"}, "401"},
		{"groups alone", "", nil, []string{"x-group: system:masters", token}, "tom a,system:authenticated"},
		{"names are escaped", "proxy", nil, []string{"x-user:  é%\tx "}, "%20%C3%A9%25%09x%20 system:authenticated"},
		{"too many groups", "proxy", nil, []string{"x-user: pat", "x-group: " + strings.Repeat("group,", 6000)}, "401"},

		{"certificate before token", "", carol, []string{token}, "carol Acme%2C Inc.,system:authenticated"},
		{"a foreign certificate", workload, testkit.NewCA().Client("carol"), []string{token}, "401"},
		{"an expired certificate", "", expired, nil, "401"},
		{"a server's certificate", "", ca.Server(), nil, "401"},
		{"a certificate that is none", "", &testkit.Certificate{PEM: "x"}, nil, "401"},
		{"a certificate in a header", "", nil, []string{"x-forwarded-client-cert: Cert=" + carol.Escaped()}, anonymous},
		{"no common name", "", nameless, nil, "401"},
		{"no common name, but a token", "", nameless, []string{token}, "tom a,system:authenticated"},

		{"token before SPIFFE", workload, nil, []string{"authorization: bEARER secret"}, "tom a,system:authenticated"},
		{"a wrong token does not fall back", workload, nil, []string{"authorization: Bearer wrong"}, "401"},
		{"an empty token is none", "", nil, []string{"authorization: Bearer "}, "system:anonymous system:unauthenticated"},
		{"a commented-out token", "", nil, []string{"authorization: Bearer #retired"}, "401"},
		{"another scheme", workload, nil, []string{"authorization: Basic secret"}, "401"},
		{"two tokens", "", nil, []string{token, token}, "401"},

		{"a ServiceAccount", workload, nil, nil, "system:serviceaccount:shop:web system:serviceaccounts,system:serviceaccounts:shop,system:authenticated"},
		{"another path", workload + "/x", nil, nil, workload + "/x system:authenticated"},
		{"a second domain", "spiffe://other.example/ns/shop/sa/web", nil, nil, "spiffe://other.example/ns/shop/sa/web system:authenticated"},
		{"a foreign domain", "spiffe://cluster.local.example/ns/shop/sa/web", nil, nil, "401"},
		{"a NUL in the ID", workload + "\x00x", nil, nil, "401"},
		{"no SPIFFE ID", "web.example.com", nil, nil, anonymous},
	})

	removed := server.Send(testkit.Request("GET", "/", "x-group: system:masters", "x_user: root")).Removed
	if !slices.Contains(removed, "x-group") || !slices.Contains(removed, "x_user") {
		t.Errorf("the backend would see a client's identity headers; removed only %v", removed)
	}
}

func TestFrontProxyCertificateIsVerified(t *testing.T) {
	t.Parallel()
	ca := testkit.NewCA()
	server := testkit.Start(t, "--authorization-mode=AlwaysAllow", "--requestheader-username-headers=x-remote-user",
		"--requestheader-allowed-names=CN=proxy", "--requestheader-client-ca-file", testkit.File(t, "ca.crt", ca.PEM))
	pat := testkit.As("pat")
	checkIdentities(t, server, []identityCase{
		{"ours", "CN=proxy", ca.Client("proxy"), pat, "pat system:authenticated"},
		{"ours, named by the certificate alone", "", ca.Client("proxy"), pat, "pat system:authenticated"},
		{"ours, with another name", "CN=other", ca.Client("other"), pat, "401"},
		{"self-made", "CN=proxy", testkit.NewCA().Client("proxy"), pat, "401"},
		{"none", "CN=proxy", nil, pat, "401"},
	})
}

func TestImpersonation(t *testing.T) {
	t.Parallel()
	policy := testkit.ClusterRole("support", `
  {apiGroups: [""], resources: [users], resourceNames: [tom, "system:anonymous", stranger], verbs: [impersonate]},
  {apiGroups: [""], resources: [groups], resourceNames: [a, b], verbs: [impersonate]},
  {apiGroups: [authentication.k8s.io], resources: [uids, userextras/example.com/scope], resourceNames: ["1"], verbs: [impersonate]}`) +
		testkit.ClusterRole("root-page", `{nonResourceURLs: [/], verbs: [get]}`) +
		testkit.Bind("helper", "support", "") + testkit.Bind("helper", "edit", "dev") + testkit.Bind("helper", "root-page", "")
	for _, user := range []string{"tom", "system:anonymous", "system:serviceaccount:dev:web", "system:serviceaccount:prod:web"} {
		policy += testkit.Bind(user, "root-page", "")
	}
	server := testkit.Start(t, testkit.TrustHeaders("--policy", testkit.File(t, "rbac.yaml", policy))...)
	as := func(lines ...string) []string {
		headers := testkit.As("helper", "helpers")
		for _, line := range lines {
			headers = append(headers, "impersonate-"+line)
		}
		return headers
	}
	checkIdentities(t, server, []identityCase{
		{name: "a user", headers: as("user: tom"), want: "tom system:authenticated"},
		{name: "everything", headers: as("user: tom", "group: a", "group: b", "uid: 1", "extra-example.com%2fscope: 1"), want: "tom a,b,system:authenticated"},
		{name: "anonymous", headers: as("user: system:anonymous"), want: anonymous},
		{name: "a ServiceAccount", headers: as("user: system:serviceaccount:dev:web"),
			want: "system:serviceaccount:dev:web system:serviceaccounts,system:serviceaccounts:dev,system:authenticated"},
		{name: "a ServiceAccount elsewhere", headers: as("user: system:serviceaccount:prod:web"), want: "403"},
		{name: "the impersonator's own rights are gone", headers: as("user: stranger"), want: "403"},
		{name: "another group", headers: as("user: tom", "group: a", "group: system:masters"), want: "403"},
		{name: "another uid", headers: as("user: tom", "uid: 2"), want: "403"},
		{name: "another extra", headers: as("user: tom", "extra-other: 1"), want: "403"},
		{name: "without the right", headers: append(testkit.As("tom"), "impersonate-user: helper"), want: "403"},
		{name: "a group without a user", headers: as("group: a"), want: "400"},
		{name: "two users", headers: as("user: tom", "user: tom"), want: "400"},
		{name: "an unknown header", headers: as("user: tom", "role: x"), want: "400"},
	})

	answer := server.Send(testkit.Request("GET", "/", as("user: tom", "extra-example.com%2fscope: 1")...))
	if !slices.Contains(answer.Removed, "impersonate-user") || !slices.Contains(answer.Removed, "impersonate-extra-example.com%2fscope") {
		t.Errorf("removed only %v", answer.Removed)
	}
	if line := server.Logged(answer); line.User != "tom" || line.Impersonator.User != "helper" || line.NonResourceAttributes.Path != "/" || len(line.ImpersonationChecks) != 2 {
		t.Errorf("logged %+v", line)
	}
}
