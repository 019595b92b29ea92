package envoy_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

const (
	sidecar      = "sidecar.yaml"
	edge         = "edge.yaml"
	browser      = "browser.yaml"
	overHTTP     = "http-service.yaml"
	mcp          = "mcp.yaml"
	module       = "module.yaml"
	mcpModule    = "mcp-module.yaml"
	openAI       = "openai.yaml"
	openAIModule = "openai-module.yaml"
	compose      = "../examples/compose/envoy/envoy.yaml"
)

// check records what is wrong with one aspect of a bootstrap.
type check func(*config)

func commonChecks() []check {
	return []check{
		checkSchema, checkTypeURLs, checkDeprecations, checkClusterNames, checkPerFilterKeys,
		checkAdmin, checkListeners, checkRequestParsing, checkNoBypass, checkExtAuthz,
		checkRoutesKeepRequest, checkCircuitBreakers,
	}
}

func checksByFile() map[string][]check {
	return map[string][]check{
		overHTTP:     {checkFilterOrder(extAuthzType, routerType), checkHTTPService, checkAuthzOnSocket, checkAppOnLoopback},
		sidecar:      {checkFilterOrder(extAuthzType, routerType), checkGRPCService, checkAuthzCluster, checkAuthzOnSocket, checkAppOnLoopback},
		mcp:          {checkFilterOrder(corsType, extAuthzType, routerType), checkGRPCService, checkAuthzCluster, checkAuthzOnSocket, checkAppOnLoopback},
		mcpModule:    {checkFilterOrder(corsType, moduleType, routerType), checkModule, checkAppOnLoopback},
		compose:      {checkFilterOrder(extAuthzType, routerType), checkGRPCService, checkAuthzCluster, checkRemoteAddress, checkIPv4Lookups},
		module:       {checkFilterOrder(moduleType, routerType), checkModule, checkAppOnLoopback},
		openAI:       {checkFilterOrder(extAuthzType, routerType), checkGRPCService, checkAuthzCluster, checkAuthzOnSocket, checkAppOnLoopback},
		openAIModule: {checkFilterOrder(moduleType, routerType), checkModule, checkAppOnLoopback},
		browser: {
			checkFilterOrder(oauth2Type, extAuthzType, routerType), checkGRPCService, checkAuthzCluster, checkAuthzOnSocket,
			checkRemoteAddress, checkSignIn,
		},
		edge: {
			checkFilterOrder(corsType, extAuthzType, routerType), checkGRPCService, checkAuthzCluster, checkAuthzOnSocket,
			checkRemoteAddress, checkClientCertificates, checkCORS,
		},
	}
}

// faults holds text to the checks of the named file.
func faults(file, text string) []string {
	c, err := parse(text)
	if err != nil {
		return []string{err.Error()}
	}
	byPurpose := []check{checkNoBodies, checkStreaming, checkNoUnderscores, checkNoEscapedSlashes}
	switch file {
	case mcp, mcpModule:
		byPurpose = []check{checkWholeBodies, checkNoEscapedSlashes}
	case openAI, openAIModule:
		byPurpose = []check{checkWholeBodies, checkNoUnderscores, checkEscapedSlashesStay}
	}
	for _, run := range slices.Concat(commonChecks(), byPurpose, checksByFile()[file]) {
		run(c)
	}
	return c.faults
}

func read(t *testing.T, file string) string {
	t.Helper()
	data, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestShippedBootstrapsHaveNoFaults(t *testing.T) {
	for file := range checksByFile() {
		for _, fault := range faults(file, read(t, file)) {
			t.Errorf("%s: %s", file, fault)
		}
	}
}

func TestEveryBootstrapIsChecked(t *testing.T) {
	files, err := filepath.Glob("*.yaml")
	if err != nil || len(files) == 0 {
		t.Fatalf("found %v, error %v", files, err)
	}
	for _, file := range files {
		if checksByFile()[file] == nil {
			t.Errorf("%s is not in checksByFile", file)
		}
	}
}
