// Package bootstrap is the one source of Envoy's configuration: for "envoy-config", "init", "up" and the files in envoy/.
// It fills in templates, and does not marshal Envoy's types, so that each setting keeps the comment that gives its reason.
package bootstrap

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/internal/routes"
)

//go:embed templates
var templates embed.FS

// Options are the flags of "envoy-config". An empty address is the shape's own.
type Options struct {
	Shape, Listen, Upstream, Server string
	// HTTP2 is what the upstream speaks.
	HTTP2 bool
	// MethodInBody is for an upstream that takes a POST's method from its body.
	MethodInBody bool
	// Routes may be nil. RoutePaths are where it was read.
	Routes     *routes.Map
	RoutePaths []string
	// ModuleFlags replace the shape's own.
	ModuleFlags []string
	// OwnsPort keeps other processes from listening at the same address.
	OwnsPort bool
}

// page is all that the templates read.
type page struct {
	shape
	Listen, Upstream, Server      Address
	HTTP2, MethodInBody, OwnsPort bool
	Command                       string
	Flags                         []string

	Routes         *routes.Map
	BodyRoutes     []bodyRoute
	EncodedSlashes bool
	CopiedHeaders  []string
}

// Generate returns a bootstrap. Its errors name the flag at fault.
func Generate(o Options) (string, error) {
	p, err := newPage(&o)
	if err != nil {
		return "", err
	}
	return p.fill(), nil
}

func newPage(o *Options) (*page, error) {
	i := slices.Index(Shapes(), o.Shape)
	if i < 0 {
		return nil, fmt.Errorf("--shape: %q is none of %s", o.Shape, strings.Join(Shapes(), ", "))
	}
	p := &page{shape: shapes()[i], HTTP2: o.HTTP2, MethodInBody: o.MethodInBody, OwnsPort: o.OwnsPort, Routes: o.Routes}
	switch {
	case p.Module && o.Server != "":
		return nil, fmt.Errorf("--server: the shape %s has the module, and asks no server", p.Name)
	case !p.Module && len(o.ModuleFlags) > 0:
		return nil, fmt.Errorf(`the shape %s has no module: give the flags after "--" to "kube-extauthz serve"`, p.Name)
	}
	p.Command = "kube-extauthz envoy-config"
	for _, arg := range o.args() {
		if err := checkPrintable(arg); err != nil {
			return nil, err
		}
		p.Command += " " + ShellWord(arg)
	}
	p.Flags = p.moduleFlags(o)
	return p, errors.Join(p.readAddresses(o), p.readRoutes())
}

// args are those of the command that prints the same.
func (o *Options) args() (args []string) {
	add := func(flag string, values ...string) {
		for _, value := range values {
			if value != "" {
				args = append(args, flag, value)
			}
		}
	}
	add("--shape", o.Shape)
	add("--listen", o.Listen)
	add("--upstream", o.Upstream)
	add("--server", o.Server)
	add("--routes", o.RoutePaths...)
	if o.HTTP2 {
		args = append(args, "--upstream-http2")
	}
	if o.MethodInBody {
		args = append(args, "--method-in-body")
	}
	if len(o.ModuleFlags) > 0 {
		args = slices.Concat(args, []string{"--"}, o.ModuleFlags)
	}
	return args
}

func (s *shape) moduleFlags(o *Options) []string {
	paths := o.RoutePaths
	namesRoutes := slices.ContainsFunc(o.ModuleFlags, func(flag string) bool { return flag == "--routes" || strings.HasPrefix(flag, "--routes=") })
	if len(paths) == 0 && s.preset != "" && !namesRoutes {
		paths = []string{s.preset}
	}
	var routeFlags []string
	for _, path := range paths {
		routeFlags = append(routeFlags, "--routes="+path)
	}
	if len(o.ModuleFlags) > 0 {
		return slices.Concat(o.ModuleFlags, routeFlags)
	}
	return slices.Concat([]string{"--policy=/etc/kube-extauthz/policy", "--token-auth-file=/etc/kube-extauthz/tokens.csv"}, routeFlags, s.flags)
}

func (p *page) readAddresses(o *Options) (err error) {
	if p.Listen, err = ParseListen(cmp.Or(o.Listen, p.listen, usualListen)); err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	if p.Upstream, err = ParseUpstream(cmp.Or(o.Upstream, p.upstream, usualUpstream)); err != nil {
		return fmt.Errorf("--upstream: %w", err)
	}
	if p.Server, err = parseServer(cmp.Or(o.Server, p.server, usualServer)); err != nil {
		return fmt.Errorf("--server: %w", err)
	}
	p.Upstream.OnlyIPv4, p.Server.OnlyIPv4 = p.Compose, p.Compose

	takesUpstream := p.Listen.Host == p.Upstream.Host || p.Listen.Host == "0.0.0.0" && p.Upstream.IsLoopback() ||
		p.Listen.Host == "127.0.0.1" && p.Upstream.IsLocalhost()
	if takesUpstream && p.Listen.Port == p.Upstream.Port {
		return fmt.Errorf("the upstream %s is where Envoy would listen itself: give --listen another port", p.Upstream)
	}
	return nil
}

// plainHeader has no "%", which Envoy would read as a format, and no "*", which the check would read as a prefix.
var plainHeader = regexp.MustCompile(`^[a-z0-9._-]+$`)

func (p *page) readRoutes() error {
	for _, route := range routes.Of(p.Routes) {
		p.EncodedSlashes = p.EncodedSlashes || route.AllowEncodedSlash
		if route.ReadsBody() != routes.NoBody && bodyBytesOf(route) > usualBodyBytes {
			p.BodyBytes = max(p.BodyBytes, bodyBytesOf(route))
		}
		for _, header := range route.SetHeaders {
			switch {
			case !p.OverHTTP || strings.HasPrefix(header.Name, "x-") || slices.Contains(p.CopiedHeaders, header.Name):
			case !plainHeader.MatchString(header.Name):
				return fmt.Errorf("--routes: route %s sets the header %q, which a check over HTTP cannot pass on: rename it", route.Name, header.Name)
			default:
				p.CopiedHeaders = append(p.CopiedHeaders, header.Name)
			}
		}
	}
	// The module asks for a body when it needs one, and these two shapes hold all unless they know the routes.
	if !p.Module && (p.Routes != nil || !p.MCP && !p.OpenAI) {
		p.BodyRoutes = bodyRoutes(p.Routes, p.MethodInBody, max(p.BodyBytes, usualBodyBytes))
	}
	return nil
}

// action is what a route does with a request that passes.
func (p *page) action(stream bool) string {
	switch {
	case p.MCP && p.Upstream.IsLoopback():
		return fmt.Sprintf(`{cluster: app, host_rewrite_literal: "localhost:%d", timeout: 0s, idle_timeout: 3600s}`, p.Upstream.Port)
	case stream || p.MCP || p.OpenAI:
		return "{cluster: app, timeout: 0s, idle_timeout: 3600s}"
	}
	return "{cluster: app, timeout: 60s}"
}

// bodyRoutesHideStreams tells that one of them, which has a timeout, could take a watch or a WebSocket.
func (p *page) bodyRoutesHideStreams() bool {
	return !p.MCP && !p.OpenAI && slices.ContainsFunc(p.BodyRoutes, func(r bodyRoute) bool { return r.takesGET && !r.Stream })
}
