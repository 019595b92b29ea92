package cluster

import (
	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/source"
)

// connection is one reading of the credentials. It has a client, or errors.
type connection struct {
	client   *client
	digest   files.Digest
	problems problem.List
}

// connect has a Reader of its own: credentials differ between replicas, so
// they must stay out of the policy's revision.
func (o *Options) connect(reader *files.Reader) (c connection) {
	reading := source.Reading{Reader: reader, Problems: &c.problems, ServiceAccountDir: o.ServiceAccountDir}
	found := reading.Connect(o.Kubeconfig)
	if found == nil {
		return c
	}
	client, err := newClient(found.Config, o.patience())
	if err != nil {
		c.problems.Errorf(problem.Position{File: o.Kubeconfig}, "%v", err)
	}
	c.client, c.digest = client, found.Digest
	return c
}

// reconnect makes later requests use new credentials. Nothing is listed again
// unless they are for another server.
func (s *Follower) reconnect(next connection, _ bool) {
	if s.options.Reloaded != nil {
		s.options.Reloaded(next.problems.Errors())
	}
	if next.client == nil {
		s.log.Error().Err(next.problems).Msg("cannot reload the cluster's credentials; keeping the last good ones")
		return
	}
	if next.digest == s.credentials {
		return
	}
	for _, p := range next.problems {
		s.log.Warn().Msg(p.String())
	}
	s.credentials = next.digest
	if old := s.client.Swap(next.client); old != nil {
		old.CloseIdle()
	}
	s.log.Info().Str("server", next.client.server.Host).Msg("loaded the cluster's credentials")
}
