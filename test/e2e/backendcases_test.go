//go:build e2e

package e2e_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math/rand/v2"
	"strings"
	"unicode/utf16"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

// backendRoutes check each value as the name of an object. "-" stands for no value.
const backendRoutes = `apiVersion: kube-extauthz.github.io/v1
kind: RouteMap
routes:
- {name: export, match: {path: /orders/export}, require: [{resource: export, name: "-"}]}
- {name: order, match: {path: "/orders/{id}"}, require: [{resource: order, name: "{id}"}]}
- {name: search, match: {path: /do/search}, require: [{resource: search, name: "{query.namespace}"}]}
- {name: team, match: {path: /do/team}, require: [{resource: team, name: "{query.team_id}"}]}
- {name: filter, match: {path: /do/filter}, require: [{resource: filter, name: "{query.filter[tenant]}"}]}
- {name: run-op, match: {path: /do/run, query: {op: "{op}"}}, require: [{resource: run, name: "{op}"}]}
- {name: run, match: {path: /do/run}, require: [{resource: run, name: "-"}]}
- {name: rpc, match: {path: /do/rpc}, require: [{resource: rpc, name: "{body.params.name}"}]}
- {name: make, match: {path: /do/make}, require: [{resource: make, name: "{body.namespace}"}]}
- {name: upload, match: {path: /do/upload}, protocol: openai, require: [{resource: upload, name: "{body.namespace}"}]}
- {name: pay, match: {path: /do/pay}, require: [{resource: pay, name: "-", properties: {amount: "{body.params.amount}"}}]}
- {name: report, match: {path: /do/report}, require: [{resource: report, name: "{header.x-tenant}"}]}
`

// action is where the handler of /do/NAME finds its value.
type action struct {
	name, from string
	key        []string
}

var actions = []action{
	{"search", "query", []string{"namespace"}},
	{"team", "query", []string{"team_id"}},
	{"filter", "query", []string{"filter", "tenant"}},
	{"run", "query", []string{"op"}},
	{"rpc", "body", []string{"params", "name"}},
	{"make", "body", []string{"namespace"}},
	{"upload", "body", []string{"namespace"}},
	{"pay", "body", []string{"params", "amount"}},
	{"report", "header", []string{"x-tenant"}},
}

// bracketed spells a key as in a query.
func bracketed(key []string) string {
	if len(key) == 1 {
		return key[0]
	}
	return key[0] + "[" + strings.Join(key[1:], "][") + "]"
}

// backendCase is a request, as it goes over the wire.
type backendCase struct {
	method, target, body string
	headers              []string
	isChunked            bool
	// methodInBody tells that the body may name a method.
	methodInBody bool
}

func (c backendCase) text(id string) string {
	headers := append([]string{"X-Request-Id: " + id}, c.headers...)
	switch {
	case c.body == "":
		return head(c.method+" "+c.target, headers...)
	case c.isChunked:
		return head(c.method+" "+c.target, append(headers, chunked)...) + chunk(c.body) + chunk("")
	}
	return head(c.method+" "+c.target, append(headers, fmt.Sprint("Content-Length: ", len(c.body)))...) + c.body
}

// caseMaker starts from an ordinary request, and makes each choice an odd one now and then.
// Most requests then have one or two oddities, so that no refusal hides the others.
type caseMaker struct {
	*rand.Rand
	backendCase
	action
}

func (m *caseMaker) oneIn(n int) bool { return m.IntN(n) == 0 }

func (m *caseMaker) pick(choices ...string) string { return choices[m.IntN(len(choices))] }

// word picks among words, in which a backslash and "s" is a space.
func (m *caseMaker) word(words string) string {
	return strings.ReplaceAll(m.pick(strings.Fields(words)...), `\s`, " ")
}

func (m *caseMaker) mostly(usual string, odds int, odd func() string) string {
	if m.oneIn(odds) {
		return odd()
	}
	return usual
}

