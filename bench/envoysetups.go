package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
)

// setup is Envoy with one way to authorize.
type setup struct {
	name string
	// file is a shipped bootstrap, by default the sidecar. edits change it beyond its addresses.
	file  string
	edits []edit
	// server is nil if Envoy asks none. It listens on a Unix socket unless overTCP.
	server  func(address string) (*process, error)
	overTCP bool
	module  *embedded
	// requests must all be allowed, and refused must not be.
	requests, refused []request
	ours              bool

	envoy, authorizer *process
	client            *httpClient
	steady, saturated phase
	// peakMiB is Envoy's, in each round.
	peakMiB []float64
}

// envoySetups are all that is measured. Those with a name of their own are what the others are compared with.
type envoySetups struct {
	none, floor, ours, opa                   *setup
	module, moduleWithTokens, oursWithTokens *setup
	// filters are Envoy's own RBAC, with ever more policies. It tries them one by one.
	filters []*setup
	all     []*setup
}

func (b *bench) envoySetups(allowed, refused []request) (envoySetups, error) {
	// Only allowed requests are timed: a refusal would spare Envoy the backend, and flatter whoever refuses.
	with := func(s setup) *setup {
		s.requests, s.refused = allowed, refused[:200]
		return &s
	}
	serve := func(flag string, env ...string) func(string) (*process, error) {
		return func(address string) (*process, error) { return b.startOursAt(flag, address, medium, env...) }
	}
	s := envoySetups{
		none:  &setup{name: "No filter", edits: replaceFilter(""), requests: allowed},
		floor: &setup{name: "gRPC server that does nothing", server: b.startFloorAt, requests: allowed},
		ours:  with(setup{name: "kube-extauthz, Unix socket", server: serve("--grpc-addr"), ours: true}),
	}
	for _, policies := range []int{20, 200, 1000} {
		known := allowed[:policies]
		s.filters = append(s.filters, &setup{
			name: fmt.Sprintf("Envoy's RBAC filter, %d policies", policies), edits: replaceFilter(rbacFilter(known)), requests: known, refused: refused[:1],
		})
	}
	signed := *with(setup{ours: true})
	trustTokens, err := b.withTokens(&signed.requests, &signed.refused)
	s.module, s.moduleWithTokens = b.withModule(*with(setup{name: "The module"}), trustHeaders()), b.withModule(signed, trustTokens)
	s.moduleWithTokens.name, s.oursWithTokens = "The module, JWTs", &signed
	signed.name = "kube-extauthz, Unix socket, JWTs"
	signed.server = func(address string) (*process, error) {
		return b.startOursWith(trustTokens, "--grpc-addr", address, medium)
	}

	s.all = slices.Concat([]*setup{s.none}, s.filters, []*setup{
		s.module,
		s.moduleWithTokens,
		s.floor,
		s.ours,
		s.oursWithTokens,
		with(setup{name: "kube-extauthz, Unix socket, dynamic metadata", server: serve("--grpc-addr"), edits: []edit{{`(?m)^( +)timeout: 0.5s$`, "$0\n${1}initial_metadata: [{key: x-authz-metadata, value: 'true'}]"}}, ours: true}),
		with(setup{name: "kube-extauthz, Unix socket, GOMAXPROCS=1", server: serve("--grpc-addr", "GOMAXPROCS=1"), ours: true}),
		with(setup{name: "kube-extauthz, TCP", server: serve("--grpc-addr"), overTCP: true, ours: true}),
		with(setup{name: "kube-extauthz, HTTP on a Unix socket", file: "http-service.yaml", server: serve("--http-addr"), ours: true}),
	})
	if b.opa != "" {
		s.opa = with(setup{
			name: "OPA", server: func(address string) (*process, error) { return b.startOPAAt(address, medium) },
			// The plugin reads only the joined headers.
			edits: []edit{{"encode_raw_headers: true", ""}},
		})
		s.all = append(s.all, s.opa)
	}
	return s, err
}

// edit replaces what a regular expression matches, which must be something.
type edit struct{ pattern, replacement string }

func replaceFilter(filter string) []edit {
	return []edit{{`(?m)^( +)- name: envoy.filters.http.ext_authz\n(?s:.*?)( +- name: envoy.filters.http.router)`, "${1}" + filter + "\n${2}"}}
}

// rbacFilter lets each of these callers use its method below its path.
func rbacFilter(requests []request) string {
	var policies []string
	for i, r := range requests {
		path, _, _ := strings.Cut(r.Target, "?")
		policies = append(policies, fmt.Sprintf(`p%d: {principals: [{header: {name: x-remote-user, string_match: {exact: %q}}}], `+
			`permissions: [{and_rules: {rules: [{header: {name: ":method", string_match: {exact: %q}}}, {url_path: {path: {prefix: %q}}}]}}]}`, i, r.User, r.Method, path))
	}
	return `- {name: rbac, typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.rbac.v3.RBAC, rules: {policies: {` + strings.Join(policies, ", ") + "}}}}"
}

// start runs the server and Envoy, and connects. It leaves its files in dir.
func (s *setup) start(envoy, dir, backend string) error {
	text, err := os.ReadFile("envoy/" + cmp.Or(s.file, "sidecar.yaml"))
	if err != nil {
		return err
	}
	asks, endpoint := "unix:"+dir+"/authz.sock", "pipe: {path: "+dir+"/authz.sock}"
	if s.overTCP {
		if asks, err = freeAddress(); err != nil {
			return err
		}
		endpoint = socketAddress(asks)
	}
	if s.server != nil {
		if s.authorizer, err = s.server(asks); err != nil {
			return err
		}
	}
	address, err := freeAddress()
	if err != nil {
		return err
	}
	toAuthorizer := []edit{{`pipe: \{.*\}`, endpoint}}
	if s.module != nil {
		toAuthorizer = s.module.edits(dir + "/decisions")
	}
	for _, e := range slices.Concat(s.edits, toAuthorizer, []edit{
		{regexp.QuoteMeta(socketAddress("0.0.0.0:8000")), socketAddress(address)},
		{regexp.QuoteMeta(socketAddress("127.0.0.1:8080")), socketAddress(backend)},
	}) {
		pattern := regexp.MustCompile(e.pattern)
		if !pattern.Match(text) {
			return fmt.Errorf("the bootstrap has no %s", e.pattern)
		}
		text = pattern.ReplaceAll(text, []byte(e.replacement))
	}
	if err := os.WriteFile(dir+"/envoy.yaml", text, 0o600); err != nil {
		return err
	}
	if s.envoy, err = start(address, exec.Command(envoy, "--config-path", dir+"/envoy.yaml", "--disable-hot-restart", "--concurrency", "2")); err != nil {
		return err
	}
	if s.module != nil {
		s.envoy.decisionLog = dir + "/decisions"
	}
	s.client, err = newHTTPClient(address, s.requests)
	return err
}

func socketAddress(address string) string {
	host, port, _ := strings.Cut(address, ":")
	return "socket_address: {address: " + host + ", port_value: " + port + "}"
}

func (s *setup) stop() {
	if s.client != nil {
		s.client.close()
	}
	s.envoy.stop()
	s.authorizer.stop()
	s.client, s.envoy, s.authorizer = nil, nil, nil
}
