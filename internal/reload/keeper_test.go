package reload_test

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rs/zerolog"
	"github.com/spf13/pflag"
	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/extauthz"
	"github.com/kube-extauthz/kube-extauthz/internal/authn"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/review"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/settings"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
	"github.com/kube-extauthz/kube-extauthz/internal/reload"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

const broken = "kind: [Role"

// kept is a directory of files under a Reloader.
type kept struct {
	t        *testing.T
	dir      string
	reloader reload.Steps
	service  extauthz.Service
	log      testkit.Output
	served   *snapshot.Built
	heldBack []string
}

// keep takes the options, which it gives the policy in "policy/", and the first files.
func keep(t *testing.T, options func(path func(string) string) snapshot.Options, namesAndTexts ...string) *kept {
	k := &kept{t: t, dir: t.TempDir()}
	o := options(k.path)
	o.Policy.Paths = append(o.Policy.Paths, k.path("policy"))
	if o.Policy.Modes == nil {
		o.Policy.Modes = []string{"RBAC"}
	}
	k.reloader.Reloader = testkit.Must(reload.New(reload.Options{
		Sources: o, Log: zerolog.New(&k.log), Reloaded: func(reload.Files, problem.List) {},
		Publish: func(next *snapshot.Built) {
			k.served = next
			testkit.Check(t, k.service.Publish(next.Snapshot))
		},
	}))
	t.Cleanup(k.reloader.Close)
	k.loads(namesAndTexts...)
	return k
}

func (k *kept) path(name string) string { return filepath.Join(k.dir, name) }

func (k *kept) reload(namesAndTexts []string) (err error) {
	for i := 0; i < len(namesAndTexts); i += 2 {
		testkit.Write(k.t, k.path(namesAndTexts[i]), namesAndTexts[i+1])
	}
	k.heldBack, err = k.reloader.Apply()
	return err
}

func (k *kept) loads(namesAndTexts ...string) {
	k.t.Helper()
	testkit.Check(k.t, k.reload(namesAndTexts))
}

func (k *kept) fails(namesAndTexts ...string) {
	k.t.Helper()
	revision := k.served.Revision
	if err := k.reload(namesAndTexts); err == nil || k.served.Revision != revision {
		k.t.Fatalf("got %v and revision %s, want an error and still %s", err, k.served.Revision, revision)
	}
}

// decide takes a token or a certificate.
func (k *kept) decide(credential, target string) *extauthz.Result {
	request := attributes.Request{Method: http.MethodGet, Target: target}
	if strings.HasPrefix(credential, "-----BEGIN") {
		request.Certificate = credential
	} else if credential != "" {
		request.Headers = attributes.Headers{{Name: "authorization", Value: "Bearer " + credential}}
	}
	return k.service.Decide(k.t.Context(), request)
}

func (k *kept) review(token, resource, question string, answer any) (status int) {
	request, response := httptest.NewRequest(http.MethodPost, "/apis/authorization.k8s.io/v1/"+resource, strings.NewReader(question)), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+token)
	k.service.ReviewHandler().ServeHTTP(response, request)
	testkit.Check(k.t, json.Unmarshal(response.Body.Bytes(), answer))
	return response.Code
}

// expect asks for the pods of a namespace. It wants "USER GROUP...", or a status.
func (k *kept) expect(credential, namespace, want string) {
	k.t.Helper()
	result := k.decide(credential, "/api/v1/namespaces/"+namespace+"/pods")
	got := fmt.Sprint(result.Status)
	if result.Status == http.StatusOK {
		got = strings.TrimSuffix(strings.Join(append([]string{result.User.Name}, result.User.Groups...), " "), " "+attributes.AllAuthenticated)
	}
	if got != want {
		k.t.Errorf("%.20s in %s: got %s (%s), want %s", credential, namespace, got, result.Decision.Reason, want)
	}
}

func bindGroup(group, namespace string) string {
	return strings.Replace(testkit.Bind(group, "view", namespace), "kind: User", "kind: Group", 1)
}

func denyGroup(group, more string) string {
	return fmt.Sprintf("---\n{apiVersion: kube-extauthz.github.io/v1, kind: DenyRule, metadata: {name: %s}, "+
		"spec: {subjects: [{kind: Group, name: %[1]s}], rules: [{apiGroups: [''], resources: [pods], verbs: [list]}]%s}}\n", group, more)
}

// identityOf reads identity flags. Anonymous callers are refused.
func identityOf(args ...string) (o authn.Options) {
	flags := pflag.NewFlagSet("", pflag.PanicOnError)
	settings.AddIdentity(flags, &o)
	_ = flags.Parse(args)
	o.Anonymous = false
	return o
}

func reviewedBy(kubeconfig string) authn.Options {
	return identityOf("--authentication-token-webhook-config-file", kubeconfig, "--authentication-token-webhook-version=v1")
}

