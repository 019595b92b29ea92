BIN := bin/kube-extauthz
MODULE := bin/libkube_extauthz.so
MODULE_LDFLAGS ?= -s -w

.PHONY: fuzz bench build module bootstraps demo demo-envoy demo-module test race lint lint-module e2e e2e-envoy e2e-backends e2e-backends-long e2e-sdks long-checks soak soak-module snapshot clean

# Without gRPC's debug pages the linker can drop unused methods: a fifth of the program.
build:
	CGO_ENABLED=0 go build -trimpath -tags grpcnotrace -ldflags='-s -w' -o $(BIN) ./cmd/kube-extauthz

# Envoy's dynamic module, for Linux. It needs a C compiler. With netgo it looks names up as the server does.
module:
	CGO_ENABLED=1 go build -buildmode=c-shared -trimpath -tags grpcnotrace,netgo,osusergo -ldflags='$(MODULE_LDFLAGS)' -o $(MODULE) ./cmd/kube-extauthz-module
	@rm $(MODULE:.so=.h)

# Each bootstrap in the tree, from the command that it names. Their source is internal/tools/bootstrap.
bootstraps:
	go test ./envoy -count=1 -run '^TestEachBootstrapIsWhatItsCommandPrints$$' -update

demo: build
	@go run ./examples/demo $(BIN)

# The same tour as HTTP requests through one real Envoy. STAY=1 leaves it running for your own.
demo-envoy: build
	@go build -o bin/demo ./examples/demo
	@ENVOY_VERSIONS='$(firstword $(ENVOY_VERSIONS))' .ci/with-envoy \
		sh -c 'exec bin/demo -envoy "$$ENVOY" $(if $(filter-out 0,$(STAY)),-stay) $(BIN)'

# Envoy with the module inside it, and no server.
demo-module: module
	@go build -o bin/demo ./examples/demo
	@ENVOY_VERSIONS='$(firstword $(ENVOY_VERSIONS))' .ci/with-envoy sh -c 'exec bin/demo -envoy "$$ENVOY" -module $(dir $(MODULE))'

test:
	go test ./...
	cd bench/loadbench && go test ./...

# The race detector makes a test several times slower, so it runs where goroutines meet, and not on the corpus or on random policies.
# Without GORACE it sleeps for a second at each exit, and the tests start the program hundreds of times.
RACE_TEST = GORACE=atexit_sleep_ms=0 go test -race
RACE_SKIP = Conformance|InTheDocs|EveryEntryPoint|WhoCan|Diff|Suggest|Unused|CurrentAnswer
race:
	$(RACE_TEST) -skip '$(RACE_SKIP)' ./test/acceptance ./extauthz/... ./engines/webhook ./internal/frontend/... ./internal/remote/... \
		./internal/reload ./internal/source/cluster ./internal/server/... ./internal/format/files ./internal/identity/keyset

# The programs that these two need come from conda-forge, by micromamba.
# The linter's cache names files by absolute path, so checkouts that shared one would misread each other's.
lint lint-module: export GOLANGCI_LINT_CACHE = $(CURDIR)/bin/lint-cache
lint: lint-module
	.ci/with-tools lint golangci-lint run --build-tags grpcnotrace ./...
	cd bench/loadbench && ../../.ci/with-tools lint golangci-lint run --build-tags grpcnotrace ./...
	.ci/with-tools lint ruff check --no-cache test/e2e/backends test/e2e/sdks
	.ci/with-tools lint biome lint --error-on-warnings test/e2e/backends test/e2e/sdks
	.ci/with-tools rack sh -c '! ruby -wc test/e2e/backends/rack_echo.rb 2>&1 | grep -vx "Syntax OK"'
	.ci/with-tools backends php --syntax-check test/e2e/backends/laravel.php

# Without cgo, ./... leaves the module out. With its tags and -buildmode=pie, the linter reuses what "make module" compiles.
# Staticcheck would take a minute to analyse every dependency again. The hooks' signatures are Envoy's, const or not.
lint-module:
ifeq ($(shell uname),Linux)
	CGO_ENABLED=1 GOFLAGS="$$GOFLAGS -trimpath -buildmode=pie" .ci/with-tools lint \
		golangci-lint run --disable staticcheck --build-tags grpcnotrace,netgo,osusergo ./cmd/kube-extauthz-module
