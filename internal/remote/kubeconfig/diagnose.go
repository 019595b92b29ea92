package kubeconfig

import (
	"strings"

	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"

	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
)

// diagnose says why client-go could not read a kubeconfig. Its own error will
// not do: for a repeated name it prints every user, tokens and all.
func diagnose(path string, text []byte) problem.Problem {
	var found problem.List
	roots := document.ParseFile(path, text, &found)
	if len(found) > 0 {
		// The parser quotes some values, such as one that starts with "*". Our hint after it quotes none.
		if fault := &found[0]; strings.HasPrefix(fault.Message, "invalid ") {
			_, hint, _ := strings.Cut(fault.Message, "; ")
			fault.Message = strings.TrimSuffix("the kubeconfig is not valid YAML here; "+hint, "; ")
		}
		return found[0]
	}
	if len(roots) > 0 && roots[0].IsMapping() && document.Decode(roots[0], new(clientcmdv1.Config)) {
		for _, list := range []string{"clusters", "users", "contexts"} {
			reportRepeatedNames(roots[0].Fields().Get(list).About(list))
		}
	}
	if len(found) > 0 {
		return found[0]
	}
	return problem.Problem{Position: problem.Position{File: path}, Message: "not a kubeconfig: expected apiVersion v1 and kind Config"}
}

// Check warns of what loads, but may not mean what its author does. client-go
// ignores a misspelt key, and then trusts the system's roots or sends no credential.
func Check(file string, text []byte, into *problem.List) {
	for i, root := range document.ParseFile(file, text, new(problem.List)) {
		if i > 0 {
			into.Warnf(root.Position(), "only the first document of a kubeconfig is read")
			return
		}
		root.CheckSpelling(into)
		document.CheckKeys[clientcmdv1.Config](root, into)
	}
}

func reportRepeatedNames(list document.Value) {
	seen := map[string]bool{}
	for _, item := range list.Items() {
		name := item.Fields().Get("name")
		if seen[name.Text()] {
			name.Errorf("the name %q is used twice", name.Text())
		}
		seen[name.Text()] = true
	}
}