func withTokens(path func(string) string) snapshot.Options {
	return snapshot.Options{Identity: identityOf("--token-auth-file", path("tokens.csv"))}
}

var everyoneInOpen = bindGroup(attributes.AllAuthenticated, "open")

func TestUnderABrokenManifestTokensOnlyLoseAccess(t *testing.T) {
	policy := everyoneInOpen + bindGroup("ops", "prod") + denyGroup("barred", "")
	k := keep(t, withTokens, "policy/a.yaml", policy, "tokens.csv",
		"stays,ann,1\nrevoked,bob,2\nold,cy,3,ops\ngains,di,4\nloses,ed,5,\"dev,ops\"\nmoves,flo,6\nfreed,gus,7,barred\nbarred,hal,8\n")
	next := "stays,ann,1\nrotated,cy,3,ops\ngains,di,4,ops\nloses,ed,5,dev\nmoves,ann,1\nfreed,gus,7\nbarred,hal,8,barred\nnew,ivy,9\nwider,ann,1,ops\n"
	k.fails("policy/a.yaml", broken, "tokens.csv", next)
	check := func() {
		k.expect("stays", "open", "ann")
		k.expect("rotated", "prod", "cy ops")
		k.expect("gains", "open", "di")
		k.expect("gains", "prod", "403")
		k.expect("loses", "open", "ed dev")
		k.expect("loses", "prod", "403")
		k.expect("freed", "open", "403")
		k.expect("barred", "open", "403")
		for _, token := range []string{"revoked", "old", "moves", "new", "wider"} {
			k.expect(token, "open", "401")
		}
	}
	check()
	// What was revoked does not come back when the token file breaks too.
	k.fails("tokens.csv", "stays;ann;1")
	check()

	k.loads("policy/a.yaml", policy, "tokens.csv", next)
	k.expect("new", "open", "ivy")
	k.expect("gains", "prod", "di ops")
	k.expect("freed", "open", "gus")
}

func TestUnderABrokenManifestANewTokenNeedsAKnownUserUIDAndGroups(t *testing.T) {
	k := keep(t, withTokens, "policy/a.yaml", everyoneInOpen, "tokens.csv", "ci,ci,1\nann1,ann,2\nann2,ann,2\nbob,bob,3\ncy,cy,4,dev\n")
	k.fails("policy/a.yaml", broken, "tokens.csv",
		"ci,ci,1\nextra,ci,1\nann1,ann,2\nann3,ann,2\nbob1,bob,3\nbob2,bob,0\ncy,cy,4\ncy1,cy,4,dev\ncy2,cy,4\n")
	for token, want := range map[string]string{
		"ci": "ci", "extra": "ci", "ann1": "ann", "ann2": "401", "ann3": "ann", "bob1": "bob", "bob2": "401", "cy": "cy", "cy1": "cy dev", "cy2": "401",
	} {
		k.expect(token, "open", want)
	}
}

func TestEachVersionsConditionsReadItsOwnUser(t *testing.T) {
	k := keep(t, withTokens, "tokens.csv", "loses,ann,1,\"all,guest\"\ngains,bob,2,all\nrenumbered,cy,3,all\nreordered,di,4,\"all,dev\"\n",
		"policy/a.yaml", everyoneInOpen+denyGroup("all", `, condition: "'guest' in request.groups || request.uid == '0'"`))
	k.expect("loses", "open", "403")
	k.expect("gains", "open", "bob all")
	k.fails("policy/b.yaml", broken, "tokens.csv", "loses,ann,1,all\ngains,bob,2,\"all,guest\"\nrenumbered,cy,0,all\nreordered,di,4,\"dev,all\"\n")
	for token, want := range map[string]string{"loses": "403", "gains": "403", "renumbered": "403", "reordered": "di all dev"} {
		k.expect(token, "open", want)
	}
}

