package cluster

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"mime"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/runtime/serializer/streaming"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	restwatch "k8s.io/client-go/rest/watch"

	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/remote"
)

const (
	// maxObjectBytes is the largest object that etcd takes by default.
	maxObjectBytes = 1536 << 10
	// maxAnswerBytes bounds a page of a list, and an event.
	maxAnswerBytes = 20 * maxObjectBytes
	// usualAnswerBytes is above a page of ordinary pods.
	usualAnswerBytes = 3 << 20
	// pageTimeout is kube-apiserver's own limit for a request.
	pageTimeout = time.Minute
)

var errTooLarge = fmt.Errorf("the answer is larger than %d MiB", maxAnswerBytes>>20)

// boundedBody fails once maxAnswerBytes have been read since it was last reset.
type boundedBody struct {
	io.ReadCloser
	read int
}

func (b *boundedBody) Read(p []byte) (int, error) {
	if b.read >= maxAnswerBytes {
		return 0, errTooLarge
	}
	n, err := b.ReadCloser.Read(p[:min(len(p), maxAnswerBytes-b.read)])
	b.read += n
	return n, err
}

// boundedEvents gives each event of a watch that much.
type boundedEvents struct {
	watch.Decoder
	body *boundedBody
}

func (e boundedEvents) Decode() (watch.EventType, runtime.Object, error) {
	e.body.read = 0
	return e.Decoder.Decode()
}

// client lists and watches. It is not a rest.RESTClient because that one's
// watch looks the same whether it was refused a connection, cut off or ended
// by the server, and staleness turns on the difference.
type client struct {
	*remote.Client
	server *url.URL
	codecs runtime.ClientNegotiator
	// large holds an answer past usualAnswerBytes, so that all kinds together need room for only one.
	large struct {
		sync.Mutex
		bytes.Buffer
	}
}

func newClient(config *rest.Config, patience time.Duration) (*client, error) {
	server, err := remote.ServerURL(config)
	if err != nil {
		return nil, err
	}
	config.Dial = (&net.Dialer{Timeout: patience}).DialContext
	// client-go takes 45 seconds to give up a dead connection, and until then every retry would go down that one.
	config.Wrap(func(inner http.RoundTripper) http.RoundTripper {
		transport := inner.(*http.Transport) //nolint:errcheck // It is one unless the config names files, and ours holds their content.
		transport.TLSHandshakeTimeout = patience
		transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: patience, PingTimeout: patience}
		return transport
	})
	shared, err := remote.NewClient(config, maxVersionBytes)
	if err != nil {
		return nil, err
	}
	return &client{Client: shared, server: server, codecs: newCodecs()}, nil
}

// newCodecs knows only our kinds: a whole group's would stay in the binary.
func newCodecs() runtime.ClientNegotiator {
	scheme := runtime.NewScheme()
	for _, k := range slices.Concat(rbacKinds(""), graphKinds(slices.Max(engines.KubernetesVersions()))) {
		scheme.AddKnownTypes(k.resource.GroupVersion(), k.object, k.list)
	}
	for _, k := range ownKinds() {
		scheme.AddKnownTypeWithName(k.object.GetObjectKind().GroupVersionKind(), k.object)
		scheme.AddKnownTypeWithName(k.list.GetObjectKind().GroupVersionKind(), k.list)
	}
	scheme.AddUnversionedTypes(metav1.Unversioned, &metav1.Status{})
	scheme.AddKnownTypes(metav1.Unversioned, &metav1.WatchEvent{})
	return runtime.NewClientNegotiator(serializer.NewCodecFactory(scheme).WithoutConversion(), metav1.Unversioned)
}

func keyOf(object runtime.Object) (key, error) {
	metadata, err := meta.Accessor(object)
	if err != nil {
		return key{}, err
	}
	return key{metadata.GetNamespace(), metadata.GetName()}, nil
}