func makeBackendCase(random *rand.Rand) backendCase {
	m := &caseMaker{Rand: random, action: actions[random.IntN(len(actions))]}
	m.method = m.mostly(m.word("GET POST POST POST"), 8, func() string { return m.word("PUT PATCH DELETE") })
	m.isChunked = m.oneIn(4)
	path := m.mostly("/do/"+m.name, 5, func() string { return "/orders/" + m.word("export export 7 AB7 d%C3%A9v") })
	if m.oneIn(10) || strings.HasPrefix(path, "/orders") && m.oneIn(2) {
		path = m.respell(path, "/ // /. /x/.. ; ;a %20 + %2F %25 %00 .json %FF é %C4%B1 : %3F %2565")
	}
	m.target = path + "?" + m.parameters(m.from == "query" && (m.name != "run" || m.oneIn(2)))

	if m.from == "header" {
		m.headers = append(m.headers, "X-Tenant: "+m.mostly("dev", 4, func() string { return m.word(`dev,prod dev,\sprod "dev" dév d%65v dev\sprod dev;a=b`) }))
		if m.oneIn(3) {
			m.headers = append(m.headers, m.word("X-Tenant x-tenant X_Tenant X.Tenant X~Tenant Tenant")+": prod")
		}
	}
	if m.oneIn(10) {
		name := m.word("X-HTTP-Method-Override X-HTTP-Method X-Method-Override X.HTTP.Method.Override X-HTTP-Method_Override")
		m.headers = append(m.headers, name+": "+m.word("DELETE delete PUT GET DELETE,PUT"))
	}
	if m.oneIn(30) {
		m.headers = append(m.headers, "Connection: "+m.word("content-type x-tenant content-encoding x-http-method-override"))
	}
	if m.from == "body" || m.method != "GET" && m.oneIn(2) || m.oneIn(8) {
		m.addBody()
	}
	return m.backendCase
}

// respell changes one letter's case, escapes one character, or puts in one of the marks.
func (m *caseMaker) respell(text, marks string) string {
	i := 1 + m.IntN(max(len(text)-1, 1))
	switch m.IntN(5) {
	case 0:
		return text[:i-1] + strings.ToUpper(text[i-1:i]) + text[i:]
	case 1:
		return text[:i-1] + fmt.Sprintf("%%%02X", text[i-1]) + text[i:]
	case 2:
		return text[:i] + m.word(marks) + text[i:]
	case 3:
		if text[0] != '/' {
			return m.word(marks) + text
		}
	}
	return text + m.word(marks)
}

// keyLike returns the key itself, its root, or a near miss of either.
func (m *caseMaker) keyLike(key []string) string {
	const marks = "[ ] [] [] [0] [a] [][a] %5B%5D . .a _ - + %20 %00 %00a %09 %0A ? ; %3B %26 %3D %EF%BB%BF \xef\xbb\xbf %FF %u0061 % s"
	text := m.mostly(bracketed(key), 6, func() string {
		return m.pick(key[0], strings.Join(key, "."), "["+strings.Join(key, "][")+"]", key[0]+strings.Repeat("[a]", 70), strings.Replace(key[0], "_", m.word(". + ["), 1))
	})
	for range m.IntN(3) {
		text = m.respell(text, marks)
	}
	return text
}

// parameters returns a query or a form.
func (m *caseMaker) parameters(withValue bool) string {
	var pairs []string
	if withValue {
		value := m.mostly("dev", 6, func() string {
			return m.respell("dev", "+ %20 %2B , ]=a %5D=a = ; %26 %00 %C3%A9 é %E9 %ED%A0%BD % # +AGE- &#97;")
		})
		pairs = append(pairs, bracketed(m.key)+"="+value)
	}
	for m.oneIn(3) {
		pairs = append(pairs, m.pick("", "flag", "ids[]=1&ids[]=2", "match[]=up", "q=a+b%20c", "filter[status]=open", "=a", "a[b]=c]=d", "utf8=%26%2310003%3B"))
	}
	if m.oneIn(4) {
		pairs = append(pairs, m.keyLike(m.key)+m.mostly("=prod", 8, func() string { return m.pick("", "=") }))
	}
	if m.oneIn(12) {
		pairs = append(pairs, m.keyLike([]string{"_method"})+"="+m.word("DELETE delete PUT"))
	}
	if m.oneIn(25) {
		pairs = append(pairs, "a=+ACY-"+bracketed(m.key)+"+AD0-prod")
	}
	if m.oneIn(40) {
		pairs = append(pairs, strings.Repeat(m.pick("&", "a&"), 995+m.IntN(10)))
	}
	m.Shuffle(len(pairs), func(i, j int) { pairs[i], pairs[j] = pairs[j], pairs[i] })
	return strings.Join(pairs, m.mostly("&", 25, func() string { return m.word("; &+ &&") }))
}

