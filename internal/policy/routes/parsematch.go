package routes

import (
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/target"
)

const (
	everyPath = "/{rest...}"
	// knownMethods has HTTP's own nine first.
	knownMethods = "GET HEAD POST PUT PATCH DELETE OPTIONS CONNECT TRACE QUERY PURGE PROPFIND PROPPATCH MKCOL COPY MOVE LOCK UNLOCK REPORT SEARCH"
)

func (p *parser) match(v document.Value) (m Match, isGRPC bool) {
	fields := v.Own("hosts", "methods", "path", "grpc", "preflight")
	m.Hosts = append(readHosts(fields.Get("hosts")), p.mount.hosts...)
	m.Methods = readMethods(fields.Get("methods"))
	if m.Preflight = fields.Get("preflight").Bool(false); m.Preflight {
		if m.Methods != nil {
			fields.Get("methods").Errorf("a preflight's method is always OPTIONS: leave methods out")
		}
		m.Methods = []string{http.MethodOptions}
	}

	switch path, grpc := fields.Get("path"), fields.Get("grpc"); {
	case grpc.Written():
		method := strings.TrimPrefix(grpc.RequiredText(), "/")
		if path.Written() || m.Methods != nil || strings.Count(method, "/") != 1 {
			grpc.Errorf("write grpc as package.Service/Method or package.Service/{method}, with no path, methods or preflight beside it")
		}
		// Any HTTP method and content type: gRPC-Web and Connect reach the same handler with others.
		m.Path, isGRPC = readPath(grpc, "/"+method, p.mount.prefix), true
	case path.Written():
		m.Path = readPath(path, path.Text(), p.mount.prefix)
	default:
		if !m.Preflight && len(m.Methods) == 0 && fields.Get("hosts").Empty() {
			v.Errorf("match is required; for every request write match: {path: %q}", everyPath)
		}
		m.Path = readPath(v, everyPath, p.mount.prefix)
	}
	return m, isGRPC
}

// nonEmpty refuses a list that is there but empty: it could mean nothing or everything.
func nonEmpty(list document.Value) []document.Value {
	if list.Written() && list.Empty() {
		list.Errorf("the list is empty: fill it, or leave it out to match everything")
	}
	return list.Items()
}

func readHosts(list document.Value) []string {
	var hosts []string
	for _, item := range nonEmpty(list) {
		name, isWildcard := strings.CutPrefix(item.Text(), "*.")
		host, ok := normalizeHost(name)
		if !ok || host == "" {
			item.Errorf("%q is not a host: write a name such as api.example.com or *.example.com", item.Text())
		}
		if _, _, err := net.SplitHostPort(name); err == nil {
			item.Warnf("ports are not compared, so this matches %s on every port", host)
		}
		if isWildcard {
			host = "*." + host
		}
		hosts = append(hosts, host)
	}
	return hosts
}

func readMethods(list document.Value) []string {
	var methods []string
	for _, item := range nonEmpty(list) {
		method := strings.ToUpper(item.Text())
		if target.CheckMethod(method) != nil || method == "*" {
			item.Errorf("%q is not a method; leave methods out to match all", item.Text())
		} else if !slices.Contains(strings.Fields(knownMethods), method) {
			item.Warnf("%s is no standard method, so requests may pass this route by%s", method, problem.Suggest(method, strings.Fields(knownMethods)[:9]))
		}
		if methods = append(methods, method); method == http.MethodGet {
			methods = append(methods, http.MethodHead)
		}
	}
	slices.Sort(methods)
	return slices.Compact(methods)
}

// readPath returns the prefix followed by the pattern's segments.
func readPath(at document.Value, pattern string, prefix []Segment) []Segment {
	path := slices.Clone(prefix)
	parsed, err := target.Parse(pattern)
	if err != nil || strings.Contains(pattern, "?") {
		at.Errorf(`path %q could match no request: start it with "/", and leave out any query, "//", "." and ".."`, pattern)
		return path
	}
	// Braces are looked for before decoding, so that "%7B" is a literal one.
	written := strings.Split(pattern[1:], "/")
	for i, literal := range parsed.Segments {
		if name, ok := strings.CutPrefix(written[i], ":"); ok {
			at.Warnf("%s is a literal segment: a variable is written {%s}", written[i], name)
		}
		if !strings.ContainsAny(written[i], "{}*") {
			path = append(path, Segment{Literal: literal})
			continue
		}
		name, opened := strings.CutPrefix(written[i], "{")
		name, closed := strings.CutSuffix(name, "}")
		name, rest := strings.CutSuffix(name, "...")
		switch {
		case !opened || !closed || name == "" || strings.ContainsAny(name, "{}.*"):
			at.Errorf("segment %q: a variable is a whole segment, {name}, or the rest of the path, {name...}", written[i])
		case rest && i < len(parsed.Segments)-1:
			at.Errorf("%s must come last", written[i])
		case slices.ContainsFunc(path, func(s Segment) bool { return s.Variable == name }):
			at.Errorf("the variable {%s} is used twice", name)
		}
		path = append(path, Segment{Variable: name, Rest: rest})
	}
	return path
}