func (c *client) page(ctx context.Context, k *kind, query url.Values, scratch *bytes.Buffer) (runtime.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	body, mediaType, err := c.get(ctx, k, query)
	if err != nil {
		return nil, err
	}
	return c.decode(body, mediaType, scratch)
}

// watch returns the changes after a version, for as long as timeout.
func (c *client) watch(ctx context.Context, k *kind, resourceVersion string, timeout time.Duration) (watch.Decoder, error) {
	body, mediaType, err := c.get(ctx, k, url.Values{
		"watch": {"true"}, "allowWatchBookmarks": {"true"},
		"resourceVersion": {resourceVersion}, "timeoutSeconds": {strconv.Itoa(int(timeout.Seconds()))},
	})
	if err != nil {
		return nil, err
	}
	objects, events, framer, err := c.codecs.StreamDecoder(mediaType, nil)
	if err != nil {
		_ = body.Close()
		return nil, err
	}
	return boundedEvents{restwatch.NewDecoder(streaming.NewDecoder(framer.NewFrameReader(body), events), objects), body}, nil
}

func (c *client) get(ctx context.Context, k *kind, query url.Values) (body *boundedBody, mediaType string, err error) {
	target := c.server.JoinPath("apis", k.resource.Group, k.resource.Version, k.resource.Resource)
	if k.resource.Group == "" {
		target = c.server.JoinPath("api", k.resource.Version, k.resource.Resource)
	}
	if k.labelSelector != "" {
		query.Set("labelSelector", k.labelSelector)
	}
	if k.fieldSelector != "" {
		query.Set("fieldSelector", k.fieldSelector)
	}
	target.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return nil, "", err
	}
	request.Header.Set("Accept", runtime.ContentTypeProtobuf+", "+runtime.ContentTypeJSON)
	response, err := c.HTTP.Do(request) //nolint:bodyclose // The caller or decode does.
	if err != nil {
		return nil, "", err
	}
	mediaType, _, _ = mime.ParseMediaType(response.Header.Get("Content-Type"))
	body = &boundedBody{ReadCloser: response.Body}
	if response.StatusCode == http.StatusOK {
		return body, mediaType, nil
	}
	if k.custom && response.StatusCode == http.StatusNotFound {
		_ = body.Close()
		return nil, "", errNoCRD
	}
	if status, err := c.decode(body, mediaType, new(bytes.Buffer)); err == nil && isStatus(status) {
		return nil, "", apierrors.FromObject(status)
	}
	// Any other body is some proxy's, and may quote the request's headers.
	return nil, "", &apierrors.StatusError{ErrStatus: metav1.Status{
		Code: int32(response.StatusCode), Message: fmt.Sprintf("the server answered with status %d", response.StatusCode),
	}}
}

func isStatus(object runtime.Object) bool {
	_, ok := object.(*metav1.Status)
	return ok
}

func (c *client) decode(body io.ReadCloser, mediaType string, scratch *bytes.Buffer) (runtime.Object, error) {
	defer body.Close() //nolint:errcheck // Nothing was written.
	decoder, err := c.codecs.Decoder(mediaType, nil)
	if err != nil {
		return nil, err
	}
	scratch.Reset()
	_, err = scratch.ReadFrom(io.LimitReader(body, usualAnswerBytes))
	if err == nil && scratch.Len() == usualAnswerBytes {
		c.large.Lock()
		defer c.large.Unlock()
		c.large.Reset()
		c.large.Grow(maxAnswerBytes + bytes.MinRead)
		_, err = c.large.ReadFrom(io.MultiReader(scratch, body))
		scratch = &c.large.Buffer
	}
	if err != nil {
		return nil, err
	}
	object, err := runtime.Decode(decoder, scratch.Bytes())
	if err != nil {
		// The decoder's own error may quote the body.
		return nil, fmt.Errorf("the answer is no Kubernetes object in %q", mediaType)
	}
	return object, nil
}
