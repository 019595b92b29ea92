package main

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
)

// plainRoutes selects on nothing but the path, and decides as the Kubernetes grammar does.
const plainRoutes = `apiVersion: kube-extauthz/v1
kind: RouteMap
routes:
- name: core
  match: {path: "/api/v1/namespaces/{namespace}/{resource}/{name}"}
  require: [{resource: "{resource}", namespace: "{namespace}", name: "{name}"}]
- name: grouped
  match: {path: "/apis/{group}/v1/namespaces/{namespace}/{resource}/{name}"}
  require: [{apiGroup: "{group}", resource: "{resource}", namespace: "{namespace}", name: "{name}"}]
- {name: rest, match: {path: "/{rest...}"}, kubernetes: {}}
`

// againstBaseline shows what a change costs the requests that do not use it.
func (b *bench) againstBaseline() error {
	if b.baseline == "" {
		return errors.New("name an earlier build with -baseline")
	}
	routes := filepath.Join(b.dir, "routes.yaml")
	if err := os.WriteFile(routes, []byte(plainRoutes), 0o600); err != nil {
		return err
	}
	earlier := *b
	earlier.server = b.baseline
	setups, err := b.measureThroughEnvoy(func(allowed, refused []request) (envoySetups, error) {
		s := envoySetups{none: &setup{name: "No filter", edits: replaceFilter(""), requests: allowed}}
		s.all = []*setup{s.none}
		for _, mapped := range []struct{ name, routes string }{{"Without a route map", ""}, {"With a route map", routes}} {
			for _, build := range []*bench{b, &earlier} {
				s.all = append(s.all, &setup{name: mapped.name, requests: allowed, refused: refused[:200], server: func(address string) (*process, error) {
					if mapped.routes == "" {
						return build.startOursAt("--grpc-addr", address, medium)
					}
					return build.startOursAt("--grpc-addr", address, medium, "KUBE_EXTAUTHZ_ROUTES="+mapped.routes)
				}})
			}
		}
		return s, nil
	})
	if err != nil {
		return err
	}
	for pair := range slices.Chunk(setups.all[1:], 2) {
		now, then := pair[0], pair[1]
		report := func(at string, load func(*setup) *phase) {
			b.row(now.name+", "+at+", against the baseline: added CPU; the server's part", "%s; %s",
				spread(ratios(setups.addedCPU(now, load), setups.addedCPU(then, load))), spread(ratios(load(now).cpu(ofServer), load(then).cpu(ofServer))))
		}
		report("at 1,000 a second", steady)
		report("at saturation", saturated)
	}
	return nil
}
