package document_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
)

func TestATagThatChangesAValueIsAnError(t *testing.T) {
	for _, text := range []string{
		"name: ! has(x)", "name: &a ! has(x)", "name: ! &a has(x)", "name: !\n  has(x)", "name: ! 'a'", "name: ! |\n  a", "name: !<!> a", "name: !",
		"name: !has(x)", "name: !!has(x)", "name: !(a) || b", "name: !!binary YQ==", "name: !!timestamp a", "name: !!null a", "! name: a",
		"name: a\nverbs: ! [get]", "name: a\nverbs: ! []", "name: a\nverbs: [! get]", "name: a\nverbs: !!null [get]", "name: a\nverbs: !not\n- get",
		"name: a\npublic: ! true", "name: a\npublic: !!bool yes", "name: a\nlabels: ! {k: v}", "name: a\nmessage: ! stop", "name: a\nmessage: !!stop now",
		"name: a\n<<: ! {public: true}", "name: a\n!!merge labels: {public: true}", "--- !other\nname: a",
	} {
		if _, problems := read("f.yaml", text); len(problems.Errors()) == 0 || !strings.Contains(problems[0].Message, "single quotes") {
			t.Errorf("%q: got %v", text, problems)
		}
	}
}

func TestATagThatStatesAValuesTypeIsRead(t *testing.T) {
	const text = "--- !!map\n!!str name: !!str 007\nverbs: !!seq ['! get', \"!list\", a!]\nlabels: !!null\n!!merge <<: {public: !!bool 'true'}"
	if got, problems := read("f.yaml", text); !slices.Equal(got, []string{"007[! get !list a!] true map[]"}) || len(problems) > 0 {
		t.Errorf("got %q, %v", got, problems)
	}
}

func TestDecodeRefusesSuchATag(t *testing.T) {
	var problems problem.List
	var into map[string][]bool
	if document.Decode(document.ParseFile("f", []byte("a: [! true]"), &problems)[0], &into) || !strings.HasPrefix(problems.Error(), `f:1:5: YAML drops a "!"`) {
		t.Errorf("got %v, %v", into, problems)
	}
}
