package cluster

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/remote"
)

const (
	// pageSize bounds how many whole objects are in memory at once. A page
	// that is too large is asked for again with pageShrink times fewer.
	pageSize   = 500
	pageShrink = 5
	// maxObjects and maxPages are for one kind. Kubernetes supports 150,000 pods.
	maxObjects = 1_000_000
	maxPages   = 10_000
	// pageInterval is below the time that a real page takes.
	pageInterval = 10 * time.Millisecond
)

// list reads the current objects, never an older copy from a cache, and
// converts each page as it comes. Unchanged objects are taken from known, so
// listing again neither doubles the memory nor rebuilds an engine.
func (c *client) list(ctx context.Context, k *kind, known table) (objects table, resourceVersion string, err error) {
	objects = make(table, len(known))
	query, size, followed := url.Values{}, pageSize, map[[sha256.Size]byte]bool{}
	var scratch bytes.Buffer
	for range maxPages {
		asked := time.Now()
		query.Set("limit", strconv.Itoa(size))
		page, err := c.page(ctx, k, query, &scratch)
		if errors.Is(err, errTooLarge) && size > maxAnswerBytes/maxObjectBytes {
			size /= pageShrink
			continue
		} else if err != nil {
			return nil, "", err
		}
		position, err := meta.ListAccessor(page)
		if err != nil {
			return nil, "", err
		}
		err = objects.add(page, known)
		token := sha256.Sum256([]byte(position.GetContinue()))
		switch {
		case err != nil || position.GetContinue() == "":
			return objects, position.GetResourceVersion(), err
		case followed[token]:
			return nil, "", errors.New("the server repeats a continue token, so its list would never end")
		}
		followed[token] = true
		query.Set("continue", position.GetContinue())
		remote.Sleep(ctx, time.Until(asked.Add(pageInterval)))
	}
	return nil, "", fmt.Errorf("the list has more than %d pages", maxPages)
}

func (objects table) add(page runtime.Object, known table) error {
	if len(objects)+meta.LenList(page) > maxObjects {
		return fmt.Errorf("the list has more than %d objects", maxObjects)
	}
	return meta.EachListItem(page, func(object runtime.Object) error {
		name, err := keyOf(object)
		e := entryOf(object)
		if was, ok := known[name]; ok && was.equal(e) {
			e = was
		}
		if e != (entry{}) {
			objects[name] = e
		}
		return err
	})
}

// Read returns a cluster's present state, with the node graph if asked. Unlike
// a Follower it watches nothing, and gives up at the first failure.
func Read(ctx context.Context, options Options, graph bool) (Update, error) {
	c := options.connect(files.NewReader())
	if c.client == nil {
		return Update{}, c.problems
	}
	defer c.client.CloseIdle()
	kinds := options.kinds()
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
