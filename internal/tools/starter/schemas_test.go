package starter_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"

	"github.com/kube-extauthz/kube-extauthz/internal/routes"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

const published = "../../../docs/schemas"

func schemaFile(kind string) string { return strings.ToLower(kind) + ".json" }

func schemas() map[string]*jsonschema.Schema {
	byKind := map[string]*jsonschema.Schema{}
	for _, kind := range []string{"RouteMap", "DenyRule", "PolicyTest", "APIKey", "Grant", "Team"} {
		byKind[kind] = jsonschema.NewCompiler().MustCompile(filepath.Join(published, schemaFile(kind)))
	}
	return byKind
}

func TestInitWritesThePublishedSchemasAndPointsToThem(t *testing.T) {
	dir, _ := initialize(t)
	for file, kind := range map[string]string{"routes.yaml": "RouteMap", "policy/deny.yaml": "DenyRule", "tests/notes.yaml": "PolicyTest"} {
		comment, _, _ := strings.Cut(read(dir, file), "\n")
		path := strings.TrimPrefix(comment, "# yaml-language-server: $schema=")
		if read(dir, filepath.Dir(file), path) != read(published, schemaFile(kind)) {
			t.Errorf("%s points to %s, which differs from docs/schemas/%s", file, path, schemaFile(kind))
		}
	}
	for _, name := range []string{schemaFile("APIKey"), schemaFile("Grant"), schemaFile("Team")} {
		if read(dir, "schemas", name) != read(published, name) {
			t.Errorf("schemas/%s differs from the one in docs", name)
		}
	}
}

// validate checks the documents of our kinds in a YAML text, and returns those kinds.
func validate(byKind map[string]*jsonschema.Schema, text string) (kinds []string, err error) {
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document map[string]any
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return kinds, nil
		} else if err != nil {
			return kinds, err
		}
		if kind := fmt.Sprint(document["kind"]); byKind[kind] != nil {
			kinds = append(kinds, kind)
			asJSON := testkit.Must(jsonschema.UnmarshalJSON(bytes.NewReader(testkit.Must(json.Marshal(document)))))
			if err := byKind[kind].Validate(asJSON); err != nil {
				return kinds, err
			}
		}
	}
}

func TestEverythingShippedValidates(t *testing.T) {
	byKind, seen := schemas(), map[string]int{}
	fenced := regexp.MustCompile("(?s)```yaml\n(.*?)```")
	for _, root := range []string{"files", "../../../examples", "../../../policies", "../../../docs", "../../../test/e2e/testdata/chart"} {
		testkit.Check(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
			var texts []string
			switch filepath.Ext(path) {
			case ".yaml":
				texts = []string{read(path)}
			case ".md":
				for _, match := range fenced.FindAllStringSubmatch(read(path), -1) {
					texts = append(texts, match[1])
				}
			}
			for _, text := range texts {
				if !strings.Contains(text, "apiVersion: kube-extauthz") {
					continue
				}
				kinds, err := validate(byKind, text)
				if err != nil {
					t.Errorf("%s: %v", path, err)
				}
				for _, kind := range kinds {
					seen[kind]++
				}
			}
			return err
		}))
	}
	if len(seen) != len(byKind) {
		t.Errorf("found only %v", seen)
	}
}

func TestSchemasAndLoadersRefuseTheSameSlips(t *testing.T) {
	const grantOf = "metadata: {name: a}\nspec: {subjects: [{kind: User, name: a}], roleRef: {kind: ClusterRole, name: view}"
	byKind := schemas()
	for _, c := range []struct{ kind, body string }{
		{"RouteMap", "routes: []"},
		{"RouteMap", "routes: [{name: a, match: {path: /a}}]"},
		{"RouteMap", "routes: [{name: a, match: {path: /a}, public: true, require: [{resource: pods}]}]"},
		{"RouteMap", "routes: [{name: a, match: {path: /a}, require: [{verb: get}]}]"},
		{"DenyRule", "metadata: {name: a}\nspec: {subjects: [{kind: group, name: a}], rules: [{verbs: [get], nonResourceURLs: [/a]}]}"},
		{"DenyRule", "metadata: {name: a, namespace: B}\nspec: {subjects: [{kind: Group, name: a}], rules: [{verbs: [get], nonResourceURLs: [/a]}]}"},
		{"Grant", grantOf + "}"},
		{"Grant", grantOf + ", namespaces: []}"},
		{"Grant", grantOf + ", namespaces: ['*-a']}"},
		{"Grant", grantOf + ", namespaces: [a], expires: '2099-06-30'}"},
		{"Grant", grantOf + ", namespaces: [a], sourceRanges: [10.0.0.1]}"},
		{"Team", "metadata: {name: Pay}\nspec: {namespaces: [a]}"},
		{"Team", "metadata: {name: a, namespace: a}\nspec: {namespaces: [a]}"},
		{"Team", "metadata: {name: a}\nspec: {namespaces: ['*']}"},
		{"Team", "metadata: {name: a}\nspec: {namespaces: [a], hosts: ['a.example.com:80']}"},
		{"Team", "metadata: {name: a}\nspec: {namespaces: [a], maxRole: ''}"},
		{"Team", "metadata: {name: a}\nspec: {namespaces: [a], allowRoutes: [everything]}"},
		{"APIKey", "metadata: {name: a}\nspec: {user: a, sha256: abc}"},
		{"APIKey", "metadata: {name: a}\nspec: {user: a, groups: ['system:masters'], sha256: " + strings.Repeat("a", 64) + "}"},
		{"APIKey", "metadata: {name: a}\nspec: {user: a, expires: '2099-06-30', sha256: " + strings.Repeat("a", 64) + "}"},
		{"PolicyTest", "tests: [{as: a, request: GET /, expect: 404}]"},
	} {
		text := "apiVersion: kube-extauthz.github.io/v1\nkind: " + c.kind + "\n" + c.body
		_, invalid := validate(byKind, text)
		if _, code := load(t, c.kind, text); invalid == nil || code == 0 {
			t.Errorf("%s: the schema says %v, and the loader exits with %d", c.body, invalid, code)
		}
	}
}