endif
	.ci/with-tools cppcheck cppcheck --quiet --error-exitcode=1 --std=c11 --check-level=exhaustive \
		--enable=warning,style,performance,portability --suppress=constParameterPointer cmd/kube-extauthz-module

# With another set of tags than the program's, gRPC and all that imports it would be compiled again.
E2E_TEST = go test -tags e2e,grpcnotrace -count=1

# Linking the tests of the other packages would take time, and run nothing.
E2E_PACKAGES = $(sort $(dir $(shell grep -rl --include='*_test.go' '^func TestE2E' .)))
e2e: e2e-envoy e2e-backends e2e-sdks
	.ci/with-promtool .ci/with-tools e2e $(E2E_TEST) -timeout 12m -run '^TestE2E' $(E2E_PACKAGES)

# With your own Envoy, from $ENVOY or PATH, if you have one. Otherwise with each of these.
ENVOY_VERSIONS ?= 1.40.0
e2e-envoy: module
	ENVOY_VERSIONS='$(ENVOY_VERSIONS)' .ci/with-envoy .ci/with-tools e2e $(E2E_TEST) -timeout 8m -run '^TestEnvoy' ./test/e2e

# What .ci/run leaves out: the race detector on every test, the Envoy release before, the control planes' schemas, and macOS.
long-checks:
	$(RACE_TEST) -timeout 20m ./...
	$(MAKE) e2e-envoy ENVOY_VERSIONS=1.39.3
	.ci/with-tools e2e $(E2E_TEST) -timeout 8m -run '^TestSchema' ./test/e2e
	GOOS=darwin go vet -tags e2e,soak ./...
	cd bench/loadbench && GOOS=darwin go vet ./...

# Whether real backends read a request as we checked it. The long run takes up to ten minutes, and is not part of CI.
BACKEND_TESTS = ENVOY_VERSIONS='$(firstword $(ENVOY_VERSIONS))' .ci/with-envoy .ci/with-backends $(E2E_TEST) -run '^TestBackends' ./test/e2e
e2e-backends: module
	$(BACKEND_TESTS) -timeout 5m

SEED ?= 2
REQUESTS ?= 10000
e2e-backends-long: module
	$(BACKEND_TESTS) -timeout 0 -v -seed $(SEED) -requests $(REQUESTS)

# The official Python and TypeScript SDKs, with their default settings.
e2e-sdks: module
	ENVOY_VERSIONS='$(firstword $(ENVOY_VERSIONS))' .ci/with-envoy .ci/with-sdks $(E2E_TEST) -timeout 5m -run '^TestSDKs' ./test/e2e

# About 40 minutes, on a machine that is otherwise idle. OPA=PATH adds OPA's Envoy plugin.
bench: build module
	cd bench/loadbench && go build -o ../../bin/loadbench .
	ENVOY_VERSIONS=$(firstword $(ENVOY_VERSIONS)) .ci/with-envoy go run ./bench -chart docs/performance.svg -opa '$(OPA)' $(BENCHFLAGS)

# Load, reloads, broken files and a stalling webhook at once; then a flood of costly checks. It is not part of CI.
SOAK ?= 1m
soak:
	go test -race -tags soak -count=1 -timeout 0 -v -run '^TestSoak$$' ./test/acceptance -soak $(SOAK)
	go test -tags soak -count=1 -timeout 0 -v -run '^TestFlood$$' ./test/acceptance -soak $(SOAK)

# The module in Envoy: load, reloads, listener updates, a stalling webhook and clients that leave. CI runs four seconds of it.
soak-module: module
	ENVOY_VERSIONS='$(firstword $(ENVOY_VERSIONS))' .ci/with-envoy $(E2E_TEST) -timeout 0 -v -run '^TestEnvoyModuleSoak$$' ./test/e2e -soak $(SOAK)

# This platform's archive, in dist/. On Linux that has the module too. It builds no image and publishes nothing.
snapshot:
	.ci/with-tools release goreleaser check
	sed "s/targets: .*/targets: [$$(go env GOHOSTOS)_$$(go env GOHOSTARCH)]/" .goreleaser.yaml | \
		.ci/with-tools release goreleaser release --config - --snapshot --clean --skip=docker

# Five minutes for each parser; FUZZTIME=30s shortens that.
fuzz:
	.ci/fuzz

clean:
	rm -rf bin dist
