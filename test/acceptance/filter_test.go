package acceptance_test

import (
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

func TestTheToolsKnowAFilteredList(t *testing.T) {
	t.Parallel()
	log := testkit.File(t, "decisions.jsonl", `{"time":"2027-01-04T12:00:00.000000Z","id":"1","method":"POST","host":"a","path":"/mcp","user":"ann","groups":["system:authenticated"],`+
		`"resourceAttributes":{"verb":"list","group":"mcp","resource":"tools"},"route":"list-tools","values":{"body.method":["tools/list"]},`+
		`"filtered":true,"allowed":false,"status":403,"engine":"","reason":"","revision":"0"}`+"\n")
	may := func(verbs string) string {
		return testkit.File(t, "rbac.yaml", testkit.ClusterRole("agent", `{apiGroups: [mcp], resources: [servers, tools], verbs: [`+verbs+`]}`)+testkit.Bind("ann", "agent", ""))
	}
	for _, c := range []struct{ command, verbs, want, not string }{
		{"replay LOG", "connect", "0 now allowed, 0 now refused", "NOW"},
		{"replay LOG", "call", "0 now allowed, 1 now refused", "Skipped"},
		{"replay LOG", "list", "1 now allowed, 0 now refused", "Skipped"},
		{"explain --id 1 --log LOG", "connect", "only the items that allow (verb=call apiGroup=mcp resource=tools name={item.name})", "Dry run"},
		{"explain --id 1 --log LOG", "call", "the module passed it, and filtered its list", "only the items"},
		{"unused LOG", "connect", "1 request", "ClusterRoleBinding"},
		{"suggest LOG", "connect", "got a filtered list", "verbs"},
	} {
		stdout, stderr, _ := testkit.Run(t, append(strings.Fields(strings.Replace(c.command, "LOG", log, 1)), "--routes=preset:mcp", "--policy="+may(c.verbs))...)
		if got := stdout + stderr; !strings.Contains(got, c.want) || strings.Contains(got, c.not) {
			t.Errorf("%s with %s: want %q and no %q in\n%s", c.command, c.verbs, c.want, c.not, got)
		}
	}
}
