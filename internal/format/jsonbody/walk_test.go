package jsonbody

import (
	"encoding/json"
	"maps"
	"slices"
	"testing"
)

func TestLeavesAreTheScalarsWithinObjects(t *testing.T) {
	const body = `{"a": "x", "b": {"c": true, "d": ["in a list", {"e": 1}], "f": null, "": {}}, "g": 42.0, "h": 1.5, "i": 9007199254740993, "a": ""}`
	root, err := new(Wanted).Read(body)
	if err != nil {
		t.Fatal(err)
	}
	if got, want := slices.Collect(root.Leaves()), []string{"x", "true", "42.0", "1.5", "9007199254740993", ""}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzMembersAreWhatEncodingJSONReads(f *testing.F) {
	f.Add(`{"a" : 1 , "b":{"c":[1,{}]}, "a":"\u00e9", "\ud83d": null}`)
	f.Add(`["a", 1]`)
	f.Fuzz(func(t *testing.T, body string) {
		root, err := new(Wanted).Read(body)
		if err != nil {
			return
		}
		var want map[string]json.RawMessage
		if err := json.Unmarshal([]byte(body), &want); err != nil && root.IsObject() {
			t.Fatal(err)
		}
		got, leaves := map[string]string{}, []string{}
		for name, member := range root.Members() {
			got[name], leaves = member.Source(), slices.AppendSeq(leaves, member.Leaves())
		}
		if !maps.EqualFunc(got, want, func(a string, b json.RawMessage) bool { return a == string(b) }) {
			t.Errorf("got %q, want %q", got, want)
		}
		if all := slices.Collect(root.Leaves()); root.IsObject() && !slices.Equal(all, leaves) {
			t.Errorf("the object has the leaves %q, and its members %q", all, leaves)
		}
	})
}
