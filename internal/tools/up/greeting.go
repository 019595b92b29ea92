package up

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/bootstrap"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/starter"
)

// KeyVariable is where the printed commands look for a user's key.
func KeyVariable(user string) string { return strings.ToUpper(user) + "_KEY" }

func (s *supervisor) greet(ctx context.Context, policy *access.Table) {
	how := "asks kube-extauthz about each request"
	if s.moduleDir != "" {
		how = "has kube-extauthz inside it, as a module"
	}
	s.out.printf("http://%s now protects %s. Envoy %s %s.", s.listen, s.upstream.Address, s.program.version, how)
	if !s.listen.IsLoopback() {
		s.out.printf("warning: other machines can reach this address, and it has no TLS, so keys cross the network in the clear.")
	}
	s.out.printf("Callers who can reach %s itself are not checked, so keep that address private.", s.upstream.Address)

	s.out.printf("\nTry these in another terminal, after the \"export\" lines that init printed:")
	for _, example := range starter.Examples(ctx, policy) {
		// The writer's request would change something.
		if example.User != starter.Writer {
			s.out.printf("  %s", curl(s.reachedAt(), example))
		}
	}
	s.out.printf("")
	s.tellOfConsole()
	s.out.printf("Edits in %s apply a moment after you save them. Each edit and each refusal gets a line below. Ctrl-C stops it all.", s.Folder)
}

func (s *supervisor) tellOfConsole() {
	switch address := s.out.swap(&s.out.console, ""); {
	case address == "":
	case strings.Contains(address, "/"):
		s.out.printf("The console shows each decision, and why. It is on the socket %s", address)
	default:
		s.out.printf("The console shows each decision, and why: http://%s", address)
	}
}

func curl(at bootstrap.Address, e starter.Example) string {
	command := "curl -i"
	if e.Method != http.MethodGet {
		command += " -X " + bootstrap.ShellWord(e.Method)
	}
	if e.User != attributes.Anonymous {
		command += fmt.Sprintf(` -H "Authorization: Bearer $%s"`, KeyVariable(e.User))
	}
	answer := strconv.Itoa(e.Status)
	if e.Status == http.StatusOK {
		answer = "reaches the service"
	}
	return fmt.Sprintf("%s %s   # %s", command, bootstrap.ShellWord("http://"+at.String()+e.Path), answer)
}
