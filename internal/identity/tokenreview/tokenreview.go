// Package tokenreview asks a cluster, or a webhook that speaks its API, whose a token is.
package tokenreview

import (
	"context"
	"fmt"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/tokencache"
	"github.com/kube-extauthz/kube-extauthz/internal/remote"
)

// Config says whom to ask, and how.
type Config struct {
	// Connection's Host is the whole URL to post to.
	Connection *rest.Config
	// Version is "v1" or "v1beta1".
	Version string
	// Audiences, if there are any, must hold one of a token's.
	Audiences []string
	// TTL is how long answers are kept.
	TTL time.Duration
}

// Reviewer is a token source that takes every token for its own. It is safe for concurrent use.
type Reviewer struct {
	*tokencache.Asker
	client *remote.Client
	url    string
	form   form
}

// New makes no call, and starts nothing.
func New(config Config) (*Reviewer, error) {
	target, err := remote.ServerURL(config.Connection)
	if err != nil {
		return nil, err
	}
	client, err := remote.NewClient(config.Connection, tokencache.MaxAnswerBytes)
	if err != nil {
		return nil, err
	}
	r := &Reviewer{client: client, url: target.String(), form: form{apiVersion: group + config.Version, audiences: config.Audiences}}
	r.Asker = tokencache.NewAsker(client, config.TTL, r.post)
	return r, nil
}

// IdentifyToken implements identity.TokenSource.
func (r *Reviewer) IdentifyToken(ctx context.Context, token string) (attributes.User, error) {
	v, err := r.Ask(ctx, token)
	if err != nil {
		return attributes.User{}, fmt.Errorf("TokenReview: %w: %w", decide.ErrUnavailable, err)
	}
	return v.User, v.Refusal
}

func (r *Reviewer) post(ctx context.Context, token string) (tokencache.Verdict, error) {
	question, err := r.form.encode(token)
	if err != nil {
		return tokencache.Verdict{}, err
	}
	body, err := r.client.Send(ctx, r.url, question)
	if err != nil {
		return tokencache.Verdict{}, remote.WithoutURL(err)
	}
	return r.form.decode(body, token)
}
