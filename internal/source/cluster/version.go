package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/version"
)

const (
	maxVersionBytes = 1 << 20
	// periodsPerVersion spaces the reads of the version, which changes only when the cluster is upgraded.
	periodsPerVersion = 4
)

// compareVersions warns each time that the cluster turns out to be of another release than the emulated one.
// Nothing else depends on the answer, so a cluster that does not give it is still followed.
func (s *Follower) compareVersions(ctx context.Context) {
	emulated := s.options.EmulatedVersion.String()
	last := emulated
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		release, err := s.client.Load().release(ctx)
		if err != nil {
			s.log.Debug().Err(err).Msg("cannot read the cluster's version")
			return
		}
		if release != last && release != emulated {
			s.log.Warn().Str("cluster", release).Str("emulated", emulated).
				Msg("the cluster's version differs from --emulated-version, so some answers may differ from the cluster's")
		}
		last = release
	}, periodsPerVersion*s.options.period())
}

// release returns the one that the cluster answers as, such as "1.36".
func (c *client) release(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	body, err := c.Send(ctx, c.server.JoinPath("version").String(), nil)
	if err != nil {
		return "", err
	}
	var info version.Info
	if json.Unmarshal(body, &info) != nil || info.Minor == "" {
		return "", errors.New("the answer holds no version")
	}
	// A cluster may emulate an older release itself. Hosted ones write their minor as "34+".
	return fmt.Sprintf("%.8s.%.8s", cmp.Or(info.EmulationMajor, info.Major), strings.TrimSuffix(cmp.Or(info.EmulationMinor, info.Minor), "+")), nil
}