func TestBesideABrokenTokenFileThePolicyOnlyTakesAway(t *testing.T) {
	const tokens = "a,ann,1\nb,bob,2,guests\n"
	k := keep(t, withTokens, "tokens.csv", tokens, "policy/a.yaml", everyoneInOpen+testkit.Bind("ann", "view", "old"),
		"policy/b.yaml", testkit.ClusterRole("clerk", "{apiGroups: [shop.example], resources: [orders], verbs: [get]}"))
	next := everyoneInOpen + testkit.Bind("ann", "edit", "new") + denyGroup("guests", "")
	k.fails("tokens.csv", "a;ann", "policy/a.yaml", next)
	check := func() {
		k.expect("a", "open", "ann")
		k.expect("a", "old", "403")
		k.expect("a", "new", "403")
		k.expect("b", "open", "403")
	}
	check()
	for namespace, allowed := range map[string]bool{"open": true, "old": false, "new": false} {
		var rules authorizationv1.SelfSubjectRulesReview
		k.review("a", "selfsubjectrulesreviews", `{"spec": {"namespace": "`+namespace+`"}}`, &rules)
		if len(rules.Status.ResourceRules) > 0 != allowed || !rules.Status.Incomplete {
			t.Errorf("the rules in %s: %+v", namespace, rules.Status)
		}
		var access authorizationv1.SelfSubjectAccessReview
		k.review("a", "selfsubjectaccessreviews", `{"spec": {"resourceAttributes": {"verb": "list", "resource": "pods", "namespace": "`+namespace+`"}}}`, &access)
		if access.Status.Allowed != allowed {
			t.Errorf("the review in %s: %+v", namespace, access.Status)
		}
	}
	if got := k.decide("a", "/api/v1/namespaces/old/pods").Decision.Detail; got != "refused by the newer files of a reload that failed on another file" {
		t.Errorf("got the detail %q", got)
	}
	if _, listed := review.NewDiscovery(k.served.Authorizer)["shop.example"]["orders"]; !listed {
		t.Error("discovery has lost a resource that the policy names")
	}
	k.fails("policy/a.yaml", broken)
	check()
	k.loads("tokens.csv", tokens, "policy/a.yaml", next)
	k.expect("a", "new", "ann")
}

func TestUnderStrictAWarningRevokesNothing(t *testing.T) {
	strict := func(path func(string) string) snapshot.Options {
		o := withTokens(path)
		o.Strict = true
		return o
	}
	k := keep(t, strict, "tokens.csv", "a,ann,1\nb,bob,2\n", "policy/a.yaml", everyoneInOpen)
	k.fails("tokens.csv", "a,ann,1\n", "policy/a.yaml", strings.Replace(everyoneInOpen, `name: "view"`, "name: veiw", 1))
	k.expect("a", "open", "ann")
	k.expect("b", "open", "401")
}

func TestUnderABrokenManifestKeysRotateAndIssuersWait(t *testing.T) {
	const ours, theirs = "https://ours.example", "https://theirs.example"
	old, next := testkit.NewSigningKey("old", "ES256"), testkit.NewSigningKey("next", "ES256")
	entry := func(issuer, audiences, mapping string) string {
		return fmt.Sprintf("- {issuer: {url: %q, audiences: [%s], audienceMatchPolicy: MatchAny}, %s}\n", issuer, audiences, mapping)
	}
	first := testkit.AuthenticationConfig(entry(ours, "shop, retired", testkit.PlainMapping))
	k := keep(t, func(path func(string) string) snapshot.Options {
		return snapshot.Options{Identity: identityOf("--authentication-config", path("authn.yaml"),
			"--issuer-key-file", ours+"="+path("keys.json"), "--issuer-key-file", theirs+"="+path("keys.json"))}
	}, "policy/a.yaml", everyoneInOpen+bindGroup(attributes.AllUnauthenticated, "lobby"), "keys.json", testkit.JWKS(old), "authn.yaml", first)
	token := func(changes testkit.Claims) string { return next.Sign(testkit.NewClaims(ours, changes)) }

	// Not even a broken list of issuers holds back their keys.
	k.fails("policy/b.yaml", broken, "authn.yaml", broken, "keys.json", testkit.JWKS(next))
	k.expect(old.Sign(testkit.NewClaims(ours, nil)), "open", "401")
	k.expect(token(nil), "open", "alice")

	wider := testkit.AuthenticationConfig(entry(ours, "shop, added", testkit.PlainMapping), entry(theirs, "shop", testkit.PlainMapping)) + "anonymous: {enabled: true}"
	k.fails("authn.yaml", wider)
	k.expect(token(nil), "open", "alice")
	for _, changes := range []testkit.Claims{{"iss": theirs}, {"aud": "added"}, {"aud": "retired"}} {
		k.expect(token(changes), "open", "401")
	}
	k.expect("", "lobby", "401")

	k.fails("authn.yaml", strings.Replace(first, "claim: groups", "claim: roles", 1))
	k.expect(token(testkit.Claims{"groups": []string{"a", "b"}, "roles": []string{"b", "c"}}), "open", "alice b")
	k.fails("authn.yaml", strings.Replace(first, "claim: sub", "claim: aud", 1))
	k.expect(token(nil), "open", "401")
	k.fails("authn.yaml", testkit.AuthenticationConfig())
	k.expect(token(nil), "open", "401")

	k.loads("policy/b.yaml", "", "authn.yaml", wider)
	k.expect(token(testkit.Claims{"iss": theirs}), "open", "alice")
	k.expect("", "lobby", "system:anonymous system:unauthenticated")
}

