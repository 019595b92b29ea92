// Package policyrule holds the meaning of one RBAC rule, for every engine and
// tool that reads rules.
package policyrule

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
)

// Allows tells whether the rule covers the request, whoever makes it.
func Allows(rule *rbacv1.PolicyRule, a *attributes.Attributes) bool {
	if !Lists(rule.Verbs, a.Verb) {
		return false
	}
	if !a.ResourceRequest {
		return ListsPath(rule.NonResourceURLs, a.Path)
	}
	return Lists(rule.APIGroups, a.APIGroup) &&
		ListsResource(rule.Resources, a.Resource, a.Subresource) &&
		(len(rule.ResourceNames) == 0 || slices.Contains(rule.ResourceNames, a.Name))
}

// Lists tells whether values holds value or "*".
func Lists(values []string, value string) bool {
	for _, v := range values {
		if v == value || v == "*" {
			return true
		}
	}
	return false
}

// ListsResource knows two wildcards, "*" and "*/SUBRESOURCE". "pods/*" is not one.
func ListsResource(resources []string, resource, subresource string) bool {
	if subresource == "" {
		return Lists(resources, resource)
	}
	for _, r := range resources {
		if r == "*" {
			return true
		}
		if head, ok := strings.CutSuffix(r, subresource); ok {
			if head, ok = strings.CutSuffix(head, "/"); ok && (head == resource || head == "*") {
				return true
			}
		}
	}
	return false
}

// ListsPath tells whether any of the patterns matches the path.
func ListsPath(patterns []string, path string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return PathMatches(pattern, path) })
}

// PathMatches matches a path exactly, or by prefix if the pattern ends in "*".
func PathMatches(pattern, path string) bool {
	if strings.HasSuffix(pattern, "*") {
		return strings.HasPrefix(path, strings.TrimRight(pattern, "*"))
	}
	return pattern == path
}
