package jsonbody_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	jsoniter "github.com/json-iterator/go"

	"github.com/kube-extauthz/kube-extauthz/internal/format/jsonbody"
)

func read(body, path string) ([]string, error) {
	var wanted jsonbody.Wanted
	wanted.Add(path)
	wanted.Add("params.other")
	root, err := wanted.Read(body)
	if err != nil {
		return nil, err
	}
	if !root.IsObject() {
		return nil, errors.New("is not one JSON object")
	}
	field, err := root.Field(path)
	if field == nil {
		return nil, err
	}
	return field.Texts()
}

var bodies = map[string]string{
	`{"params":{"taskId":"a"}}`:                                  "[a]",
	" {\r\n\"p\\u0061rams\" : {\"taskId\" :\t\"\\u00e9\\n\"} } ": "[é\n]",
	`{"params":{"taskId":[7,"b",-9007199254740991]}}`:            "[7 b -9007199254740991]",
	`{"x":1,"x":2,"params":{"taskId":"a","_taskId":"b"}}`:        "[a]",
	`{"params":{"other":1,"other":2,"taskId":"a"}}`:              "[a]",
	`{"x":{"params":{"taskId":"a"}},"params.other":1}`:           "[]",
	`{"params":null}`:                                   "[]",
	`{"params":[ ]}`:                                    "[]",
	`{"params":[{"taskId":"a"}]}`:                       "inside a list",
	`{"params":{"taskId":"a","taskId":"a"}}`:            "repeated",
	`{"params":{"taskId":"a","TASKID":"b"}}`:            "repeated",
	`{"params":{"taskId":"a"},"paramſ":{"taskId":"b"}}`: "repeated",
	`{"params":{},"params":{"taskId":"b"}}`:             "repeated",
	`{"params":{"tas\u212aId":"a"}}`:                    "another spelling",
	`{"params":{"task_id":"a"}}`:                        "another spelling",
	`{"params":{"taskId\u0000x":"a"}}`:                  "another spelling",
	`{"params.taskId":"a"}`:                             "another spelling",
	`{"params":{"taskId":9007199254740992}}`:            "not a string",
	`{"params":{"taskId":1.0}}`:                         "not a string",
	`{"params":{"taskId":1e0}}`:                         "not a string",
	`{"params":{"taskId":-0}}`:                          "not a string",
	`{"params":{"taskId":true}}`:                        "not a string",
	`{"params":{"taskId":null}}`:                        "not a string",
	`{"params":{"taskId":[]}}`:                          "not a string",
	`{"params":{"taskId":["a",["b"]]}}`:                 "not a string",
	`{"params":{"taskId":{"a":"b"}}}`:                   "not a string",
	`{"params":{"taskId":"\ud800"}}`:                    "half a surrogate pair",
	`{"\ud800":"\udc00","params":{"taskId":"a"}}`:       "[a]",
	`{"params":{"taskId":"a"}} {}`:                      "not one JSON object",
	`{"params":{"taskId":"a"},}`:                        "not one JSON object",
	`{"params":{"taskId":"a"}`:                          "not one JSON object",
	`{"params":}`:                                       "not one JSON object",
	"\ufeff{}":                                          "not one JSON object",
	`"{}"`:                                              "not one JSON object",
	" ":                                                 "not one JSON object",
	"{\"x\":\"\xff\"}":                                  "not UTF-8",
}

func TestRead(t *testing.T) {
	nested := func(depth int) string {
		return `{"x":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
	}
	limits := map[string]string{
		nested(jsonbody.MaxDepth): "[]", nested(jsonbody.MaxDepth + 1): "nested more than 512",
		"{}" + strings.Repeat(" ", jsonbody.MaxBytes-2): "[]", "{}" + strings.Repeat(" ", jsonbody.MaxBytes-1): "longer than 12 MiB",
		`{"params":{"taskId":[` + strings.Repeat("1,", 1000) + `1]}}`: "more than 1000 values",

		`{"x":[` + strings.Repeat("1,", jsonbody.MaxTokens-6) + `1]}`:   "[]",
		`{"x":[` + strings.Repeat("{},", jsonbody.MaxTokens/2) + `{}]}`: "names, values and brackets",
		`{` + strings.Repeat(`"x":1,`, jsonbody.MaxTokens/2) + `"x":1}`: "names, values and brackets",
	}
	for _, table := range []map[string]string{bodies, limits} {
		for body, want := range table {
			values, err := read(body, "params.taskId")
			if err == nil && fmt.Sprint(values) != want || err != nil && !strings.Contains(err.Error(), want) {
				t.Errorf("%.80s: got %q and %v, want %s", body, values, err, want)
			}
		}
	}
}

// Whatever we accept, other decoders find in it the value that we found, or none where we found none.
func FuzzRead(f *testing.F) {
	for body := range bodies {
		f.Add(body)
	}
	iterator := jsoniter.Config{UseNumber: true}.Froze()
	decoders := map[string]func(body string, into any) error{
		"encoding/json": func(body string, into any) error {
			decoder := json.NewDecoder(strings.NewReader(body))
			decoder.UseNumber()
			return decoder.Decode(into)
		},
		"jsoniter": iterator.UnmarshalFromString,
	}
	f.Fuzz(func(t *testing.T, body string) {
		values, err := read(body, "params.taskId")
		if err != nil {
			return
		}
		for name, decode := range decoders {
			// A struct takes a name in any case, and merges repeats. A map takes the last exact one.
			var asStruct struct{ Params struct{ TaskID any } }
			var asMap map[string]any
			_ = decode(body, &asStruct) // It fails where params is no object, and then finds nothing.
			if err := decode(body, &asMap); err != nil {
				if name == "encoding/json" {
					t.Fatalf("%q is not JSON: %v", body, err)
				}
				continue
			}
			params, _ := asMap["params"].(map[string]any)
			for _, found := range []any{asStruct.Params.TaskID, params["taskId"]} {
				items, isList := found.([]any)
				if !isList && found != nil {
					items = []any{found}
				}
				if fmt.Sprintf("%q", items) != fmt.Sprintf("%q", values) {
					t.Fatalf("in %q we found %q, and %s found %q", body, values, name, found)
				}
			}
		}
	})
}
