package main

import (
	"fmt"
	"strings"
)

// has is false for a null.
func has(key string) string {
	if key == "namespace" { // CEL reserves the word.
		key = "__namespace__"
	}
	return "has(self." + key + ")"
}

func filled(key string) string { return fmt.Sprintf("(%s && size(self.%s) > 0)", has(key), key) }

func count(keys []string) string {
	terms := make([]string, len(keys))
	for i, key := range keys {
		terms[i] = "(" + has(key) + " ? 1 : 0)"
	}
	return strings.Join(terms, " + ")
}

// onlyKeys compares two counts: CEL cannot read a preserved unknown key, but an object's size includes it.
func onlyKeys(keys []string) rule {
	return rule{"size(dyn(self)) == " + count(keys), "a key is unknown, or has no value. The keys are: " + strings.Join(keys, ", ")}
}

func exactlyOne(keys []string) rule {
	return rule{count(keys) + " == 1", "give exactly one of: " + strings.Join(keys, ", ")}
}

func allOf(keys []string) rule {
	return rule{fmt.Sprint(count(keys), " == ", len(keys)), "these are required: " + strings.Join(keys, ", ")}
}

func unless(condition string, rules []rule) (guarded []rule) {
	for _, r := range rules {
		guarded = append(guarded, rule{condition + " || " + r.Rule, r.Message})
	}
	return guarded
}

// forFirstItems turns the rules of a list's items into rules of the list, for three of them.
func forFirstItems(rules []rule) (ofList []rule) {
	for _, r := range rules {
		ofList = append(ofList, rule{"[0, 1, 2].all(i, i >= size(self) || " + strings.ReplaceAll(r.Rule, "self", "self[i]") + ")", "in an item: " + r.Message})
	}
	return ofList
}
