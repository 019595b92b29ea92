package policyrule

import (
	"math/bits"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
)

// Mask sums up some rules, with a bit for each verb, API group and resource that
// they have; several share a bit. Rules that lack one of a request's bits cannot
// allow it, so most of a user's roles are never read from memory.
type Mask uint64

const (
	verbBits     Mask = 0xff
	pathBit      Mask = 1 << 8
	groupBits    Mask = 0xfff << 9
	resourceBits      = ^(verbBits | pathBit | groupBits)
)

// MayAllow is false only if the rules cannot allow the request.
func (m Mask) MayAllow(request Mask) bool { return m&request == request }

// MaskOfRequest has the bits that a rule needs to allow the request.
func MaskOfRequest(a *attributes.Attributes) Mask {
	if !a.ResourceRequest {
		return verbBit(a.Verb) | pathBit
	}
	resource := Hash(0, a.Resource)
	if a.Subresource != "" {
		resource = Hash(Hash(resource, "/"), a.Subresource)
	}
	return verbBit(a.Verb) | groupBits.pick(Hash(0, a.APIGroup)) | resourceBits.pick(resource)
}

// MaskOfRule sums up one rule. Join several with "|".
func MaskOfRule(rule *rbacv1.PolicyRule) (m Mask) {
	for _, verb := range rule.Verbs {
		if m |= verbBit(verb); verb == "*" {
			m |= verbBits
		}
	}
	for _, group := range rule.APIGroups {
		if m |= groupBits.pick(Hash(0, group)); group == "*" {
			m |= groupBits
		}
	}
	for _, resource := range rule.Resources {
		if m |= resourceBits.pick(Hash(0, resource)); strings.HasPrefix(resource, "*") {
			m |= resourceBits
		}
	}
	if len(rule.NonResourceURLs) > 0 {
		m |= pathBit
	}
	return m
}

func verbBit(verb string) Mask {
	for i, known := range [...]string{"get", "list", "watch", "create", "update", "patch", "delete"} {
		if verb == known {
			return 2 << i
		}
	}
	return 1
}

// pick chooses one of a run of bits.
func (m Mask) pick(hash uint32) Mask {
	return 1 << (bits.TrailingZeros64(uint64(m)) + int(hash%uint32(bits.OnesCount64(uint64(m)))))
}

// Hash continues the hash of the text before.
func Hash(before uint32, text string) uint32 {
	for i := range len(text) {
		before = before*31 + uint32(text[i])
	}
	return before
}
