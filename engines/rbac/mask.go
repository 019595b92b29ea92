package rbac

import (
	"math/bits"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
)

// mask sums up some rules, with a bit for each verb, API group and resource that
// they have; several share a bit. Rules that lack one of a request's bits cannot
// allow it, so most of a user's roles are never read from memory.
type mask uint64

const (
	verbBits     mask = 0xff
	pathBit      mask = 1 << 8
	groupBits    mask = 0xfff << 9
	resourceBits      = ^(verbBits | pathBit | groupBits)
)

func (m mask) mayAllow(request mask) bool { return m&request == request }

func maskOfRequest(a *attributes.Attributes) mask {
	if !a.ResourceRequest {
		return verbBit(a.Verb) | pathBit
	}
	resource := hash(0, a.Resource)
	if a.Subresource != "" {
		resource = hash(hash(resource, "/"), a.Subresource)
	}
	return verbBit(a.Verb) | groupBits.pick(hash(0, a.APIGroup)) | resourceBits.pick(resource)
}

func maskOfRule(rule *rbacv1.PolicyRule) (m mask) {
	for _, verb := range rule.Verbs {
		if m |= verbBit(verb); verb == "*" {
			m |= verbBits
		}
	}
	for _, group := range rule.APIGroups {
		if m |= groupBits.pick(hash(0, group)); group == "*" {
			m |= groupBits
		}
	}
	for _, resource := range rule.Resources {
		if m |= resourceBits.pick(hash(0, resource)); strings.HasPrefix(resource, "*") {
			m |= resourceBits
		}
	}
	if len(rule.NonResourceURLs) > 0 {
		m |= pathBit
	}
	return m
}

// maskedRole has a plain role's rules, or the plain roles that a role aggregates.
// It is shared, as are its lists: a thousand roles may aggregate the same ones.
type maskedRole struct {
	sum     mask
	rules   []maskedRule
	members []*maskedRole
	// roles are the members' own, or the plain role alone.
	roles []*Role
}

type maskedRule struct {
	mask mask
	rule *rbacv1.PolicyRule
}

func maskRole(role *Role) *maskedRole {
	masked := &maskedRole{rules: make([]maskedRule, len(role.Rules)), roles: []*Role{role}}
	for i := range role.Rules {
		rule := &role.Rules[i].PolicyRule
		masked.rules[i] = maskedRule{maskOfRule(rule), rule}
		masked.sum |= masked.rules[i].mask
	}
	return masked
}

func verbBit(verb string) mask {
	for i, known := range [...]string{"get", "list", "watch", "create", "update", "patch", "delete"} {
		if verb == known {
			return 2 << i
		}
	}
	return 1
}

// pick chooses one of a run of bits.
func (m mask) pick(hash uint32) mask {
	return 1 << (bits.TrailingZeros64(uint64(m)) + int(hash%uint32(bits.OnesCount64(uint64(m)))))
}

// hash continues the hash of the text before.
func hash(before uint32, text string) uint32 {
	for i := range len(text) {
		before = before*31 + uint32(text[i])
	}
	return before
}
