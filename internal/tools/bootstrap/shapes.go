package bootstrap

// The largest bodies that Envoy holds.
const (
	mebibyte        = 1 << 20
	usualBodyBytes  = 1 * mebibyte
	mcpBodyBytes    = 4 * mebibyte
	openAIBodyBytes = 12 * mebibyte
)

// The shapes that other tools ask for.
const (
	Sidecar = "sidecar"
	Module  = "module"
	Compose = "compose"
)

// shape is one kind of deployment: which parts of the templates it has, and where it differs from the usual addresses.
type shape struct {
	Name string

	TLS, ClientCertificates, CORS, SignIn bool
	Module, OverHTTP, Compose             bool
	MCP, OpenAI                           bool
	// BodyBytes is set if it holds bodies even without a route map.
	BodyBytes int

	listen, upstream, server string
	// preset and flags are for the module.
	preset string
	flags  []string
}

const (
	usualListen   = "0.0.0.0:8000"
	usualUpstream = "127.0.0.1:8080"
	usualServer   = "unix:/run/kube-extauthz/grpc.sock"

	tlsListen   = "0.0.0.0:8443"
	tlsUpstream = "backend.example.com:8080"
)

func shapes() []shape {
	return []shape{
		{Name: Sidecar},
		{Name: "edge", TLS: true, ClientCertificates: true, CORS: true, listen: tlsListen, upstream: tlsUpstream},
		{Name: "browser", TLS: true, SignIn: true, listen: tlsListen, upstream: tlsUpstream},
		{Name: "http-service", OverHTTP: true, server: "unix:/run/kube-extauthz/http.sock"},
		{Name: Compose, Compose: true, upstream: "echo:8080", server: "authz:9191"},
		{Name: Module, Module: true},
		{Name: "mcp", MCP: true, CORS: true, BodyBytes: mcpBodyBytes},
		{
			Name: "mcp-module", Module: true, MCP: true, CORS: true, BodyBytes: mcpBodyBytes, preset: "preset:mcp",
			flags: []string{"--resource-metadata-url=https://mcp.example.com/.well-known/oauth-protected-resource/mcp"},
		},
		{Name: "openai", OpenAI: true, BodyBytes: openAIBodyBytes},
		{Name: "openai-module", Module: true, OpenAI: true, BodyBytes: openAIBodyBytes, preset: "preset:openai"},
	}
}

// Shapes returns the names of the shapes, the usual one first.
func Shapes() (names []string) {
	for _, s := range shapes() {
		names = append(names, s.Name)
	}
	return names
}
