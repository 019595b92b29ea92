package envoy_test

import (
	"errors"
	"math/rand/v2"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	extauthzv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ext_authz/v3"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/routes"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/bootstrap"
)

const bodyMap = "testdata/bodies.yaml"

func TestEveryShapeIsSoundWithEveryFlag(t *testing.T) {
	for _, shape := range bootstrap.Shapes() {
		for _, upstream := range []string{"localhost:3000", "[::1]:3000", "app.example.com:80"} {
			c, err := parse(generate(t, "envoy-config", "--shape", shape, "--upstream", upstream, "--listen", "[::]:1", "--routes", bodyMap,
				"--upstream-http2", "--method-in-body"))
			if err != nil {
				t.Fatalf("%s: %v", shape, err)
			}
			for _, run := range []check{
				checkSchema, checkTypeURLs, checkDeprecations, checkClusterNames, checkPerFilterKeys, checkListeners,
				checkRequestParsing, checkExtAuthz, checkRoutesKeepRequest, checkCircuitBreakers, checkNoBodies, checkRoutesOnlyAddBodies,
			} {
				run(c)
			}
			if shape == "http-service" {
				checkHTTPService(c)
				c.require(lists(all[*extauthzv3.AuthorizationResponse](c)[0].GetAllowedUpstreamHeaders(), "tenant"), "a route's header is not copied")
			}
			for _, fault := range c.faults {
				t.Errorf("%s: %s", shape, fault)
			}
		}
	}
}

func checkRoutesOnlyAddBodies(c *config) {
	for _, route := range all[*routev3.Route](c) {
		if route.GetRoute() != nil && route.GetTypedPerFilterConfig()[extAuthzFilter] != nil {
			body := heldBy(route)
			c.require(body.GetPackAsBytes() && !body.GetAllowPartialMessage(), "route %s does not send whole bodies, or turns the check off", route.GetName())
		}
	}
}

func heldBy(route *routev3.Route) *extauthzv3.BufferSettings {
	var settings extauthzv3.ExtAuthzPerRoute
	if route.GetTypedPerFilterConfig()[extAuthzFilter].UnmarshalTo(&settings) != nil {
		return nil
	}
	return settings.GetCheckSettings().GetWithRequestBody()
}

// router chooses a route as Envoy does, by the kinds of match that we generate. test/e2e asks a real one.
type router struct {
	routes   []*routev3.Route
	patterns map[string]*regexp.Regexp
}

func newRouter(t *testing.T, flags ...string) *router {
	t.Helper()
	c, err := parse(generate(t, append([]string{"envoy-config"}, flags...)...))
	if err != nil {
		t.Fatal(err)
	}
	return &router{all[*routev3.Route](c), map[string]*regexp.Regexp{}}
}

func (r *router) fits(pattern, text string) bool {
	if r.patterns[pattern] == nil {
		r.patterns[pattern] = regexp.MustCompile("^(?:" + pattern + ")$")
	}
	return r.patterns[pattern].MatchString(text)
}

func (r *router) choose(request *attributes.Request) *routev3.Route {
	path, rawQuery, _ := strings.Cut(request.Target, "?")
	query, _ := url.ParseQuery(rawQuery)
	headers := slices.Concat(request.Headers, attributes.Headers{
		{Name: ":method", Value: request.Method}, {Name: ":authority", Value: request.Host}, {Name: ":path", Value: request.Target},
	})
	misses := func(m *routev3.HeaderMatcher) bool {
		value, count := headers.Get(m.GetName())
		if count == 0 && !m.GetTreatMissingHeaderAsEmpty() {
			return true
		}
		pattern := m.GetStringMatch().GetSafeRegex()
		fits := m.GetPresentMatch() || pattern != nil && r.fits(pattern.GetRegex(), value) || pattern == nil && m.GetStringMatch().GetExact() == value
		return fits == m.GetInvertMatch()
	}
	return r.routes[slices.IndexFunc(r.routes, func(route *routev3.Route) bool {
		m := route.GetMatch()
		return (m.GetPrefix() == "/" || r.fits(m.GetSafeRegex().GetRegex(), path)) && !slices.ContainsFunc(m.GetHeaders(), misses) &&
			!slices.ContainsFunc(m.GetQueryParameters(), func(q *routev3.QueryParameterMatcher) bool { return !query.Has(q.GetName()) })
	})]
}

// requestOf reads "METHOD HOST TARGET [HEADER:VALUE]...".
func requestOf(text string) *attributes.Request {
	words := strings.Fields(text)
	request := &attributes.Request{Method: words[0], Host: words[1], Target: words[2], Headers: attributes.Headers{{Name: "content-length", Value: "9"}}}
	for _, header := range words[3:] {
		name, value, _ := strings.Cut(header, ":")
		request.Headers = append(request.Headers, attributes.Header{Name: name, Value: value})
	}
	return request
}

