package cli_test

import (
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/cli"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/kube"
)

func TestACommandClosesItsWebhook(t *testing.T) {
	config, connections := kube.StartAllowingWebhook(t)
	var output strings.Builder
	// A GET on exec asks two questions, which should share a connection.
	args := []string{"explain", "GET", "/api/v1/namespaces/dev/pods/web/exec", "--as=ann",
		"--authorization-mode=Webhook", "--authorization-webhook-config-file=" + testkit.File(t, "kubeconfig", config)}
	if code := cli.Run(t.Context(), args, strings.NewReader(""), &output, &output); code != 0 || connections.Opened() != 1 {
		t.Fatalf("exit code %d after %d connections:\n%s", code, connections.Opened(), &output)
	}
	connections.ExpectOpen(t, 0)
}
