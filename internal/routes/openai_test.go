package routes

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
)

const openAIPreset = "- preset: openai"

func TestEachModelThatACallReachesIsChecked(t *testing.T) {
	const paints = `{"type":"image_generation","model":"b"}`
	const both = "use models a, use models b, use servertools image_generation"
	table := [][2]string{
		{`POST /v1/responses | {"input":"hi"}`, "use defaultmodels"},
		{`POST /v1/responses | {"prompt":{"id":"p"},"tools":[` + paints + `]}`, "use defaultmodels, use models b, use servertools image_generation, use prompts p"},
		{`POST /v1/responses | {"model":null}`, "400 is not a string"},
		{`POST /v1/responses | {"model":""}`, "400 empty"},
		{`POST /v1/responses | {"Model":"b"}`, "400 another spelling"},
		{`POST /v1/responses | {"model":"a,b"}`, "400 does not admit"},
		{`POST /v1/responses?model=b | {"model":"a"}`, "400 replaced by a parameter"},
		{`POST /v1/responses?fallbacks[]=b | {"model":"a"}`, "400 replaced by a parameter"},
		{`POST /v1/completions | {"model":"a","prompt":["one","two"]}`, "use models a"},
		{`POST /v1/images/generations | {"model":"a","prompt":"a cat","moderation":"low"}`, "use models a"},
		{`POST /v1/conversations/c/items | {"items":[{"tools":[` + paints + `]}]}`, "write conversations, use models b, use servertools image_generation"},
	}
	for fields, want := range map[string]string{
		`"tools":null,"prompt":null,"moderation":null,"fallbacks":[],"metadata":{"model":"b"},"@models":"b"`: "use models a",
		`"tools":[{"type":"function","parameters":{"properties":{"model":{}}}},{"function":{}}]`:             "use models a",

		`"model":"b"`:                                     "400 is repeated",
		`"moderation":{"model":"b"}`:                      "use models a, use models b",
		`"web_search_options":{}`:                         "use models a, use servertools web_search",
		`"web_search_options":null`:                       "use models a",
		`"webSearchOptions":{}`:                           "400 another spelling",
		`"moderation":{}`:                                 "400 has no model",
		`"prompt":{"id":"p"}`:                             "use models a, use prompts p",
		`"prompt":{"ID":"p"}`:                             "400 another spelling",
		`"models":["b"],"context_window_fallbacks":["c"]`: "use models a, use models b, use models c",
		`"fallbacks":[{"model":"b"}]`:                     "400 is not a string",

		`"tools":[{"type":"custom"}, ` + paints + `]`:                                         both,
		`"tools":[[` + paints + `]]`:                                                          both,
		`"tools":[{"type":"namespace","tools":[` + paints + `]}]`:                             both,
		`"input":["hi",{"role":"user"},{"type":"additional_tools","tools":[` + paints + `]}]`: both,
		`"input":{"tools":[` + paints + `]}`:                                                  both,
		`"tools":[{"type":"image_generation","model":"b","svg":{"model":"c"}}]`:               "use models a, use models b, use models c, use servertools image_generation",
		`"tools":[{"type":"mcp"},{"type":"mcp"},{"type":"new"}]`:                              "use models a, use servertools mcp, use servertools new",

		`"tools":[{"type":"image_generation"}]`:                                            "400 names no model",
		`"tools":[{"type":"image_generation","model":null}]`:                               "400 names no model",
		`"tools":[{"type":"image_generation","model":"a","model":"b"}]`:                    "400 is repeated",
		`"tools":[{"type":"function","TYPE":"image_generation"}]`:                          "400 is repeated",
		`"tools":[],"tools":[` + paints + `]`:                                              "400 is repeated",
		`"Tools":[` + paints + `]`:                                                         "400 another spelling",
		`"input":[{"TOOLS":[` + paints + `]}]`:                                             "400 another spelling",
		`"tools":"[]"`:                                                                     "400 not a list",
		`"tools":[{"tools":[{"tools":[` + paints + `]}]}]`:                                 "400 nested more than once",
		`"tools":[` + strings.Repeat(`{"type":"mcp"},`, maxValues) + paints + `]`:          "400 more than 1000 values",
		`"input":[` + strings.Repeat(`{"tools":[{},{}]},`, maxTools/2) + `{"tools":[{}]}]`: "400 more than 10000 tools",
	} {
		table = append(table, [2]string{`POST /v1/responses | {"model":"a",` + fields + "}", want})
	}
	expectPlans(t, openAIPreset, table)
}

func TestNoCallToAModelUpgradesItsConnection(t *testing.T) {
	expectPlans(t, openAIPreset, [][2]string{
		{"GET /v1/chat/completions", "read completions"},
		{"GET /v1/chat/completions | upgrade: websocket", "400 cannot upgrade"},
		{"GET /v1/responses/a | upgrade: websocket", "400 cannot upgrade"},
		{"GET /v1/responses/a | sec-websocket-version: 13", "400 cannot upgrade"},
	})
}

