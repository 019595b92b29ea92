package up

import (
	"context"
	"fmt"
	"time"

	"github.com/kube-extauthz/kube-extauthz/internal/tools/bootstrap"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/starter"
)

const followInterval = 250 * time.Millisecond

// follow keeps Envoy in step with the files. The policy itself reloads in the server or the module.
func (s *supervisor) follow(ctx context.Context) error {
	var probe upstreamProbe
	written, fault := s.upstream, ""
	for {
		probe.check(ctx, s.out, s.upstream.Address)
		if err := await(ctx, s, time.After(followInterval)); err != nil {
			return err
		}
		changed := false
		select {
		case <-s.out.loaded:
			changed = true
		default:
		}
		switch upstream, err := s.Folder.Upstream(); {
		case err == nil:
			changed = changed || upstream != written
			written, fault = upstream, ""
		case err.Error() != fault:
			fault = err.Error()
			s.out.event("error: %s", fault)
		}
		if changed {
			if err := s.reconfigure(ctx, written); err != nil {
				return err
			}
		}
	}
}

// reconfigure restarts Envoy if it needs another bootstrap. It leaves Envoy as it is while the files have an error.
func (s *supervisor) reconfigure(ctx context.Context, upstream starter.Upstream) error {
	var text string
	policy, err := s.Load()
	if err == nil {
		text, err = s.generate(upstream, policy)
	}
	if err != nil {
		s.out.event("error: Envoy keeps its configuration: %v", err)
		return nil
	}
	if text == s.bootstrap {
		return nil
	}
	why := "which bodies or paths Envoy must pass to the check"
	if upstream != s.upstream {
		why = starter.UpFile
	}
	s.out.event("The edit changes %s, so Envoy restarts. Open connections end.", why)
	s.envoy.stop()
	s.bootstrap, s.upstream = text, upstream
	if s.moduleDir != "" {
		s.out.swap(&s.out.revision, "")
	}
	if err := s.startEnvoy(ctx); err != nil {
		return fmt.Errorf("after the edit: %w", err)
	}
	s.out.event("Envoy is back, and protects %s.", upstream.Address)
	s.tellOfConsole()
	return nil
}

// upstreamProbe connects to the service only until it has answered once, so as not to fill its log.
type upstreamProbe struct {
	address          bootstrap.Address
	answered, warned bool
}

func (p *upstreamProbe) check(ctx context.Context, out *output, address bootstrap.Address) {
	if address != p.address {
		*p = upstreamProbe{address: address}
	}
	if p.answered {
		return
	}
	switch p.answered = answers(ctx, address); {
	case p.answered && p.warned:
		out.event("The service at %s answers now.", address)
	case !p.answered && !p.warned && ctx.Err() == nil:
		p.warned = true
		out.event("warning: nothing answers at %s, so allowed requests get 503. Start your service, or correct %s.", address, starter.UpFile)
	}
}
