package acceptance_test

import (
	"errors"
	"os"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

func TestIdleGRPCConnectionsAreClosed(t *testing.T) {
	t.Parallel()
	address := testkit.FreeAddress()
	testkit.ServeImpatiently(t, address, time.Second)
	for name, answersPings := range map[string]bool{"silent": false, "only answers pings": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			framer := openHTTP2(t, address)
			frame, err := framer.ReadFrame()
			for ; err == nil; frame, err = framer.ReadFrame() {
				if ping, ok := frame.(*http2.PingFrame); ok && answersPings {
					_ = framer.WritePing(true, ping.Data)
				}
			}
			if errors.Is(err, os.ErrDeadlineExceeded) {
				t.Error("the server kept the connection")
			}
		})
	}
}
