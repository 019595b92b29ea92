package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"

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
	cmd.Flags().StringVar(&address, "admin-addr", defaultAdminAddress, "the server's admin `ADDRESS`")
	cmd.Flags().DurationVar(&timeout, "timeout", 2*time.Second, "how long to wait for the answer")
	addOutputFlag(cmd.Flags(), &format)
	return cmd
}

func probe(ctx context.Context, address string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://localhost/readyz", nil)
	if err != nil {
		return err
	}
	transport := &http.Transport{
		DisableKeepAlives: true,
		DialContext:       func(ctx context.Context, _, _ string) (net.Conn, error) { return serving.Dial(ctx, address) },
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("/readyz answered %s", response.Status)
	}
	return errors.Join(err, response.Body.Close())
}
