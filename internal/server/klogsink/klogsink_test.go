package klogsink_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/rs/zerolog"
	"k8s.io/klog/v2"

	"github.com/kube-extauthz/kube-extauthz/internal/server/klogsink"
)

func TestInstall(t *testing.T) {
	var out strings.Builder
	klogsink.Install(zerolog.New(&out).Level(zerolog.DebugLevel))
	defer klog.ClearLogger()

	klog.Infof("%d things", 2)
	klog.Background().WithValues("level", 7).Error(errors.New("gone"), "watch failed", "type", "Role")
	klog.V(8).Info("a request body")
	klog.Background().V(8).Info("a request body")

	const want = `{"level":"info","logger":"kubernetes","message":"2 things"}
{"level":"error","logger":"kubernetes","error":"gone","details":{"level":"7","type":"Role"},"message":"watch failed"}
`
	if out.String() != want {
		t.Errorf("got\n%swant\n%s", &out, want)
	}
}
