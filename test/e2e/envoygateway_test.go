//go:build e2e

package e2e_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/cel-go/cel"
	"google.golang.org/protobuf/encoding/protojson"
	corev1 "k8s.io/api/core/v1"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/envoy"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/kube"
)

const envoyGatewayExamples = "../../examples/proxies/envoy-gateway/"

// TestSchemaOfEnvoyGatewayAcceptsTheExamples runs no Envoy Gateway.
func TestSchemaOfEnvoyGatewayAcceptsTheExamples(t *testing.T) {
	cluster := kube.Start(t)
	for _, namespace := range []string{"shop", "kube-extauthz"} {
		cluster.MustKubectl("create", "namespace", namespace)
	}
	source := downloadModule(t, "github.com/envoyproxy/gateway@v1.9.0", "h1:PaOpud15v3kDCl3L5yc1TdYzggCMpRm1yRjNKmLkzHA=")
	for _, crds := range []string{
		filepath.Join(source, "charts/gateway-helm/charts/crds/crds/generated"),
		filepath.Join(gatewayAPICRDs(t), "standard/gateway.networking.k8s.io_referencegrants.yaml"),
	} {
		cluster.MustKubectl("apply", "--server-side", "--filename", crds)
		cluster.MustKubectl("wait", `--for=jsonpath={.status.conditions[?(@.type=="Established")].status}=True`, "--filename", crds)
	}
	for _, file := range []string{"policy.yaml", "module.yaml"} {
		cluster.MustKubectl("create", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "--filename", envoyGatewayExamples+file)
	}

	example := string(testkit.Must(os.ReadFile(envoyGatewayExamples + "module.yaml")))
	for _, fault := range []struct{ old, new, want string }{
		{"doNotClose:", "do_not_close:", "unknown field"},
		{"  dynamicModule:", "  dynamicModules:", "unknown field"},
		{"type: Local", "type: Remote", "remote field needs to be set"},
	} {
		broken := testkit.File(t, "module.yaml", strings.Replace(example, fault.old, fault.new, 1))
		if _, got, _ := cluster.Kubectl("create", "--dry-run=server", "--validate=strict", "--filename", broken); !strings.Contains(got, fault.want) {
			t.Errorf("with %q for %q: got %q, want %q", fault.new, fault.old, got, fault.want)
		}
	}
}

// gatewaySpecs has the fields that we read from all the objects of module.yaml.
type gatewaySpecs struct {
	DynamicModules []struct {
		Name       string
		Source     struct{ Local struct{ Path string } }
		DoNotClose bool
	}
	Provider struct {
		Kubernetes struct {
			EnvoyDeployment struct {
				Container corev1.Container
				Pod       corev1.PodSpec
			}
		}
	}
	DynamicModule []struct {
		Name, FilterName string
		Config           json.RawMessage
	}
	Authorization struct {
		DefaultAction string
		Rules         []struct{ Action, CEL string }
	}
}