// upload has a file, and then a field for each "NAME=VALUE". A name may bring more of its part's headers.
func upload(target string, fields ...string) *attributes.Request {
	body := "--b\r\nContent-Disposition: form-data; name=\"file\"; filename=\"a.wav\"\r\n\r\n\xff\x00\r\n"
	for _, field := range fields {
		at := strings.LastIndex(field, "=")
		body += "--b\r\nContent-Disposition: form-data; name=" + field[:at] + "\r\n\r\n" + field[at+1:] + "\r\n"
	}
	request := requestOf("POST " + target + " | content-type: multipart/form-data; boundary=b")
	request.Body = body + "--b--\r\n"
	return request
}

func TestAModelIsFoundInAMultipartForm(t *testing.T) {
	const audio = "/v1/audio/transcriptions"
	cut, zipped, asText := upload(audio, "model=a"), upload(audio, "model=a"), upload(audio, "model=a", "prompt=!")
	cut.BodyKnown, asText.BodyAsText = false, true
	zipped.Headers = append(zipped.Headers, attributes.Header{Name: "content-encoding", Value: "gzip"})
	m := mustParse(t, `
- {name: other, match: {path: /other}, require: [{resource: models, name: "{body.model}"}]}
- {name: own, match: {path: /own}, protocol: openai, require: [{verb: use, resource: models, name: "{body.model}"}]}
`+openAIPreset)
	put := upload("/own", "model=a")
	put.Method = "PUT"
	for request, want := range map[*attributes.Request]string{
		upload(audio, "model=org/a", "prompt=Größe", `"include[]"=a`, `"include[]"=b`, "input_fidelity=low"): "use models org/a",

		upload(audio+"?model=a", "model=a"):         "use models a",
		upload("/own", "model=a"):                   "use models a",
		upload(audio):                               "use defaultmodels",
		upload(audio, "model=a", "_method=DELETE"):  "403 no route matches the request as DELETE",
		upload(audio, "model=a", "model=a"):         "400 is repeated",
		upload(audio, "model=a", "MODEL=b"):         "400 another spelling",
		upload(audio, `"model[]"=b`):                "400 another spelling",
		upload(audio, "model; filename=a=b"):        "400 is sent as a file",
		upload(audio, "model=a\r\n"):                "400 not printable ASCII",
		upload(audio, "model=é"):                    "400 not printable ASCII",
		upload(audio, "model="):                     "400 empty",
		upload(audio+"?model=b", "model=a"):         "400 replaced by a parameter",
		upload(audio + "?model=b"):                  "400 replaced by a parameter",
		upload(audio, "model=a", `"fallbacks[]"=b`): "400 could reach another model",
		upload(audio, "model=a", `"prompt[id]"=p`):  "400 could reach another model",
		upload("/v1/chat/completions", "model=a"):   "400 not labelled as JSON",
		upload("/other", "model=a"):                 "400 not labelled as JSON",

		cut: "400 cut short", zipped: "400 compressed", asText: "400 pack_as_bytes", put: "400 not a POST's",
	} {
		plan, err := decide.PlanFor(request, m.Route)
		got := describePlan(plan, err)
		if status, part, _ := strings.Cut(want, " "); got != want && (status[0] != '4' || !strings.HasPrefix(got, status) || !strings.Contains(got, part)) {
			t.Errorf("%s %q:\n got %s\nwant %s", request.Target, request.Body, got, want)
		}
		path, _, _ := strings.Cut(request.Target, "?")
		if again := describePlan(m.Reroute(Recorded{Method: request.Method, Path: path, Values: plan.Values})); len(plan.Checks) > 0 && again != got {
			t.Errorf("%q: the values %v give %s", request.Body, plan.Values, again)
		}
	}
}

func TestALineWithoutWhatACallReachedIsNotRerouted(t *testing.T) {
	line := Recorded{Method: "POST", Path: "/v1/responses", Values: map[string][]string{"body.model": {"a"}}}
	if _, err := mustParse(t, openAIPreset).Reroute(line); !errors.Is(err, ErrNotRecorded) {
		t.Errorf("got %v", err)
	}
}

func BenchmarkOpenAI(b *testing.B) {
	m := mustParse(b, openAIPreset)
	for _, size := range []int{1 << 20, 10 << 20} {
		respond := func(input string) *attributes.Request {
			return requestOf(`POST /v1/responses | {"model":"a","input":[` + input + `]}`)
		}
		for name, request := range map[string]*attributes.Request{
			"photo": respond(`{"content":"` + strings.Repeat("A", size) + `"}`),
			// At the larger size, these are near the most tokens that a body may have.
			"numbers": respond(strings.Repeat("12345,", size/11) + "1"),
			"objects": respond(strings.Repeat("{},", size/21) + "{}"),
			"tools":   respond(strings.Repeat(`{"tools":[[]]},`, size/80) + "{}"),
			"upload":  upload("/v1/audio/transcriptions", "model=a", "audio="+strings.Repeat("\xff\r\n-", size/4)),
		} {
			b.Run(fmt.Sprint(name, "/", size>>20, "MiB"), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					if plan, err := decide.PlanFor(request, m.Route); len(plan.Checks) != 1 {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
