package credential_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/format/credential"
)

const (
	handshake = "upgrade: WebSocket\nconnection: keep-alive, Upgrade\nsec-websocket-protocol: "
	prefix    = "base64url.bearer.authorization.k8s.io."
)

var everywhere = credential.Places{Basic: true, WebSocket: true, Headers: []string{"x-key", "x-other"}, Cookies: []string{"id", "old"}}

func headers(text string) (all attributes.Headers) {
	for line := range strings.SplitSeq(text, "\n") {
		name, value, _ := strings.Cut(line, ": ")
		all = append(all, attributes.Header{Name: name, Value: value})
	}
	return all
}

func basic(pair string) string {
	return "authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(pair))
}

func subprotocol(token string) string {
	return prefix + base64.RawURLEncoding.EncodeToString([]byte(token))
}

func TestTheFirstPlaceThatIsPresentDecides(t *testing.T) {
	for _, first := range []string{"authorization: Bearer 0", basic("user:0")} {
		places := []string{first, handshake + "chat, " + subprotocol("1"), "x-key: 2", "x-other: 3", "cookie: id=4", "cookie: old=5"}
		for i := range places {
			lines := slices.Clone(places[i:])
			slices.Reverse(lines)
			if token, err := everywhere.Find(headers(strings.Join(lines, "\n"))); token.Text != fmt.Sprint(i) || err != nil {
				t.Errorf("%q: got %+v, %v", lines, token, err)
			}
		}
		if token, err := new(credential.Places).Find(headers(strings.Join(places[1:], "\n"))); token.Text != "" || err != nil {
			t.Errorf("with no place turned on, got %+v, %v", token, err)
		}
	}
}

func TestFind(t *testing.T) {
	for lines, want := range map[string]string{
		basic(":a:b"):                     "{a:b true}",
		basic("user:") + "\nx-key: t":     "{t false}",
		basic("token"):                    "not USER:TOKEN",
		"authorization: Basic !":          "not USER:TOKEN",
		"authorization: Digest a":         `not "Bearer TOKEN"`,
		"authorization: \nx-key:  t":      "{t false}",
		"authorization: Bearer\nx-key: t": "{t false}",

		handshake + "a\nsec-websocket-protocol: " + subprotocol("t"):               "{t false}",
		"sec-websocket-version: 13\nsec-websocket-protocol: a," + subprotocol("t"): "{t false}",
		"upgrade: websocket\nsec-websocket-protocol: a," + subprotocol("t"):        "{ ",
		handshake + subprotocol(""):                                                "{ ",
		handshake + subprotocol("t"):                                               "needs another subprotocol",
		handshake + subprotocol("t") + ",":                                         "needs another subprotocol",
		handshake + "a," + subprotocol("t") + "," + subprotocol("t"):               "more than one",
		handshake + "a," + subprotocol("t") + "==":                                 "not text in base64url",
		handshake + "a," + subprotocol("\xff"):                                     "not text in base64url",

		"x-key: a\nx-key: a\nx-other: t": "more than one credential in x-key",
		"x-key: a,b":                     "more than one credential in x-key",

		`cookie: a={"b":1,"c":2}; id="t=="; c`: "{t== true}",
		"cookie: ID=a; xid=b; a=id=c; id":      "{ ",
		"cookie: id=; old=t":                   "{t true}",
		"cookie: id=t; id=t; old=t":            "repeated",
		"cookie: id=\ncookie: id =t":           "repeated",
		"cookie: a=1,id=t":                     "repeated",
		"cookie: id=t,id=u":                    "repeated",
	} {
		token, err := everywhere.Find(headers(lines))
		if got := fmt.Sprint(token, err); !strings.Contains(got, want) || strings.HasPrefix(want, "{") != (err == nil) {
			t.Errorf("%q: got %s, want %s", lines, got, want)
		}
	}
}

func TestMayBeForged(t *testing.T) {
	for request, want := range map[string]bool{
		"POST": false,
		"POST\nsec-fetch-site: same-origin\norigin: https://outer.example": false,
		"POST\nsec-fetch-site: none":                                       false,
		"POST\nsec-fetch-site: same-site":                                  true,
		"PUT\nsec-fetch-site: cross-site\norigin: https://app.example":     true,
		"PURGE\nsec-fetch-site: none\nsec-fetch-site: cross-site":          true,
		"POST\norigin: https://APP.example":                                false,
		"POST\norigin: https://app.example:8443":                           true,
		"POST\norigin: https://app.example.evil":                           true,
		"POST\norigin: null":                                               true,
		"POST\norigin: https://app.example\norigin: null":                  true,
		"GET\nsec-fetch-site: cross-site":                                  false,
		"OPTIONS\norigin: https://evil.example":                            false,
		"GET\nupgrade: SPDY/3.1\norigin: https://evil.example":             true,
		"GET\nsec-websocket-version: 13\norigin: https://evil.example":     true,
		"GET\nupgrade: websocket\norigin: https://app.example":             false,
	} {
		method, lines, _ := strings.Cut(request, "\n")
		if got := credential.MayBeForged(&attributes.Request{Method: method, Host: "app.example", Headers: headers(lines)}); got != want {
			t.Errorf("%q: got %t", request, got)
		}
	}
}

