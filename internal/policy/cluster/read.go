package cluster

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
)

// Read returns a cluster's present state, with the node graph if asked. Unlike
// a Follower it watches nothing, and gives up at the first failure.
func Read(ctx context.Context, options Options, graph bool) (Update, error) {
	c := options.connect(files.NewReader())
	if c.client == nil {
		return Update{}, c.problems
	}
	defer c.client.transport.CloseIdleConnections()
	kinds := rbacKinds(options.BindingSelector)
	if graph {
		kinds = append(kinds, graphKinds(options.EmulatedVersion)...)
	}
	state := newStore()
	for _, k := range kinds {
		objects, _, err := c.client.list(ctx, &k, nil)
		if err != nil && (!k.optional || !apierrors.IsNotFound(err)) {
			return Update{}, fmt.Errorf("read the cluster's %s: %w", k.resource.Resource, err)
		}
		state.replace(k.resource.Resource, objects)
	}
	return state.take(), nil
}
