package hosts_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/format/hosts"
)

// spellings returns every name of up to that many labels.
func spellings(most int, labels ...string) (all []string) {
	all = slices.Clone(labels)
	for _, shorter := range all {
		if most == 1 {
			return all
		}
		for _, rest := range spellings(most-1, labels...) {
			all = append(all, shorter+"."+rest)
		}
	}
	return all
}

func TestPatternsOverlapJustIfSomeHostFitsBoth(t *testing.T) {
	patterns := spellings(3, "a", "b", "{x}")
	for _, suffix := range spellings(2, "a", "b") {
		patterns = append(patterns, "*."+suffix)
	}
	names, fitting := spellings(4, "a", "b", "c"), map[string][]string{}
	for _, pattern := range patterns {
		fits := regexp.MustCompile("^" + strings.NewReplacer(".", `\.`, "{x}", "[^.]+", "*", ".+").Replace(pattern) + "$")
		fitting[pattern] = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !fits.MatchString(name) })
	}
	for _, claimed := range patterns {
		var table hosts.Table[int]
		table.Add(claimed, 1)
		has := func(name string) bool { return slices.Contains(fitting[claimed], name) }
		for _, name := range names {
			if found := table.Find(name) != nil; found != has(name) {
				t.Errorf("%s finds %s: %t", name, claimed, found)
			}
		}
		for _, other := range patterns {
			if found := table.Find(other) != nil; found != slices.ContainsFunc(fitting[other], has) {
				t.Errorf("%s overlaps %s: %t", other, claimed, found)
			}
			within := !slices.ContainsFunc(fitting[other], func(name string) bool { return !has(name) })
			if !strings.Contains(claimed, "{") && hosts.Within(other, []string{claimed}) != within {
				t.Errorf("%s is within %s: %t", other, claimed, !within)
			}
		}
	}
}