// FuzzCookies holds the reading to net/http's, and checks that hiding a cookie hides only that one.
func FuzzCookies(f *testing.F) {
	f.Add(`a=1; id="t"; b=2`, "c=3")
	f.Add("a=1,id=t", "id = u")
	f.Fuzz(func(t *testing.T, first, second string) {
		lines := attributes.Headers{{Name: "cookie", Value: first}, {Name: "cookie", Value: second}}
		// No proxy passes these on, and net/http trims them.
		if strings.ContainsAny(first+second, "\r\n") {
			return
		}
		request := http.Request{Header: http.Header{"Cookie": {first, second}}}
		token, err := (&credential.Places{Cookies: []string{"id"}}).Find(lines)
		for _, cookie := range request.CookiesNamed("id") {
			if err == nil && cookie.Value != "" && strings.Trim(cookie.Value, ` "`) != strings.Trim(token.Text, ` "`) {
				t.Fatalf("we read %q, and net/http %q", token.Text, cookie.Value)
			}
		}
		rest, _ := credential.WithoutCookies(lines, []string{"id"})
		after := http.Request{Header: http.Header{"Cookie": {rest}}}
		for _, cookie := range request.Cookies() {
			if cookie.Name != "id" && !strings.Contains(cookie.Value, ",") && len(after.CookiesNamed(cookie.Name)) == 0 {
				t.Fatalf("%q has lost %q", rest, cookie.Name)
			}
		}
		if slices.ContainsFunc(after.CookiesNamed("id"), func(c *http.Cookie) bool { return c.Value != "" }) {
			t.Fatalf("%q still has the token", rest)
		}
	})
}

// FuzzFind checks that no error quotes a token, that none is left once it is hidden, and that Basic is read as net/http does.
func FuzzFind(f *testing.F) {
	f.Add(basic("a:t"))
	f.Add(handshake + "a, " + subprotocol("t") + "\nx-key: T\ncookie: id=T; a=b")
	f.Fuzz(func(t *testing.T, text string) {
		lines := headers(strings.ReplaceAll(text, "T", "SECRET"))
		token, err := everywhere.Find(lines)
		if err != nil && strings.Contains(err.Error(), "SECRET") {
			t.Fatal(err)
		}
		header, _ := lines.Get("authorization")
		if _, password, ok := (&http.Request{Header: http.Header{"Authorization": {header}}}).BasicAuth(); ok && err == nil && password != token.Text {
			t.Fatalf("we read %q, and net/http %q", token.Text, password)
		}
		protocols, _ := credential.WithoutSubprotocol(lines)
		cookies, _ := credential.WithoutCookies(lines, everywhere.Cookies)
		if token, err := everywhere.Find(headers(handshake + protocols + "\ncookie: " + cookies)); token.Text != "" || err != nil {
			t.Fatalf("%q and %q still give %+v, %v", protocols, cookies, token, err)
		}
	})
}

// FuzzMayBeForged checks that we refuse whatever net/http's own protection does.
func FuzzMayBeForged(f *testing.F) {
	f.Add("", "https://app.example")
	f.Add("same-site", "null")
	f.Fuzz(func(t *testing.T, site, origin string) {
		ours := attributes.Request{Method: http.MethodPost, Host: "app.example"}
		theirs := &http.Request{Method: ours.Method, Host: ours.Host, Header: http.Header{}, URL: new(url.URL)}
		// A browser writes an origin in lower case, and its scheme is sound.
		for name, value := range map[string]string{"sec-fetch-site": site, "origin": strings.ToLower(origin)} {
			if value != "" && (name != "origin" || strings.HasPrefix(value, "https://") || !strings.Contains(value, "://")) {
				ours.Headers = append(ours.Headers, attributes.Header{Name: name, Value: value})
				theirs.Header.Set(name, value)
			}
		}
		if err := new(http.CrossOriginProtection).Check(theirs); err != nil && !credential.MayBeForged(&ours) {
			t.Fatalf("%v, but we pass %q", err, ours.Headers)
		}
	})
}
