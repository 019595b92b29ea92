package authnconfig_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apiserver/pkg/apis/apiserver"
	"k8s.io/apiserver/pkg/apis/apiserver/install"
	"k8s.io/apiserver/pkg/apis/apiserver/validation"
	authenticationcel "k8s.io/apiserver/pkg/authentication/cel"
	"k8s.io/utils/ptr"

	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/authnconfig"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/claims"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

const whole = `apiVersion: apiserver.config.k8s.io/v1
kind: AuthenticationConfiguration
anonymous:
  enabled: true
  conditions:
  - path: /healthz
jwt:
- issuer:
    url: https://a.example
    discoveryURL: https://b.example/config
    certificateAuthority: ""
    audienceMatchPolicy: MatchAny
    audiences: [shop, till]
  claimValidationRules:
  - claim: hd
    requiredValue: example.com
  - claim: tier
  claimMappings:
    username:
      claim: email
      prefix: "a:"
    groups:
      claim: groups
      prefix: ""
    uid:
      claim: sub
- issuer:
    url: https://c.example
    audiences: [shop]
  claimValidationRules:
  - expression: claims.?email_verified.orValue(true) == true
    message: unverified
  claimMappings:
    username:
      expression: claims.email
    groups:
      expression: claims.roles
    extra:
    - key: example.com/a
      valueExpression: claims.a
    - key: example.com/b
      valueExpression: claims.b
  userValidationRules:
  - expression: user.uid == ''
    message: has a uid
`

// variants changes each line in turn: drops it, repeats it, misspells its key,
// adds a key after it, and gives it every value that means something anywhere.
func variants() []string {
	values := []string{
		"", `""`, "[]", "{}", "7", "false", "no", `"no"`, "[shop, shop]", `[""]`, "[shop]", "MatchAny", "MatchAll", "hd", "claims.email", "claims.?email",
		"claims.email_verified", "has(claims.email_verified)", "claims.sub == ''", "user.uid == ''", "user.name == ''",
		"http://a.example", "https://a.example", "https://a.example/", "https://u@a.example", "https://d.example?q", "https://d.example#f",
		"example.com/a", "Example.com/a", "k8s.io/a", "x.kubernetes.io/a", "notk8s.io/a",
		"apiserver.config.k8s.io/v1beta1", "apiserver.config.k8s.io/v1alpha1", "apiserver.k8s.io/v1beta1", "AuthorizationConfiguration",
		string(testkit.Must(json.Marshal(testkit.NewCA().PEM))),
	}
	all := []string{whole, ""}
	lines := strings.Split(strings.TrimSpace(whole), "\n")
	for i, line := range lines {
		with := func(replacement ...string) {
			all = append(all, strings.Join(slices.Concat(lines[:i], replacement, lines[i+1:]), "\n"))
		}
		key, _, _ := strings.Cut(line, ":")
		with()
		with(line, line)
		with(strings.Replace(line, ":", "s:", 1))
		for _, value := range values {
			with(key + ": " + value)
		}
		indent := strings.Repeat(" ", len(line)-len(strings.TrimLeft(line, " -")))
		for _, more := range []string{"claim: x", "prefix: x", "expression: claims.x == 1", "message: x", "requiredValue: x", "discoveryURL: https://b.example/config"} {
			with(line, indent+more)
		}
	}
	for _, count := range []int{62, 63} {
		text := whole
		for i := range count {
			text += fmt.Sprintf("- {issuer: {url: 'https://%d.example', audiences: [a]}, %s}\n", i, testkit.PlainMapping)
		}
		all = append(all, text)
	}
	return all
}

func upstream(text string, decoder runtime.Decoder, compiler authenticationcel.Compiler) (config authnconfig.Config, err error) {
	decoded, err := runtime.Decode(decoder, []byte(text))
	theirs, ok := decoded.(*apiserver.AuthenticationConfiguration)
	if err != nil || !ok {
		return config, fmt.Errorf("decoded %T: %w", decoded, err)
	}
	if errs := validation.ValidateAuthenticationConfiguration(compiler, theirs, nil); len(errs) > 0 {
		return config, errs.ToAggregate()
	}
	if a := theirs.Anonymous; a != nil {
		config.Anonymous = &authnconfig.Anonymous{Enabled: a.Enabled}
		for _, condition := range a.Conditions {
			config.Anonymous.Paths = append(config.Anonymous.Paths, condition.Path)
		}
	}
	for _, a := range theirs.JWT {
		config.Issuers = append(config.Issuers, authnconfig.Issuer{
			URL: a.Issuer.URL, DiscoveryURL: a.Issuer.DiscoveryURL, CertificateAuthority: a.Issuer.CertificateAuthority,
			Audiences: a.Issuer.Audiences, Mapping: mapping(&a),
		})
	}
	return config, nil
}