// gatewayBootstrap has the two filters in the form and the order that Envoy Gateway 1.9 gives them. The module
// is off for a Service's route, as if that had an EnvoyExtensionPolicy of its own.
const gatewayBootstrap = `
static_resources:
  listeners:
  - address: {socket_address: {address: 0.0.0.0, port_value: 10080}}
    filter_chains:
    - filters:
      - name: http
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
          stat_prefix: http
          http_filters:
          - name: module
            disabled: true
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.dynamic_modules.v3.DynamicModuleFilter
              dynamic_module_config: {module: {local: {filename: %q}}, do_not_close: %t}
              filter_name: %q
              filter_config: {"@type": type.googleapis.com/google.protobuf.StringValue, value: %q}
          - name: rbac
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.rbac.v3.RBAC
              matcher:
                matcher_list:
                  matchers:
                  - predicate:
                      single_predicate:
                        input: {name: cel, typed_config: {"@type": type.googleapis.com/xds.type.matcher.v3.HttpAttributesCelMatchInput}}
                        custom_match:
                          name: cel
                          typed_config: {"@type": type.googleapis.com/xds.type.matcher.v3.CelMatcher, expr_match: {cel_expr_parsed: %s}}
                    on_match:
                      action: {name: rule, typed_config: {"@type": type.googleapis.com/envoy.config.rbac.v3.Action, name: rule, action: %s}}
                on_no_match:
                  action: {name: default, typed_config: {"@type": type.googleapis.com/envoy.config.rbac.v3.Action, name: default, action: %s}}
          - name: router
            typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router}
          route_config:
            virtual_hosts:
            - name: app
              domains: ["*"]
              routes:
              - {match: {prefix: /api/v1/namespaces/dev/services}, route: {cluster: app}}
              - match: {prefix: /}
                route: {cluster: app}
                typed_per_filter_config:
                  module: {"@type": type.googleapis.com/envoy.config.route.v3.FilterConfig, config: {}}
  clusters:
  - name: app
    load_assignment:
      cluster_name: app
      endpoints: [{lb_endpoints: [{endpoint: {address: {socket_address: {address: app, port_value: 80}}}}]}]
`

// TestEnvoyRunsTheModuleAsEnvoyGatewayWould puts the example's values into Envoy's configuration by itself.
func TestEnvoyRunsTheModuleAsEnvoyGatewayWould(t *testing.T) {
	envoy.NeedModule(t)
	var specs gatewaySpecs
	for document := range strings.SplitSeq(string(testkit.Must(os.ReadFile(envoyGatewayExamples+"module.yaml"))), "\n---\n") {
		testkit.Check(t, json.Unmarshal(parseManifest[struct{ Spec json.RawMessage }](t, document).Spec, &specs))
	}
	registered, filter, rule := specs.DynamicModules[0], specs.DynamicModule[0], specs.Authorization.Rules[0]
	if filter.Name != registered.Name || !registered.DoNotClose {
		t.Errorf("the policy names the module %q, and the proxy has %+v", filter.Name, registered)
	}
	condition, issues := testkit.Must(cel.NewEnv()).Parse(rule.CEL)
	testkit.Check(t, issues.Err())

	process, deployment := imageOf(t, "../../envoy.Dockerfile"), specs.Provider.Kubernetes.EnvoyDeployment
	volumes := volumesOnDisk(t, deployment.Pod.Volumes, map[string]map[string]string{
		"kube-extauthz-policy": {"rbac.yaml": string(testkit.Must(os.ReadFile("../../examples/kubernetes/policy/rbac.yaml")))},
	})
	for _, mount := range deployment.Container.VolumeMounts {
		process.mounts[mount.MountPath] = volumes[mount.Name]
	}
	process.mounts["/etc/envoy/envoy.yaml"] = testkit.File(t, "envoy.yaml", fmt.Sprintf(gatewayBootstrap,
		registered.Source.Local.Path, registered.DoNotClose, filter.FilterName, filter.Config,
		testkit.Must(protojson.Marshal(testkit.Must(cel.AstToParsedExpr(condition)))),
		strings.ToUpper(rule.Action), strings.ToUpper(specs.Authorization.DefaultAction)))
	_, ports := process.runEnvoy(t, map[string]string{"app:80": startWhoami(t)})

	const dev = "GET /api/v1/namespaces/dev"
	sendExampleRows(t, ports["10080"], []exampleRow{
		{"dana-token", dev + "/pods", http.StatusOK, "dana", "developers,system:authenticated"},
		{token: "dana-token", request: "GET /api/v1/namespaces/prod/pods", status: http.StatusForbidden},
		{token: "unknown", request: dev + "/pods", status: http.StatusUnauthorized},
	})
	reply := (&gateway{t: t, address: ports["10080"]}).send(dev+"/services", "", testkit.Bearer("dana-token"), "X-Remote-User: admin")
	if reply.status != http.StatusForbidden || reply.decisionID() != "" {
		t.Errorf("on a route without the module: got %+v, want Envoy's own 403", reply)
	}
}
