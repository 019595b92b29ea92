package manifest_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

func TestADirectoryLoadsOnlyIfKustomizeWouldGiveTheSamePolicy(t *testing.T) {
	const all = "resources: [p.yaml, app.yaml]\n"
	for text, want := range map[string]string{
		all + "namespace: dev\ncommonLabels: {app: shop}\nimages: [{name: a, newTag: b}]":             "",
		all + "patches: [{path: app.yaml}, {patch: 'kind: Deployment'}, {target: {kind: Service}}]":   "",
		all + "patchesStrategicMerge: [app.yaml]\nreplacements: [{targets: [{select: {kind: Job}}]}]": "",
		"configMapGenerator: [{name: policy, files: [p.yaml]}]\nnamePrefix: a-":                       "",

		"resources: [app.yaml]":                                       "leaves this file out",
		"resources: [p.yaml, ../deny]":                                "is not loaded",
		all + "namespace: prod":                                       "namespace can change",
		all + "commonLabels: {team: a}":                               "commonLabels can change",
		all + "labels: [{pairs: {example.com/aggregate-to-view: a}}]": "labels can change",
		all + "patches: [{patch: 'kind: RoleBinding'}]":               "patches can change",
		all + "patches: [{target: {name: b}, path: app.yaml}]":        "patches can change",
		all + "nameSuffix: -a":                                        "nameSuffix can change",
		all + "helmCharts: [{name: a}]":                               "helmCharts can change",
	} {
		for _, name := range []string{"kustomization.yaml", "Kustomization"} {
			aggregating := "---\n" + v1 + "kind: ClusterRole\nmetadata: {name: c}\naggregationRule: {clusterRoleSelectors: [{matchLabels: {team: a}}]}\n"
			dir := filepath.Dir(testkit.File(t, "p.yaml", clean+aggregating))
			testkit.Write(t, filepath.Join(dir, "app.yaml"), "apiVersion: apps/v1\nkind: Deployment\n")
			testkit.Write(t, filepath.Join(dir, name), text)
			problems := load("", dir).Problems
			if got := problems.Errors().Error(); want == "" && len(problems) > 0 || want != "" && (!strings.Contains(got, want) || !strings.Contains(got, "render it first")) {
				t.Errorf("%s: got %v, want %q", text, problems, want)
			}
		}
	}
}