func TestEnvoyHoldsEveryBodyThatTheRoutesAskFor(t *testing.T) {
	var problems problem.List
	m, envoy := routes.Parse(bodyMap, []byte(read(t, bodyMap)), &problems), newRouter(t, "--routes", bodyMap)
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	asked := map[string]bool{}
	for range 20000 {
		path := pick("/rpc", "/a.b+(c)/caf%C3%A9", "/a.b+(c)/café", "/things/7:purge", "/things/7", "/settings", "/search", "/v2/a/b/tags",
			"/data", "/data/upload/x", "/data/y", "/tools/mcp", "/llm/v1/chat/completions", "/llm/v1/audio/translations", "/llm/v1/files", "/other")
		if at := random.IntN(2 * len(path)); at < len(path) && path[at] != '/' && path[at] < 0x80 && !strings.Contains(path[:at+1], "%") {
			path = path[:at] + "%" + string("0123456789abcdef"[path[at]>>4]) + string(pick("0123456789abcdef", "0123456789ABCDEF")[path[at]&15]) + path[at+1:]
		}
		text := strings.Join([]string{
			pick("POST", "POST", "post", "PUT", "PATCH", "DELETE"),
			pick("example.com", "API.example.com.:8443", "a.b.tenants.example.com", "x.eu.example.com"),
			path + pick("", "/") + pick("", "?tenant=a", "?tenant=a&watch=1", "?follow&tenant=a"),
			pick("", "content-type:application/json", "content-type:Application/X-WWW-Form-Urlencoded", "content-type:application/ld+json", "content-type:image/png"),
		}, " ")
		if strings.HasPrefix(text, "POST") && strings.Contains(text, "content-type") {
			text += pick("", " x-http-method-override:PUT", " x-method-override:put")
			text = strings.Replace(text, "?", pick("?", "?", "?%5fmethod=PUT&"), 1)
		}
		request := requestOf(text)
		if _, err := decide.PlanFor(request, m.Route); errors.As(err, new(decide.BodyNeededError)) {
			route := envoy.choose(request)
			if asked[route.GetName()] = true; heldBy(route) == nil {
				t.Fatalf("%s needs its body, and Envoy's route %s holds none", text, route.GetName())
			}
		}
	}
	if len(asked) < 14 {
		t.Errorf("the requests reached only %v", asked)
	}
}

func TestOtherBodiesStream(t *testing.T) {
	const json, multipart = " content-type:application/json", " content-type:multipart/form-data"
	usual := newRouter(t, "--routes", bodyMap)
	twoMaps := newRouter(t, "--routes", bodyMap, "--routes", "testdata/host.yaml")
	rails := newRouter(t, "--routes", bodyMap, "--method-in-body")
	for _, c := range []struct {
		envoy   *router
		request string
		bytes   uint32
		endless bool
	}{
		{usual, "POST a /rpc" + json, 1 << 20, false},
		{usual, "PUT a /rpc" + json, 0, false},
		{usual, "POST a /rpc/more" + json, 0, false},
		{usual, "POST a /aXb+(c)/caf%C3%A9" + json, 0, false},
		{usual, "PUT other.example.com /settings" + json, 0, false},
		{usual, "POST a /ignored?tenant=a" + json, 0, false},
		{usual, "POST a /search?tenant=a content-type:image/png", 0, false},
		{usual, "PUT a /data/y?tenant=a", 0, false},
		{usual, "PUT a /data/y?tenant=a" + json, 1 << 20, false},
		{usual, "PUT a /data/upload/x" + json, 0, false},
		{usual, "GET a /data/y?tenant=a&watch" + json, 0, true},
		{usual, "POST a /tools/mcp" + json, 4 << 20, true},
		{usual, "POST a /llm/v1/chat/completions" + json, 12 << 20, true},
		{usual, "POST a /llm/v1/files" + multipart, 0, false},
		{twoMaps, "POST a /rpc" + json, 1 << 20, false},
		{twoMaps, "POST files.example.org /rpc" + json, 0, false},
		{rails, "POST a /other" + multipart, 12 << 20, false},
		{rails, "POST a /other content-type:image/png", 0, false},
		{rails, "PUT a /other" + multipart, 0, false},
	} {
		route := c.envoy.choose(requestOf(c.request))
		if bytes, endless := heldBy(route).GetMaxRequestBytes(), route.GetRoute().GetTimeout().AsDuration() == 0; bytes != c.bytes || endless != c.endless {
			t.Errorf("%s: the route %s holds %d bytes, want %d; it is endless: %t", c.request, route.GetName(), bytes, c.bytes, endless)
		}
	}
}
