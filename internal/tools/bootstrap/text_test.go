package bootstrap

import (
	"encoding/json"
	"net/url"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func awkward() []string {
	return []string{
		"plain", "no", "null", "1e3", "0x10", "1.2.3.4", "a: b", "a #b", `a"b`, "a'b", `a\n`, "a\nadmin: {}", "a\rb", "a\u2028b", "a\u0085b", "\xff",
		"%REQ(x)%", "{{.}}", "a}, b: {c", "*a", "&a", "!a", "- a", "a:", "$(a)", "`a`", " a ", "é", ".*[(|", "",
	}
}

// outline returns a bootstrap's JSON with one string replaced, and how often that string was there.
func outline(t *testing.T, text, value string) (string, int) {
	t.Helper()
	data, err := yaml.YAMLToJSONStrict([]byte(text))
	if err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	encoded, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(data), string(encoded), "VALUE"), strings.Count(string(data), string(encoded))
}

func FuzzAValueIsRefusedOrStaysText(f *testing.F) {
	for _, value := range awkward() {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		for _, place := range []func(string) (o Options, inYAML string){
			func(v string) (Options, string) {
				return Options{Shape: Module, ModuleFlags: []string{"--policy=" + v}}, "--policy=" + v
			},
			func(v string) (Options, string) {
				return Options{Shape: Module, RoutePaths: []string{v}}, "--routes=" + v
			},
			func(v string) (Options, string) {
				return Options{Shape: "http-service", Server: "unix:/run/" + v}, "/run/" + v
			},
			func(v string) (Options, string) { return Options{Shape: "edge", Upstream: v + ".test:1"}, v + ".test" },
		} {
			options, inYAML := place(value)
			text, err := Generate(options)
			if err != nil || strings.HasPrefix(value, "[") && options.Upstream != "" {
				continue
			}
			options, tameInYAML := place("tame")
			tame, err := Generate(options)
			if err != nil {
				t.Fatal(err)
			}
			got, count := outline(t, text, inYAML)
			if want, _ := outline(t, tame, tameInYAML); got != want || count != 1 {
				t.Errorf("%q has changed more than its own place:\n%s", value, text)
			}
		}
	})
}

func FuzzAScalarReadsBack(f *testing.F) {
	for _, value := range awkward() {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		data, err := yaml.YAMLToJSONStrict([]byte("[" + scalar(value) + "]"))
		var got []string
		if err != nil || json.Unmarshal(data, &got) != nil || !slices.Equal(got, []string{strings.ToValidUTF8(value, "?")}) {
			t.Errorf("%q is written as %s, and read as %s (%v)", value, scalar(value), data, err)
		}
	})
}

func FuzzALiteralMatchesOnlyItself(f *testing.F) {
	for _, value := range awkward() {
		f.Add(value, "ab")
	}
	f.Add("a.", "ab")
	f.Fuzz(func(t *testing.T, literal, other string) {
		pattern := regexp.MustCompile(`\A` + everySpelling(literal) + `\z`)
		if !pattern.MatchString(url.PathEscape(literal)) {
			t.Errorf("%s misses %q", pattern, literal)
		}
		if decoded, _ := url.PathUnescape(other); pattern.MatchString(other) && decoded != literal {
			t.Errorf("%s takes %q for %q", pattern, other, literal)
		}
	})
}

func TestAShellReadsEachWordBack(t *testing.T) {
	script := `printf '%s\0'`
	for _, value := range awkward() {
		script += " " + ShellWord(value)
	}
	printed, err := exec.CommandContext(t.Context(), "sh", "-c", script).Output()
	if want := strings.Join(awkward(), "\x00") + "\x00"; err != nil || string(printed) != want {
		t.Errorf("got %q, error %v", printed, err)
	}
}
