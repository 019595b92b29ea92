package routes

import (
	"errors"
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/format/hosts"
	"github.com/kube-extauthz/kube-extauthz/internal/format/jsonbody"
	"github.com/kube-extauthz/kube-extauthz/internal/format/parameters"
	"github.com/kube-extauthz/kube-extauthz/internal/format/payload"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/target"
)

// Facts are all that a route map goes by. They come from a request, or from its line in the log.
type Facts struct {
	// method and rawTarget are as they were sent.
	method, rawTarget string
	target            target.Target
	host              string
	preflight         bool
	keyed             keyedFacts
}

// keyedFacts are the values under a request's keys. They are read on demand, so a
// request pays only for what its routes look at. An error means that a backend might read another value.
type keyedFacts interface {
	parameter(place Place, bodies bodyReading) (inQuery, inBody []string, err error)
	header(place Place) ([]string, error)
	bodyField(place Place, mayMerge bool) (values []string, isList bool, err error)
	partField(place Place, mayMerge bool) ([]string, error)
	// reached returns the values of a key such as "@models".
	reached(place Place, mayMerge bool) ([]string, error)
	// typedField returns JSON, or nothing for a field that is absent.
	typedField(place Place, mayMerge bool) (string, error)
	extension(key string) []string
	// checkMCP also returns the key that makes the message a reply, if one does.
	checkMCP() (reply Place, err error)
	mayBeMultipart() bool
	// bodyIsJSON and hidesBody are about the parameters that have been read.
	bodyIsJSON() bool
	hidesBody() bool
}

// bodyReading is which bodies can add values to a query parameter.
type bodyReading int

const (
	noBodies bodyReading = iota
	onlyForms
	formsAndJSON
)

// Read returns a request's facts. Its error means that the request line is malformed.
func (m *Map) Read(request *attributes.Request) (Facts, error) {
	facts, err := m.readLine(request.Method, request.Host, request.Target)
	facts.preflight = isPreflight(request)
	facts.keyed = &sentValues{request: request, rawQuery: facts.target.Query, wanted: &m.bodyFields}
	return facts, err
}

func (m *Map) readLine(method, host, rawTarget string) (facts Facts, err error) {
	if err := target.CheckMethod(method); err != nil {
		return facts, err
	}
	facts.method, facts.rawTarget = method, rawTarget
	if facts.target, err = target.ParseWithSlashes(rawTarget); err != nil {
		return facts, err
	}
	if len(m.exact.plain.byHost)+len(m.exact.claimants.byHost) > 0 {
		var ok bool
		if facts.host, ok = hosts.Normalize(host); !ok {
			return facts, errBadHost
		}
	}
	return facts, nil
}

func isPreflight(request *attributes.Request) bool {
	if request.Method != http.MethodOptions {
		return false
	}
	origin, _ := request.Headers.Get("origin")
	method, _ := request.Headers.Get("access-control-request-method")
	return origin != "" && method != ""
}

// sentValues are the keyed facts of a request. It parses the query, the form and the body at most once.
type sentValues struct {
	request  *attributes.Request
	rawQuery string
	wanted   *jsonbody.Wanted

	query, form parameters.List
	bodyType    payload.Type
	typeRead    bool
	body        *jsonbody.Value
	parts       []payload.Part
	reach       *reach
	// makeOpaque has the backend get a type that it does not parse, for a body that we cannot rule out.
	makeOpaque bool
}

func (r *sentValues) bodyIsJSON() bool { return r.bodyType.Kind == payload.JSON }
func (r *sentValues) hidesBody() bool  { return r.makeOpaque }

// mayBeMultipart goes by the type alone: a check seldom shows whether there is a body, and Go reads one even from a GET.
func (r *sentValues) mayBeMultipart() bool {
	return payload.MayBe(r.request.Headers, payload.Multipart)
}

func (r *sentValues) extension(key string) []string {
	if value, ok := r.request.Context[key]; ok {
		return []string{value}
	}
	return nil
}

// header stops gathering once it has more than maxValues.
func (r *sentValues) header(place Place) (values []string, err error) {
	lines, err := r.headerLines(place)
	for _, line := range lines {
		// A comma may be two lines that a proxy joined, or that the backend will split.
		values = append(values, strings.SplitN(line, ",", maxValues+1-len(values))...)
	}
	return values, err
}

func (r *sentValues) headerLines(place Place) (lines []string, err error) {
	folded := target.FoldHeader(place.Key)
	for _, header := range r.request.Headers {
		switch {
		case header.Name == place.Key:
			lines = append(lines, strings.Trim(header.Value, " \t"))
		case len(header.Name) == len(folded) && target.FoldHeader(header.Name) == folded:
			return nil, place.fault(parameters.ErrRespelt)
		case header.Name == "connection" && httpguts.HeaderValuesContainsToken([]string{header.Value}, place.Key):
			return nil, place.fault(errors.New("is named in Connection, so a proxy would keep it from the backend"))
		}
	}
	return lines, nil
}