func (m *caseMaker) addBody() {
	contentType, kind := "application/json", m.IntN(5)
	switch {
	case m.name == "upload":
		contentType, m.body = m.upload()
	case m.from == "body" || kind < 2:
		m.body = m.json()
	case kind < 4:
		contentType, m.body = "application/x-www-form-urlencoded", m.parameters(m.oneIn(3))
	default:
		contentType, m.body = "multipart/form-data; boundary=b", m.multipart()
	}
	// Whatever was put in, these letters survive respelling only if the method's name does.
	m.methodInBody = strings.Contains(strings.ToUpper(m.body), "DELETE") || strings.Contains(m.body, "PUT")

	if m.oneIn(5) {
		contentType = m.oddType(contentType)
	}
	if contentType != "" {
		m.headers = append(m.headers, "Content-Type: "+contentType)
	}
	if m.oneIn(30) {
		m.headers = append(m.headers, m.word("Content-Type Content.Type")+": "+m.word("application/json application/x-www-form-urlencoded text/plain"))
	}
	switch m.IntN(40) {
	case 0:
		m.body = "\xef\xbb\xbf" + m.body
	case 1:
		var packed bytes.Buffer
		writer := gzip.NewWriter(&packed)
		testkit.Must(writer.Write([]byte(m.body)))
		_ = writer.Close() // A buffer takes all.
		m.body, m.headers = packed.String(), append(m.headers, "Content-Encoding: gzip")
	}
}

func (m *caseMaker) oddType(usual string) string {
	switch m.IntN(8) {
	case 0:
		return ""
	case 1:
		return m.word(`text/plain text/json application/vnd.a+json application/x-json text/plain;a=/json text/plain;a=+json text/plain,application/json
			application/x-www-form-urlencoded,text/plain application/x-www-form-urlencoded\sa multipart/mixed;boundary=b multipart/related;boundary=b ; /`)
	case 2:
		return m.respell(usual, `\s ; , " * x`)
	case 3:
		var wide []byte
		for _, unit := range utf16.Encode([]rune(m.body)) {
			wide = append(wide, byte(unit), byte(unit>>8))
		}
		m.body = string(wide)
		return usual + m.word(";charset=utf-16le ;charset=utf-16le;charset*0=utf-8 ;")
	}
	for range 1 + m.IntN(2) {
		usual += m.word(`; ;\s \s;`) + m.word(`charset charset charset Charset charset* charset*0 charset\s xcharset`) + "=" +
			m.word(`utf-8 UTF-8 "utf-8" utf8 utf-7 utf-7 "utf-7" "utf\-7" iso-8859-1 us-ascii utf-16 cp500 utf-8''utf-8 utf-8''utf-7`)
	}
	return usual
}

func (m *caseMaker) json() string {
	var fields []string
	if m.name == "pay" {
		value := m.word(`7 19.99 100 true false 0 -0 7.0 7e0 1E2 0.1 1e-7 "7" "true" null [7] [] {} 100.000000000000001 9007199254740993 1e400 1e-400 07`)
		fields = append(fields, m.mostly(m.field(m.key, value, m.oneIn(6)), 3, func() string {
			return m.word(`"params":{} "params":{"a":1} "a":1 "params":null "params":"{\"amount\":7}"`)
		}))
	} else if m.from == "body" || m.oneIn(4) {
		fields = append(fields, m.field(m.key, m.mostly(`"dev"`, 6, func() string {
			return m.word(`"d\u0065v" "dév" "dev\ud83d" "dev\u0000" ["dev","a"] 7 7.0 null "+AGE-"`)
		}), false))
	}
	if m.oneIn(4) {
		fields = append(fields, m.field(m.key[:1+m.IntN(len(m.key))], m.word(`"prod" "prod" ["prod"] null {}`), true))
	}
	if m.oneIn(12) {
		fields = append(fields, m.field([]string{"_method"}, `"DELETE"`, true))
	}
	for m.oneIn(3) {
		fields = append(fields, m.pick(`"text":"\ud83d"`, `"text":"é!"`, `"a":1,"a":2`, `"item":{"namespace":"prod"}`))
	}
	m.Shuffle(len(fields), func(i, j int) { fields[i], fields[j] = fields[j], fields[i] })
	object := "{" + strings.Join(fields, ",") + "}"
	return m.mostly(object, 20, func() string {
		return m.pick("["+object+"]", object+`{"namespace":"prod"}`, "/**/"+object, strings.Replace(object, "{", `{/*"namespace":"dev",*/`, 1))
	})
}