// mapping marks where there is an expression, and compiles none.
func mapping(a *apiserver.JWTAuthenticator) *claims.Mapping {
	mark := new(claims.Expression)
	source := func(claim string, prefix *string, expression string) claims.ClaimOrExpression {
		s := claims.ClaimOrExpression{Claim: claim, Prefix: ptr.Deref(prefix, "")}
		if expression != "" {
			s.Expression = mark
		}
		return s
	}
	name, groups, uid := a.ClaimMappings.Username, a.ClaimMappings.Groups, a.ClaimMappings.UID
	m := &claims.Mapping{
		Username: source(name.Claim, name.Prefix, name.Expression), Groups: source(groups.Claim, groups.Prefix, groups.Expression),
		UID: source(uid.Claim, nil, uid.Expression),
	}
	for _, extra := range a.ClaimMappings.Extra {
		m.Extra = append(m.Extra, claims.Extra{Key: extra.Key, Values: mark})
	}
	for _, rule := range a.ClaimValidationRules {
		if rule.Claim != "" {
			m.Required = append(m.Required, claims.Required{Claim: rule.Claim, Value: rule.RequiredValue})
		} else {
			m.ClaimRules = append(m.ClaimRules, claims.Rule{Condition: mark, Message: rule.Message})
		}
	}
	for _, rule := range a.UserValidationRules {
		m.UserRules = append(m.UserRules, claims.Rule{Condition: mark, Message: rule.Message})
	}
	return m
}

func TestAgreesWithUpstream(t *testing.T) {
	var ours claims.Compiler
	theirs := authenticationcel.NewDefaultCompiler()
	scheme := runtime.NewScheme()
	install.Install(scheme)
	decoder := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDecoder()
	loosely := cmp.Options{
		cmpopts.IgnoreFields(authnconfig.Issuer{}, "Written"),
		cmpopts.IgnoreTypes(problem.Position{}),
		cmp.Comparer(func(a, b *claims.Expression) bool { return (a == nil) == (b == nil) }),
	}
	accepted, refused := 0, 0
	for _, text := range variants() {
		var problems problem.List
		got := authnconfig.Parse("f", []byte(text), &ours, &problems)
		want, err := upstream(text, decoder, theirs)
		if (err != nil) != (len(problems.Errors()) > 0) {
			t.Errorf("%s\nupstream: %v\nours: %v", text, err, problems)
		} else if err != nil {
			refused++
		} else if accepted++; !cmp.Equal(want, got, loosely) {
			t.Errorf("%s\n%s", text, cmp.Diff(want, got, loosely))
		}
	}
	t.Logf("%d accepted, %d refused", accepted, refused)
	if accepted < 200 || refused < 200 {
		t.Error("too few variants of one sort")
	}
}

func TestProblemsSayWhere(t *testing.T) {
	text := strings.NewReplacer(
		"enabled: true", "enabled: false", "https://b.example", "https://me:secret@b.example", "audienceMatchPolicy: MatchAny", "egressSelectorType: cluster",
		`prefix: "a:"`, `prefx: "a:"`, "?email_verified", "?verified", "user.uid", "user.id",
	).Replace(whole)
	var problems problem.List
	authnconfig.Parse("f", []byte(text), new(claims.Compiler), &problems)
	const want = `f:6:3: conditions need "enabled: true"
f:10:19: discoveryURL: expected a URL without a user, a query or a fragment
f:12:25: egressSelectorType is not supported: remove it, and set HTTPS_PROXY if the issuer is behind a proxy
f:13:16: several audiences need "audienceMatchPolicy: MatchAny"
f:20:7: a claim needs a prefix: write prefix: "" for none
f:21:7: unknown field "prefx" (did you mean "prefix"?)
f:44:17: expression: compilation failed: at 1:5: undefined field 'id'`
	if diff := cmp.Diff(want, problems.Sorted().Error()); diff != "" {
		t.Error(diff)
	}
}

// No issuer may load with a rule that cannot run, or without what identifies its tokens.
func FuzzParse(f *testing.F) {
	f.Add(whole)
	f.Add(whole + "---\n" + whole)
	f.Add(whole + "- null\n")
	var compiler claims.Compiler
	f.Fuzz(func(t *testing.T, text string) {
		for _, issuer := range authnconfig.Parse("f", []byte(text), &compiler, new(problem.List)).Issuers {
			m := issuer.Mapping
			if authnconfig.CheckURL(issuer.URL) != nil || len(issuer.Audiences) == 0 || slices.Contains(issuer.Audiences, "") ||
				(m.Username.Claim == "") == (m.Username.Expression == nil) ||
				slices.ContainsFunc(slices.Concat(m.ClaimRules, m.UserRules), func(r claims.Rule) bool { return r.Condition == nil }) ||
				slices.ContainsFunc(m.Extra, func(e claims.Extra) bool { return e.Values == nil }) {
				t.Errorf("%+v with %+v is incomplete", issuer, m)
			}
		}
	})
}
