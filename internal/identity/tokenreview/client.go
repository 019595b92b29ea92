package tokenreview

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kube-extauthz/kube-extauthz/internal/remote"
)

// Three attempts fit in Envoy's 200 ms.
const (
	timeout     = 10 * time.Second
	maxAttempts = 3
	firstPause  = 20 * time.Millisecond
	pauseFactor = 3
	pauseJitter = 0.2
)

type client struct {
	http *http.Client
	url  string
	form form

	accepted, refused, failed atomic.Uint64
}

func newClient(config *Config) (*client, error) {
	target, err := remote.ServerURL(config.Connection)
	if err != nil {
		return nil, err
	}
	c := &client{url: target.String(), form: form{apiVersion: group + config.Version, audiences: config.Audiences}}
	c.http, err = remote.NewClient(config.Connection)
	return c, err
}

// ask fails if the service gives no verdict.
func (c *client) ask(token string) (verdict, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	for attempt, pause := 1, firstPause; ; attempt, pause = attempt+1, pause*pauseFactor {
		v, err := c.post(ctx, token)
		switch {
		case err != nil:
			c.failed.Add(1)
		case v.refusal != nil:
			c.refused.Add(1)
		default:
			c.accepted.Add(1)
		}
		if err == nil || attempt == maxAttempts || !isTransient(err) {
			return v, err
		}
		time.Sleep(wait.Jitter(pause, pauseJitter))
	}
}

func (c *client) post(ctx context.Context, token string) (verdict, error) {
	question, err := c.form.encode(token)
	if err != nil {
		return verdict{}, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(question))
	if err != nil {
		return verdict{}, err
	}
	request.Header.Set("Content-Type", "application/json")
	body, err := remote.Read(c.http, request)
	if err != nil {
		return verdict{}, err
	}
	return c.form.decode(body, token)
}

func isTransient(err error) bool {
	if code, ok := errors.AsType[remote.StatusError](err); ok {
		return code == http.StatusTooManyRequests || code >= http.StatusInternalServerError
	}
	return errors.Is(err, io.EOF) || utilnet.IsConnectionReset(err) || utilnet.IsHTTP2ConnectionLost(err)
}
