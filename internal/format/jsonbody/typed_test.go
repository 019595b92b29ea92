package jsonbody_test

import (
	"encoding/json"
	"math/big"
	"reflect"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/format/jsonbody"
)

func TestAValueHasOneSpellingOrIsRefused(t *testing.T) {
	for written, want := range map[string]string{
		"19.990": "19.99", "1E2": "100", "-0.0": "0", "0e9": "0", "0.30000000000000004": "0.30000000000000004", "1e-7": "1e-7", "9007199254740991": "9007199254740991",
		`"\u0061\n"`: `"a\n"`, `[ true , null,"a" ]`: `[true,null,"a"]`, "[]": "[]",
		"9007199254740992": "", "1e400": "", "1e-400": "", "100.000000000000001": "", "{}": "", "[[1]]": "", `"\ud83d"`: "", `"a\u0000"`: "",
	} {
		if got, err := jsonbody.Respell(written); got != want || (err == nil) != (want != "") {
			t.Errorf("%s gives %s and %v, want %s", written, got, err, want)
		}
	}
}

// FuzzTyped holds a field that is read to what encoding/json finds there, and a number to its exact value.
func FuzzTyped(f *testing.F) {
	for _, seed := range []string{`{"a":{"b":19.990}}`, `{"a":{"B":1}}`, `{"a":{"b":["x",1e1,null]}}`, `{"a.b":1}`, `{"a":{}}`, `{"a":"{}"}`} {
		f.Add(seed)
	}
	var wanted jsonbody.Wanted
	wanted.Add("a.b")
	f.Fuzz(func(t *testing.T, body string) {
		root, err := wanted.Read(body)
		if err != nil || !root.IsObject() {
			return
		}
		got, err := root.Typed("a.b")
		if err != nil {
			return
		}
		var theirs struct{ A struct{ B json.RawMessage } }
		_ = json.Unmarshal([]byte(body), &theirs) // An empty list for the object is an error, and has no field.
		var ours, want any
		if (got == "") != (theirs.A.B == nil) || got != "" && (json.Unmarshal([]byte(got), &ours) != nil || json.Unmarshal(theirs.A.B, &want) != nil || !reflect.DeepEqual(ours, want)) {
			t.Fatalf("got %s, want %s", got, theirs.A.B)
		}
		if number, isNumber := ours.(float64); isNumber && number != 0 {
			exact, _ := new(big.Rat).SetString(string(theirs.A.B))
			if respelt, _ := new(big.Rat).SetString(got); exact.Cmp(respelt) != 0 {
				t.Fatalf("got %s for %s", got, theirs.A.B)
			}
		}
	})
}
