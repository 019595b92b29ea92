package fakeapi

import (
	"net/http"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/runtime/serializer/streaming"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

type codecs struct {
	scheme  *runtime.Scheme
	formats []runtime.SerializerInfo
	// kinds are by the path of their collection.
	kinds map[string]schema.GroupVersionKind
}

func newCodecs() codecs {
	c := codecs{scheme: runtime.NewScheme(), kinds: map[string]schema.GroupVersionKind{}}
	groups := runtime.NewSchemeBuilder(certificatesv1.AddToScheme, corev1.AddToScheme, rbacv1.AddToScheme, resourcev1.AddToScheme, storagev1.AddToScheme)
	if err := groups.AddToScheme(c.scheme); err != nil {
		panic(err)
	}
	for _, name := range []string{"Team", "Grant", "DenyRule", "RouteMap"} {
		c.scheme.AddKnownTypeWithName(ownVersion().WithKind(name), new(unstructured.Unstructured))
		c.scheme.AddKnownTypeWithName(ownVersion().WithKind(name+"List"), new(unstructured.UnstructuredList))
	}
	c.formats = serializer.NewCodecFactory(c.scheme).SupportedMediaTypes()
	for kind := range c.scheme.AllKnownTypes() {
		prefix := "/apis/"
		if kind.Group == "" {
			prefix = "/api/"
		}
		c.kinds[prefix+kind.GroupVersion().String()+"/"+resourceOf(kind.Kind)] = kind
	}
	return c
}

// ownVersion is that of our CRDs.
func ownVersion() schema.GroupVersion {
	return schema.GroupVersion{Group: document.OwnGroup, Version: "v1"}
}

// reply writes one answer in one format.
type reply struct {
	http.ResponseWriter
	scheme *runtime.Scheme
	format runtime.SerializerInfo
}

func (c *codecs) reply(w http.ResponseWriter, mediaType string) reply {
	format, _ := runtime.SerializerInfoForMediaType(c.formats, mediaType)
	w.Header().Set("Content-Type", mediaType)
	return reply{w, c.scheme, format}
}

// encode sets the object's kind, so the object must not be shared.
func (r reply) encode(object runtime.Object) []byte {
	kinds, _, err := r.scheme.ObjectKinds(object)
	object.GetObjectKind().SetGroupVersionKind(testkit.Must(kinds, err)[0])
	return testkit.Must(runtime.Encode(r.format.Serializer, object))
}

func (r reply) object(status int, object runtime.Object) {
	r.WriteHeader(status)
	_, _ = r.Write(r.encode(object))
}

func (r reply) event(kind watch.EventType, object runtime.Object) {
	stream := r.format.StreamSerializer
	frames := stream.NewFrameWriter(r)
	_ = streaming.NewEncoder(frames, stream.Serializer).Encode(&metav1.WatchEvent{
		Type: string(kind), Object: runtime.RawExtension{Raw: r.encode(object)},
	})
}

func failure(status int) *metav1.Status {
	return &metav1.Status{Status: metav1.StatusFailure, Code: int32(status), Message: http.StatusText(status)}
}
