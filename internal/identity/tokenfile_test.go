package identity_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/identity"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

func TestTokenFile(t *testing.T) {
	const tom = "tom 1 [a b system:authenticated]"
	for text, want := range map[string]string{
		`t,tom,1,"a,b"`: tom,
		"# tokens\r\n\r\n t, tom, 1, \"a, b\" \r\n": tom,
		`"t","tom","1","a,b",,` + "\n,,,\n":         tom,
		"t,old,0\nt,tom,1,\"a,b\"":                  "f:2:1: warning: this token is also on an earlier line",
		"t,tom,1,a,b":                               "f:1:1: warning: columns after the fourth are ignored",
		"token,user,uid,groups\nt,tom,1":            "f:1:1: this looks like a heading",
		"Secret,User,UID\nt,tom,1":                  "f:1:1: this looks like a heading",
		"1.23457E+15,tom,1":                         "f:1:1: the token is a number that a spreadsheet has rounded",
		"t;tom;1":                                   "f:1:1: expected at least three columns",
		"t\ttom\t1\ta,b,c":                          "f:1:1: the token holds a space or a comma",
		"t,,1":                                      "f:1:1: the token or the user name is empty",
		"t,tom,1,\"a":                               "f:1:1: misplaced quote",
	} {
		var problems problem.List
		user := testkit.Must(identity.ParseTokenFile("f", []byte(text), &problems).IdentifyToken(t.Context(), "t"))
		if got := problems.Error() + fmt.Sprint(user.Name, " ", user.UID, " ", user.Groups); !strings.HasPrefix(got, want) {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func FuzzParseTokenFile(f *testing.F) {
	f.Add("t,tom,1,\"a,b\"\n#x,y,z\n")
	f.Fuzz(func(t *testing.T, text string) {
		var problems problem.List
		tokens := identity.ParseTokenFile("f", []byte(strings.ReplaceAll(text, "t", "SECRET")), &problems)
		if strings.Contains(problems.Error(), "SECRET") {
			t.Fatalf("a message quotes the file: %v", problems)
		}
		if testkit.Must(tokens.IdentifyToken(t.Context(), "")).Name != "" {
			t.Fatal("the empty token names a user")
		}
	})
}
