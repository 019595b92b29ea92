package reload_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

func withKeys(path func(string) string) snapshot.Options {
	return snapshot.Options{Strict: true, Identity: identityOf("--api-keys", path("keys"))}
}

func TestAKeyExpiresWithoutAReload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		expires := "expires: " + time.Now().Add(time.Hour).In(time.FixedZone("", 2*3600)).Format(time.RFC3339)
		k := keep(t, withKeys, "policy/a.yaml", everyoneInOpen, "keys/a.yaml", testkit.APIKey("brief", "ann", expires)+testkit.APIKey("lasting", "bob"))
		time.Sleep(time.Hour - time.Nanosecond)
		k.expect("brief", "open", "ann")
		time.Sleep(time.Nanosecond)
		k.expect("brief", "open", "401")
		// Even under --strict, a key that has expired is no fault.
		k.loads()
		k.expect("brief", "open", "401")
		k.expect("lasting", "open", "bob")
	})
}

func TestUnderABrokenManifestKeysOnlyLoseAccess(t *testing.T) {
	const past, future = "expires: 2001-01-01T00:00:00Z", "expires: 2999-01-01T00:00:00Z"
	key := testkit.APIKey
	k := keep(t, withKeys, "policy/a.yaml", everyoneInOpen, "keys/a.yaml",
		key("stays", "ann")+key("removed", "bob")+key("extended", "cy", past)+key("shortened", "di", future)+key("regrouped", "ed", "groups: [a, b]"))
	k.fails("policy/a.yaml", broken, "keys/a.yaml",
		key("stays", "ann")+key("new", "bob")+key("stranger", "flo")+key("another", "cy")+key("extended", "cy", future)+key("shortened", "di", past)+key("regrouped", "ed", "groups: [b, c]"))
	for token, want := range map[string]string{"stays": "ann", "removed": "401", "new": "bob", "stranger": "401", "another": "401", "extended": "401", "shortened": "401", "regrouped": "ed b"} {
		k.expect(token, "open", want)
	}
	k.loads("policy/a.yaml", everyoneInOpen)
	k.expect("stranger", "open", "flo")
	k.expect("extended", "open", "cy")
}

func TestUnderABrokenManifestAKeyTakesANewTokenForItsUser(t *testing.T) {
	key := func(name, token, user string) string {
		return regexp.MustCompile(`key-\w+`).ReplaceAllString(testkit.APIKey(token, user), name)
	}
	k := keep(t, withKeys, "policy/a.yaml", everyoneInOpen, "keys/a.yaml", key("a", "a1", "ann")+key("b", "b1", "bob"))
	k.fails("policy/a.yaml", broken, "keys/a.yaml", key("a", "a2", "ann")+key("b", "b2", "root"))
	k.expect("a2", "open", "ann")
	for _, token := range strings.Fields("a1 b1 b2") {
		k.expect(token, "open", "401")
	}
}

func TestABrokenKeyFileHoldsBackNoOthersRevocation(t *testing.T) {
	k := keep(t, withKeys, "policy/a.yaml", everyoneInOpen,
		"keys/a.yaml", testkit.APIKey("a", "ann"), "keys/team/b.yaml", testkit.APIKey("b", "bob"), "keys/team/c.yaml", testkit.APIKey("c", "cy"))
	testkit.Check(t, os.Remove(k.path("keys/team/b.yaml")))
	k.fails("keys/a.yaml", broken, "keys/d.yaml", testkit.APIKey("d", "di"))
	check := func() {
		t.Helper()
		for token, want := range map[string]string{"a": "ann", "b": "401", "c": "cy", "d": "401"} {
			k.expect(token, "open", want)
		}
	}
	check()
	// What was revoked does not come back with a broken file of the same name, or when the whole tree is out of reach.
	k.fails("keys/team/b.yaml", broken)
	check()
	testkit.Check(t, os.RemoveAll(k.path("keys")))
	k.fails()
	check()

	k.loads("keys/a.yaml", "# None is left.\n")
	k.expect("a", "open", "401")
}

func TestOnlyAChangeOfKeysOrFlagsChangesTheRevision(t *testing.T) {
	revisions := map[string]bool{}
	for _, flag := range strings.Fields(`--token-basic-auth --token-headers=a --token-cookies=a --client-address-header=a --system-issuers=a,b --system-issuers="a,b"`) {
		for _, user := range strings.Fields("ann ann bob") {
			k := keep(t, func(path func(string) string) snapshot.Options {
				o := withKeys(path)
				o.Identity = identityOf("--api-keys", path("keys"), flag)
				return o
			}, "policy/a.yaml", everyoneInOpen, "keys/a.yaml", testkit.APIKey("a", user))
			revisions[k.served.Revision] = true
		}
	}
	if len(revisions) != 12 {
		t.Errorf("got %d revisions, want 12", len(revisions))
	}
}