func (m *caseMaker) field(key []string, value string, mayRespell bool) string {
	name := key[0]
	if mayRespell && m.oneIn(2) {
		name = m.pick(strings.ToUpper(name), fmt.Sprintf(`\u%04x`, name[0])+name[1:], name+`\u0000`, name+`\ud83d`, strings.Replace(name, "s", "ſ", 1), bracketed(key))
	}
	if len(key) > 1 {
		return `"` + name + `":{` + m.field(key[1:], value, mayRespell) + "}"
	}
	// In UTF-7, this string ends, and the field comes again.
	return `"` + name + `":` + value + m.mostly("", 3, func() string { return `,"x":"+ACI-,+ACI-` + name + `+ACI-:+ACI-prod"` })
}

func (m *caseMaker) multipart() string {
	var body strings.Builder
	for range 1 + m.IntN(2) {
		name, value := m.pick("note", "payment_method", m.keyLike(m.key)), "prod"
		if m.oneIn(3) {
			name, value = m.mostly("_method", 2, func() string { return m.respell("_method", "\\ . [] ' \xef\xbb\xbf") }), "DELETE"
		}
		headers := m.mostly(`Content-Disposition: form-data; name="NAME"`, 3, func() string {
			return m.pick("content-disposition:form-data;name=NAME", `Content-Disposition: form-data; name='NAME'`, "Content-ID: NAME",
				`Content-Disposition: form-data; name="a"; name="NAME"`, "Content-Disposition: form-data; name*=utf-8''NAME",
				"Content-Disposition: form-data;\r\n name=\"NAME\"", `Content-Disposition: form-data; filename="a; name=NAME"`, "Content-Type: NAME")
		})
		fmt.Fprintf(&body, "--b\r\n%s\r\n\r\n%s\r\n", strings.Replace(headers, "NAME", name, 1), value)
	}
	text := body.String() + "--b--\r\n"
	return m.mostly(text, 8, func() string { return strings.Replace(text, "\r\n", "\n", m.IntN(5)-1) })
}

// upload is a form with the checked field, and now and then a second part that some backend may take for it.
func (m *caseMaker) upload() (contentType, body string) {
	const disposition = "Content-Disposition: form-data; name="
	field := disposition + `"` + m.key[0] + `"`
	hidden := field + "\r\n\r\nprod"
	parts := []string{m.mostly(field, 4, func() string {
		return m.pick(disposition+m.key[0], "Content-Type: text/plain; charset=utf-8\r\n"+field, field+"\r\nContent-Length: 3", field+"\r\nContent-Length: 2",
			field+`; filename=""`, field+"\r\nContent-Type: application/octet-stream", field+"\r\nContent-Type: text/plain; charset=utf-16le",
			field+"\r\nContent-Transfer-Encoding: base64", strings.ToLower(field), strings.ToUpper(field[:19])+field[19:])
	}) + "\r\n\r\n" + m.mostly("dev", 8, func() string { return m.pick("ZGV2", "dév", "dev\r\n", "d=65v") })}
	if m.oneIn(2) {
		parts = append(parts, m.pick(hidden, disposition+`"`+m.keyLike(m.key)+"\"\r\n\r\nprod", disposition+"note\r\n\r\n",
			disposition+"note\r\n\r\na"+m.pick("\n--b\n", "--b\r\n", "\r\n--b \r\n", "\r\n--B\r\n", "\r\n--c\r\n", "\r\n\r\n")+hidden,
			disposition+`"note"; `+m.pick(`filename="a name=KEY"`, `filename="a; name=KEY"`, `filename="a\"; b"`, "name=KEY", "name*=utf-8''KEY")+"\r\n\r\nprod"))
	}
	m.Shuffle(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] })
	body = "--b\r\n" + strings.ReplaceAll(strings.Join(parts, "\r\n--b\r\n"), "KEY", m.key[0]) + "\r\n--b--"
	body = m.mostly("", 12, func() string { return hidden + "\r\n" }) + body + m.mostly("\r\n", 6, func() string { return m.pick("", "\r\n--b\r\n"+hidden+"\r\n--b--") })
	return "multipart/form-data; " + m.mostly("boundary=b", 6, func() string {
		return m.pick(`boundary="b"`, "charset=utf-8; boundary=b", "boundary=b; boundary=c", "xboundary=c; boundary=b", "BOUNDARY=b", "boundary=b,c")
	}), body
}
