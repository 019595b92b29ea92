package cli

import (
	"context"
	"net"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/kube-extauthz/kube-extauthz/internal/remote"
	"github.com/kube-extauthz/kube-extauthz/internal/server/serving"
)

func healthcheckCommand() *cobra.Command {
	var address, format string
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "healthcheck",
		Short: "Ask a running server whether it is ready",
		Long:  "Ask a running server whether it is ready. A server that does not answer is not ready: the exit code is 1.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, cancel := context.WithTimeout(cmd.Context(), timeout)
			defer cancel()
			result := struct {
				Ready   bool   `json:"ready"`
				Message string `json:"message"`
			}{true, "ready"}
			if err := probe(ctx, address); err != nil {
				result.Ready, result.Message = false, "not ready: "+err.Error()
			}
			return answer(cmd, format, result, result.Ready, func(r *report) { r.linef("%s", result.Message) })
		},
	}
	cmd.Flags().StringVar(&address, "admin-addr", serving.DefaultAdminAddress, "the server's admin `ADDRESS`")
	cmd.Flags().DurationVar(&timeout, "timeout", 2*time.Second, "how long to wait for the answer")
	addOutputFlag(cmd.Flags(), &format)
	return cmd
}

func probe(ctx context.Context, address string) error {
	const maxAnswerBytes = 1 << 20
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) { return serving.Dial(ctx, address) }
	client, err := remote.NewClient(&rest.Config{Dial: dial}, maxAnswerBytes)
	if err != nil {
		return err
	}
	defer client.Disconnect()
	// HTTP_PROXY never applies to localhost.
	_, err = client.Send(ctx, "http://localhost/readyz", nil)
	return remote.WithoutURL(err)
}
