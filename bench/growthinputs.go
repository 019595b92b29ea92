package main

import (
	"fmt"
	"strconv"
	"strings"
)

// numbered repeats a template. In the ith, "#" is i and "@" is i+1.
func numbered(count int, template string) string {
	var text strings.Builder
	for i := range count {
		text.WriteString(strings.ReplaceAll(strings.ReplaceAll(template, "#", strconv.Itoa(i)), "@", strconv.Itoa(i+1)))
	}
	return text.String()
}

func object(kind, metadata, rest string) string {
	return fmt.Sprintf("---\napiVersion: rbac.authorization.k8s.io/v1\nkind: %s\nmetadata: {%s}\n%s\n", kind, metadata, rest)
}

func role(name, label string) string {
	return object("ClusterRole", "name: "+name+", labels: {in: "+label+"}", `rules: [{apiGroups: [""], resources: [things-`+name+`], verbs: [get]}]`)
}

func aggregator(name, label, selects string) string {
	return object("ClusterRole", "name: "+name+", labels: {in: "+label+"}", "aggregationRule: {clusterRoleSelectors: [{matchLabels: {in: "+selects+"}}]}")
}

func binding(name, role, kind, subject string) string {
	return object("ClusterRoleBinding", "name: "+name, fmt.Sprintf("roleRef: {kind: ClusterRole, name: %s}\nsubjects: [{kind: %s, name: %s}]", role, kind, subject))
}

// policyOf is a policy file with a fixed part, and a numbered one.
func policyOf(fixed, each string) func(int) files {
	return func(size int) files { return files{"policy/rbac.yaml": fixed + numbered(size, each)} }
}

func routesOf(fixed, each string) func(int) files {
	return func(size int) files {
		return files{
			"policy/rbac.yaml": binding("b", "cluster-admin", "User", "ann"),
			"routes.yaml":      "apiVersion: kube-extauthz.github.io/v1\nkind: RouteMap\nroutes:\n" + fixed + numbered(size, each),
		}
	}
}

func growingInputs() []growing {
	// can-i loads a policy as the server does.
	const loads, pods = "can-i get pods --as ann --policy DIR/policy", "/api/v1/pods"
	bindings := policyOf("", binding("b#", "view", "User", "u#"))
	routes := routesOf("", `- {name: r#, match: {path: "/r#/{name}"}, require: [{resource: things-#, name: "{name}"}]}`+"\n")
	tenants := routesOf(`- {name: q, match: {path: /q}, require: [{verb: get, resource: pods, namespace: "{query.ns}"}]}`, "")
	viewer := policyOf(binding("b", "view", "User", "ann"), "")
	to := func(prefix, each, suffix string) func(int) *httpRequest {
		return func(size int) *httpRequest { return get(prefix+numbered(size, each)+suffix, nil) }
	}
	mcp := routesOf("- {preset: mcp}", "")
	toolCall := func(prefix, each, suffix string) func(int) *httpRequest {
		return func(size int) *httpRequest {
			body := `{"method": "tools/call", "params": {"name": "t", ` + prefix + numbered(size, each) + suffix + "}}"
			return &httpRequest{Method: "POST", Path: "/mcp", RawBody: []byte(body),
				Headers: map[string]string{"content-type": "application/json", "content-length": strconv.Itoa(len(body))}}
		}
	}
	actions := routesOf("", `- {name: r#, match: {path: /, query: {action: a#}}, require: [{resource: things-#}]}`+"\n")
	return []growing{
		{"Loading: roles", 2000, command(loads, policyOf("", role("r#", "none")))},
		{"Loading: bindings", 2000, command(loads, bindings)},
		{"Loading: files", 500, command(loads, func(size int) files {
			each := files{}
			for i := range size {
				each[fmt.Sprint("policy/", i, ".yaml")] = role(fmt.Sprint("r", i), "none")
			}
			return each
		})},
		{"Aggregation: one role of many", 1000, command(loads, policyOf(aggregator("a", "none", "x"), role("r#", "x")))},
		{"Aggregation: many roles of one each", 1000, command(loads, policyOf("", aggregator("a#", "none", "x#")+role("r#", "x#")))},
		{"Aggregation: many roles of the same one", 1000, command(loads, policyOf(role("r", "x"), aggregator("a#", "none", "x")))},
		{"Aggregation: a chain", 1000, command(loads, policyOf(role("r", "x0"), aggregator("a#", "x@", "x#")))},
		{"Aggregation: all select each other", 1000, command(loads, policyOf(role("r", "x"), aggregator("a#", "x", "x")))},
		{"`lint`: bindings", 2000, command("lint --policy DIR/policy", bindings)},
		{"`lint`: routes", 4000, command("lint --policy DIR/policy --routes DIR/routes.yaml", routes)},
		{"`diff`: bindings", 2000, command("diff DIR/policy DIR/next", func(size int) files {
			both := bindings(size)
			both["next/rbac.yaml"] = both["policy/rbac.yaml"] + binding("new", "edit", "User", "ann")
			return both
		})},
		{"A check: routes", 4000, check(200, routes, to("/r3999/a", "", ""))},
		{"A check: the caller's bindings", 100, check(403, policyOf("", role("r#", "none")+binding("b#", "r#", "User", "ann")), to(pods, "", ""))},
		{"A check: the caller's bindings to missing roles", 100, check(403, policyOf("", binding("b#", "r#", "User", "ann")), to(pods, "", ""))},
		{"A check: the caller's groups", 400, check(403, policyOf(role("r", "none"), binding("b#", "r", "Group", "g#")), func(size int) *httpRequest {
			return get(pods, map[string]string{"groups": numbered(size, "g# ")})
		})},
		{"A check: `x-remote-*` headers", 400, check(200, viewer, func(size int) *httpRequest {
			headers := map[string]string{}
			for name := range strings.FieldsSeq(numbered(size, "x-remote-# ")) {
				headers[name] = "v"
			}
			return get(pods, headers)
		})},
		{"A check: a selector's values", 100, check(200, viewer, to(pods+"?labelSelector=a+in+(", "v#,", "v)"))},
		{"A check: a selector's malformed values", 100, check(400, viewer, to(pods+"?labelSelector=a+in+(", "-#,", "v)"))},
		{"A check: a selector's terms", 100, check(200, viewer, to(pods+"?labelSelector=", "k#=v,", "k"))},
		{"A check: query parameters", 90, check(200, tenants, to("/q?ns=a", "&p#=v", ""))},
		{"A check: a checked parameter's values", 10, check(200, tenants, to("/q?", "ns=n#&", ""))},
		{"A check: path segments", 1000, check(403, viewer, to("", "/s#", ""))},
		{"A check: routes that share a path, and select on the query", 100, check(200, actions, to("/?action=a99", "", ""))},
		{"A check: a JSON body's text, in bytes", 400_000, check(200, mcp, toolCall(`"arguments": {"text": "`, "x", `"}`))},
		{"A check: a JSON body's objects", 10_000, check(200, mcp, toolCall(`"arguments": [`, `{"id": #},`, "{}]"))},
		{"A check: a JSON body's fields beside a checked one", 10_000, check(200, mcp, toolCall("", `"f#": 1,`, `"f": 1`))},
	}
}