func TestATeamsObjectsMayHaveANamespace(t *testing.T) {
	const spec = "spec: {subjects: [{kind: User, name: a}], rules: [{verbs: [get], apiGroups: [''], resources: [pods]}]}"
	const head = "apiVersion: kube-extauthz.github.io/v1\nkind: "
	team := testkit.File(t, "team.yaml", head+"Team\nmetadata: {name: pay}\nspec: {namespaces: [pay], allowRoutes: ["+strings.Join(routes.Liberties(), ", ")+"]}")
	for _, kind := range []string{"Grant", "DenyRule"} {
		text, teams := head+kind+"\nmetadata: {name: a, namespace: pay}\n"+spec, t.TempDir()
		testkit.Write(t, filepath.Join(teams, "pay", "a.yaml"), text)
		_, invalid := validate(schemas(), read(team)+"\n---\n"+text)
		if stdout, stderr, code := testkit.Run(t, "lint", "--policy", team, "--teams", teams); invalid != nil || code != 0 {
			t.Errorf("%s: the schema says %v, and the loader:\n%s%s", kind, invalid, stdout, stderr)
		}
	}
}

func load(t *testing.T, kind, text string) (output string, exitCode int) {
	command := map[string][]string{"RouteMap": {"lint", "--routes"}, "DenyRule": {"lint", "--policy"}, "PolicyTest": {"test", "--policy=files/policy"}}
	command["APIKey"], command["Grant"], command["Team"] = []string{"lint", "--api-keys"}, command["DenyRule"], command["DenyRule"]
	stdout, stderr, code := testkit.Run(t, append(command[kind], testkit.File(t, "probe.yaml", text))...)
	return stdout + stderr, code
}

// eachMapping visits the mappings with fixed keys. A visitor gets what makes a whole document of some fields.
func eachMapping(s *jsonschema.Schema, place func(value string) string, visit func(*jsonschema.Schema, func(fields string) string)) {
	if s.Ref != nil {
		s = s.Ref
	}
	if items, isList := s.Items.(*jsonschema.Schema); isList {
		eachMapping(items, func(value string) string { return place("[" + value + "]") }, visit)
	}
	for _, choice := range s.OneOf {
		eachMapping(choice, place, visit)
	}
	// A RouteMap's metadata may have any keys.
	if len(s.Properties) == 0 || strings.HasSuffix(s.Location, "routemap.json#/properties/metadata") {
		return
	}
	mapping := func(fields string) string {
		if s.Properties["preset"] != nil {
			fields += ", preset: kubernetes"
		}
		return place("{" + fields + "}")
	}
	visit(s, mapping)
	for key, property := range s.Properties {
		eachMapping(property, func(value string) string { return mapping(key + ": " + value) }, visit)
	}
}

// A loader answers an unknown key with all that it knows in that place.
func TestSchemasHaveExactlyTheLoadersKeys(t *testing.T) {
	const unknown = "zzzzzzzzzzzz"
	known := regexp.MustCompile(unknown + `" \(expected one of: (.*)\)`)
	for kind, root := range schemas() {
		whole := func(value string) string {
			return "{apiVersion: kube-extauthz.github.io/v1, kind: " + kind + ", " + value[1:]
		}
		eachMapping(root, whole, func(s *jsonschema.Schema, document func(string) string) {
			fields := unknown + ": 1"
			output, _ := load(t, kind, "---\n"+document(fields))
			match := known.FindStringSubmatch(output)
			if match == nil {
				t.Fatalf("%s: the loader lists no keys for %s:\n%s", s.Location, document(fields), output)
			}
			want := slices.Sorted(strings.SplitSeq(match[1], ", "))
			if strings.HasSuffix(s.Location, "/metadata") && kind != "Grant" && kind != "DenyRule" {
				// It is known only so as to be refused with a better message.
				want = slices.DeleteFunc(want, func(key string) bool { return key == "namespace" })
			}
			if got := slices.Sorted(maps.Keys(s.Properties)); !slices.Equal(got, want) || s.AdditionalProperties != false {
				t.Errorf("%s: has %q and takes others: %v; the loader takes only %q", s.Location, got, s.AdditionalProperties, want)
			}
			for key, property := range s.Properties {
				if property.Description == "" {
					t.Errorf("%s: %s has no description", s.Location, key)
				}
			}
		})
	}
}