func TestUnderABrokenManifestANewAuthorityWaits(t *testing.T) {
	stays, goes, comes := testkit.NewCA(), testkit.NewCA(), testkit.NewCA()
	k := keep(t, func(path func(string) string) snapshot.Options {
		return snapshot.Options{Identity: identityOf("--client-ca-file", path("ca.pem"))}
	}, "policy/a.yaml", everyoneInOpen, "ca.pem", stays.PEM+goes.PEM)
	k.fails("policy/b.yaml", broken, "ca.pem", stays.PEM+comes.PEM)
	for ca, want := range map[*testkit.Certificate]string{stays: "ann", goes: "401", comes: "401"} {
		k.expect(ca.Client("ann").Escaped(), "open", want)
	}
}

func TestUnderBrokenFilesOurOwnCertificateRotates(t *testing.T) {
	ca := testkit.NewCA()
	// The service takes every token for the name in our certificate, and allows only while that is "renewed".
	serve := func() string {
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			us := r.TLS.PeerCertificates[0].Subject.CommonName
			_, _ = fmt.Fprintf(w, `{"status": {"authenticated": true, "user": {"username": %q}, "allowed": %t}}`, us, us == "renewed") //nolint:errcheck // The client reports a lost answer.
		}))
		server.TLS = &tls.Config{Certificates: []tls.Certificate{ca.Server().TLS()}, ClientCAs: ca.Pool(), ClientAuth: tls.RequireAndVerifyClientCert}
		server.StartTLS()
		t.Cleanup(server.Close)
		return fmt.Sprintf("clusters: [{cluster: {server: %q, certificate-authority: ca.pem}}]\nusers: [{user: {client-certificate: cert.pem, client-key: key.pem}}]", server.URL)
	}
	dir, first, renewed := t.TempDir(), ca.Client("first"), ca.Client("renewed")
	write := func(name, text string) string { return testkit.Write(t, filepath.Join(dir, name), text) }
	write("ca.pem", ca.PEM)
	write("cert.pem", first.PEM)
	write("key.pem", first.KeyPEM)
	kubeconfig := write("kubeconfig", serve())
	k := keep(t, func(path func(string) string) snapshot.Options {
		return snapshot.Options{Policy: snapshot.PolicyOptions{ConfigFile: path("authz.yaml")}, Identity: reviewedBy(kubeconfig)}
	}, "policy/a.yaml", everyoneInOpen, "authz.yaml", "{apiVersion: apiserver.config.k8s.io/v1, kind: AuthorizationConfiguration, authorizers: [{type: Webhook, name: remote, "+
		"webhook: {timeout: 30s, subjectAccessReviewVersion: v1, failurePolicy: Deny, connectionInfo: {type: KubeConfigFile, kubeConfigFile: "+kubeconfig+"}}}]}")
	k.expect("any", "open", "403")

	// Another server is a new authority, so the old one is still asked, with the certificate that was made for it.
	before := testkit.Must(os.ReadFile(kubeconfig))
	write("cert.pem", renewed.PEM)
	write("key.pem", renewed.KeyPEM)
	write("kubeconfig", serve())
	k.fails("policy/a.yaml", broken, "authz.yaml", broken)
	k.expect("any", "open", "403")
	bearer := attributes.Request{Headers: attributes.Headers{{Name: "authorization", Value: "Bearer unseen"}}}
	if user, err := k.served.Authenticator.Authenticate(t.Context(), &bearer); user.Name != "first" || err != nil {
		t.Errorf("got %+v, %v; want the old reviewer's user", user, err)
	}
	if decision, err := k.served.Authorizer.Authorize(t.Context(), &attributes.Attributes{User: attributes.User{Name: "ann"}}); decision.Verdict == engines.Allow || err != nil {
		t.Errorf("got %+v, %v; want the old webhook's refusal", decision, err)
	}

	write("kubeconfig", string(before))
	k.fails()
	k.expect("any", "open", "renewed")
	write("key.pem", "")
	k.fails()
	k.expect("any", "open", "renewed")
}

func TestAReloadTellsWhichDenyRulesItLifts(t *testing.T) {
	k := keep(t, withTokens, "tokens.csv", "", "policy/a.yaml", denyGroup("stays", "")+denyGroup("goes", ""))
	for _, step := range []struct{ text, want string }{{broken, ""}, {denyGroup("stays", ""), "goes"}, {denyGroup("stays", ""), ""}, {"", "stays"}} {
		before := len(k.log.String())
		err := k.reload([]string{"policy/a.yaml", step.text})
		var lifted []string
		for _, match := range regexp.MustCompile(`removed the deny rule (\w+)`).FindAllStringSubmatch(k.log.String()[before:], -1) {
			lifted = append(lifted, match[1])
		}
		if got := strings.Join(lifted, ","); got != step.want {
			t.Errorf("got %q and %v, want %q", got, err, step.want)
		}
	}
}
